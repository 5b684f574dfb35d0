package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// doubtError ends a check that cannot go on. Its text says what to change.
type doubtError string

func (e doubtError) Error() string { return string(e) }

// baseline is what the job does when nothing goes wrong.
type baseline struct {
	steps     []Request
	masks     *masks
	masked    []string
	standards map[Mode]standard
	leases    leases
	// The standards come from the starting rows, and from both ticks in each order.
	before            []row
	forward, backward cleanRun
	// recordings has a clean run for each mode.
	recordings map[Mode][]Event
	// wholeRuns has the writes of each run in which a tick had the servers to itself.
	wholeRuns [][]write
}

// cleanRun is the ticks run in turn from the starting state, with time passing between them.
type cleanRun struct {
	exits   []Exit
	results [][]row // after each tick
	events  []Event
}

func (r cleanRun) result() []row { return r.results[len(r.results)-1] }

func (c *checker) runClean(ctx context.Context, start Start, ticks ...string) (run cleanRun, err error) {
	if err := c.rig.Reset(ctx, start); err != nil {
		return run, err
	}
	for i, tick := range ticks {
		if i > 0 {
			if err := c.rig.Jump(ctx); err != nil {
				return run, err
			}
		}
		exit, err := c.rig.Run(ctx, []Worker{A, B}[i], tick)
		if err != nil {
			return run, err
		}
		if problem := problemOfCleanRun(exit, i == 0); problem != "" {
			if i > 0 {
				problem = fmt.Sprintf("After the tick %s: %s", ticks[0], problem)
			}
			return run, doubtError(problem)
		}
		seen, err := c.rig.Observe(ctx)
		if err != nil {
			return run, err
		}
		for _, table := range seen.Tables {
			if table.Missing != nil {
				return run, table.Missing
			}
		}
		run.exits, run.results = append(run.exits, exit), append(run.results, rowsOf(seen))
	}
	run.events = c.rig.Events()
	return run, nil
}

// problemOfCleanRun says why a run without faults cannot serve as a baseline, or is "".
func problemOfCleanRun(e Exit, first bool) (problem string) {
	switch {
	case e.Flooded:
		return "The command floods its output, and was killed. Make it print less, or send its output to /dev/null."
	case e.TimedOut > 0:
		problem = fmt.Sprintf("The command did not exit within %s. It must run one tick and exit: a scheduler needs a one-shot entry, "+
			"such as Celery's task.apply(), a Spring runner or a flag. If the job is only slow, raise timeout.", e.TimedOut)
	case e.Failed():
		problem = fmt.Sprintf("The command failed without any fault, with exit status %d for the tick %s.", e.Status, e.Tick)
	case e.Forked:
		problem = "The command exited and left processes running in the background. Run the job in the foreground, and wait for all that it starts."
	case first && len(e.Requests) == 0:
		problem = "The command sent no request through the proxies. Make it take its addresses from DATABASE_URL, REDIS_URL and PROVIDER_URL, " +
			"or pass those on under its own names with env."
	case len(e.Requests) >= MaxRequests:
		return fmt.Sprintf("One run makes %d requests or more. Give the job fewer starting rows; three are enough for a loop.", MaxRequests)
	default:
		return ""
	}
	if e.Refused != "" {
		problem += " A proxy refused one of its connections: " + e.Refused + "."
	}
	if output := strings.TrimSpace(e.Output); output != "" {
		problem += " Its output ends:\n" + output
	}
	return problem
}

// measure makes the clean runs: three of the first tick, then both ticks in each order.
func (c *checker) measure(ctx context.Context) error {
	var alone [3]cleanRun
	var err error
	for i, start := range []Start{{Record: true}, {MoveSequences: true}, {}} {
		if alone[i], err = c.runClean(ctx, start, c.file.Ticks[0]); err != nil {
			return err
		}
	}
	now := c.options.Now()
	c.leases, c.masks = findLeases(alone[0].events, now), &masks{fields: map[fieldID]bool{}, now: now}
	c.steps = sharedSteps(alone[2].exits[0].Requests, alone[1].exits[0].Requests, alone[0].exits[0].Requests)
	if err := c.agree(alone[:]...); err != nil {
		return err
	}
	if err := c.rig.Reset(ctx, Start{}); err != nil {
		return err
	}
	before, err := c.rig.Observe(ctx)
	if err != nil {
		return err
	}
	c.masks.learnDates(rowsOf(before), alone[0].result(), alone[1].result(), alone[2].result())
	if err := c.checkProgress(rowsOf(before), alone[0].result()); err != nil {
		return err
	}

	c.rig.SetPace(paceOf(c.leases.jump, alone[:]...))
	both, err := c.runBothTicks(ctx)
	// A job that may lose a tick can mean such a key as its marker.
	if err == nil && !c.file.AcceptLost && unreleasedLock(both[0]) > c.leases.jump {
		c.leases.jump = unreleasedLock(both[0])
		c.rig.SetPace(paceOf(c.leases.jump, alone[:]...))
		both, err = c.runBothTicks(ctx)
	}
	if err != nil {
		return err
	}
	if err := c.agree(both[:2]...); err != nil {
		return err
	}
	c.rig.SetPace(paceOf(c.leases.jump, slices.Concat(alone[:], both[:])...))
	c.recordings = map[Mode][]Event{Same: alone[0].events, Different: both[0].events}
	for _, exit := range slices.Concat(both[0].exits, both[2].exits) {
		c.wholeRuns = append(c.wholeRuns, writesOf(exit))
	}
	c.before, c.forward, c.backward = rowsOf(before), both[0], both[2]
	c.setStandards()
	return c.checkProgress(rowsOf(before), alone[0].result()) // there may be more masks now
}

// runBothTicks runs them twice in their order, and then in the other.
func (c *checker) runBothTicks(ctx context.Context) (both [3]cleanRun, err error) {
	first, second := c.file.Ticks[0], c.file.Ticks[1]
	for i, order := range [][]string{{first, second}, {first, second}, {second, first}} {
		if both[i], err = c.runClean(ctx, Start{Record: i != 1, MoveSequences: i == 1}, order...); err != nil {
			break
		}
	}
	return both, err
}

// agree masks what differs between runs of the same ticks, after which they must be equal.
func (c *checker) agree(runs ...cleanRun) error {
	for _, run := range runs[1:] {
		c.masks.learn(runs[0].result(), run.result())
	}
	for _, run := range runs[1:] {
		one, other := c.masks.apply(Different, runs[0].result()), c.masks.apply(Different, run.result())
		if lines := one.differing(other); lines != nil {
			how := "their rows"
			if !maps.Equal(one.sizes(), other.sizes()) {
				how = "their number of rows"
			}
			return doubtError(fmt.Sprintf("Runs without any fault vary in %s, in %s, so there is no right result to compare with. "+
				"Make the job's work depend only on its tick and the starting rows: not on chance, the clock or files that it keeps.",
				how, strings.Join(sourcesOf(lines), ", ")))
		}
	}
	return nil
}

func (c *checker) checkProgress(before, after []row) error {
	if c.masks.apply(Same, before).equal(c.masks.apply(Same, after)) {
		problem := fmt.Sprintf("A run without faults changes nothing that is observed, so no fault could show. "+
			"Give the job work for the tick %s in schema, set ticks, or observe what it writes.", c.file.Ticks[0])
		if hidden := c.masks.describe(after); hidden != nil {
			problem += " Timestamps, and values that differ from run to run, are not compared: " + strings.Join(hidden, "; ") + "."
		}
		return doubtError(problem)
	}
	if len(c.steps) == 0 {
		return doubtError("Three runs without faults have no request in common, so no fault can be placed. Take what is random out of the job's SQL and keys.")
	}
	return nil
}

func (c *checker) setStandards() {
	before, forward, backward := c.before, c.forward, c.backward
	apply := func(rows []row) result { return c.masks.apply(Different, rows) }
	if apply(forward.results[0]).equal(apply(forward.result())) && apply(backward.results[0]).equal(apply(backward.result())) &&
		!apply(forward.result()).equal(apply(backward.result())) {
		// The first tick leaves no work for the second, as with a queue. Which of them did a row is then no part of the result.
		c.masks.ticks = strings.NewReplacer(c.file.Ticks[0], masked, c.file.Ticks[1], masked)
		// A tick such as "1" is also found where it is no tick.
		if min(len(c.file.Ticks[0]), len(c.file.Ticks[1])) < 6 || !apply(forward.result()).equal(apply(backward.result())) {
			c.masks.ticks = nil
		}
	}
	same := standard{observed: c.file.Observe != nil, acceptLost: c.file.AcceptLost}
	different := same
	same.right, same.partial = []result{c.masks.apply(Same, forward.results[0])}, []result{c.masks.apply(Same, before)}
	different.right = []result{apply(forward.result()), apply(backward.result())}
	different.partial = []result{apply(before), apply(forward.results[0]), apply(backward.results[0])}
	c.standards = map[Mode]standard{Same: same, Different: different}
	c.masked = c.masks.describe(forward.result())
}

func paceOf(jump time.Duration, runs ...cleanRun) Pace {
	pace := Pace{Jump: jump, Counts: map[string]int{}}
	for _, run := range runs {
		for _, e := range run.exits {
			pace.Startup, pace.Active, pace.Gap = max(pace.Startup, e.Startup), max(pace.Active, e.Active), max(pace.Gap, e.Gap)
			for _, r := range e.Requests {
				pace.Counts[r.ID.Name] = max(pace.Counts[r.ID.Name], r.ID.Occurrence)
			}
		}
	}
	return pace
}

// Of gives the ticks of workers A and B.
func (m Mode) Of(ticks [2]string) (a, b string) {
	if m == Same {
		return ticks[0], ticks[0]
	}
	return ticks[0], ticks[1]
}

// distinct gives each of the mode's ticks once.
func (m Mode) distinct(ticks [2]string) []string {
	a, b := m.Of(ticks)
	return slices.Compact([]string{a, b})
}
