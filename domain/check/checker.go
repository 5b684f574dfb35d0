package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jobsafety/jobsafety/domain/trace"
)

const (
	// MaxSchedules bounds one check.
	MaxSchedules = 5000
	// maxTries bounds the runs of a schedule whose step is not reached, or that takes too long.
	maxTries = 3
	// maxHangs bounds the schedules of one case in which a worker has to be killed. Each costs a timeout.
	maxHangs = 3
	// maxReasons bounds the doubts that a report lists.
	maxReasons = 8
)

// Options adjust a check. The zero value is what the command uses.
type Options struct {
	// EveryCase settles each case by itself, for a table: B is held in every case without a
	// finding, and each case gets a recording.
	EveryCase bool
	// Only, if set, limits the check to some cases. Its verdict is then never HELD.
	Only []Case
	// Progress is told of each schedule before it runs. It may be nil.
	Progress func(Progress)
	// Now defaults to [time.Now].
	Now func() time.Time
}

// Progress is how far a check has come.
type Progress struct {
	Steps int
	Case  Case
	// Done and Planned count schedules. Planned shrinks with each finding, and grows when B is held too.
	Done, Planned int
	HoldingB      bool
}

type checker struct {
	file    File
	rig     Rig
	options Options
	baseline

	report Report
	cases  map[Case]*caseState
	doubts map[string]bool // by topic
}

// caseState is what the search knows of one case.
type caseState struct {
	Outcome
	hangs int
	// example is the schedule to record if the case holds, and weight how much it shows.
	example Schedule
	weight  int
}

func (s *caseState) closed() bool { return s.Result == trace.Violated || s.hangs >= maxHangs }

// Run checks a job. An error is a mistake in the file or a failure of the rig. All that the job
// itself can do ends in a report, and so does the end of ctx.
func Run(ctx context.Context, file File, rig Rig, options Options) (Report, error) {
	if options.Now == nil {
		options.Now = time.Now
	}
	began := options.Now()
	c := &checker{file: file, rig: rig, options: options, cases: map[Case]*caseState{}, doubts: map[string]bool{}}
	err := c.search(ctx)
	doubt, isDoubt := errors.AsType[doubtError](err)
	switch {
	case err != nil && ctx.Err() != nil:
		c.report.Reasons = slices.Insert(c.report.Reasons, 0, "The check was cut short: it was interrupted.")
	case isDoubt:
		c.report.Reasons = slices.Insert(c.report.Reasons, 0, string(doubt))
	case err != nil:
		return Report{}, err
	case options.Only != nil:
		c.report.Reasons = append(c.report.Reasons, "Only some of the faults were tried.")
	}
	c.conclude(err == nil)
	c.report.Duration = options.Now().Sub(began)
	return c.report, nil
}

func (c *checker) search(ctx context.Context) error {
	if err := c.measure(ctx); err != nil {
		return err
	}
	// A job that cannot be run twice would fail under every other fault, for that one reason.
	if _, err := c.tryAll(ctx, []Schedule{{Case: Case{Repeat, Same}}}); err != nil || c.report.Findings != nil {
		return err
	}
	var planned []Schedule
	for _, fault := range Faults() {
		for _, mode := range Modes() {
			if each := (Case{fault, mode}); c.options.Only == nil || slices.Contains(c.options.Only, each) {
				planned = append(planned, schedules(each, c.steps)...)
			}
		}
	}
	deeper, err := c.tryAll(ctx, planned)
	if err != nil || c.report.Findings != nil && !c.options.EveryCase {
		return err
	}
	if _, err := c.tryAll(ctx, deeper); err != nil || !c.options.EveryCase {
		return err
	}
	return c.recordExamples(ctx)
}

// tryAll returns the schedules that also hold B.
func (c *checker) tryAll(ctx context.Context, queue []Schedule) (deeper []Schedule, err error) {
	for _, s := range queue {
		if c.cases[s.Case] == nil {
			c.cases[s.Case] = &caseState{Outcome: Outcome{Case: s.Case, Result: trace.Held}}
		}
	}
	for {
		if queue = slices.DeleteFunc(queue, func(s Schedule) bool { return c.cases[s.Case].closed() }); len(queue) == 0 {
			return deeper, nil
		}
		if c.report.Schedules >= MaxSchedules {
			return nil, doubtError(fmt.Sprintf("The check was cut short after %d schedules. Check a smaller part of the job.", MaxSchedules))
		}
		s := queue[0]
		if c.options.Progress != nil {
			c.options.Progress(Progress{len(c.steps), s.Case, c.report.Schedules, c.report.Schedules + len(queue), s.HoldB != nil})
		}
		queue = queue[1:]
		p, err := c.try(ctx, s)
		if err != nil {
			return nil, err
		}
		if p.Reached && c.worthHoldingB(s) && len(deeper) < MaxSchedules {
			deeper = append(deeper, withBHeld(s, p.B.Requests[:p.WhileHeld])...)
		}
	}
}

// worthHoldingB leaves out what other schedules cover. Held before its first step, A is only a B that
// started early. And where a jump can end nothing, a freeze is an overlap.
func (c *checker) worthHoldingB(s Schedule) bool {
	jumpMatters := c.file.Lease > 0 || c.file.Expire.Value != "" || slices.ContainsFunc(c.steps, func(r Request) bool { return r.Server == Redis })
	return s.Fault.Holds() && s.HoldB == nil && s.Step.ID != c.steps[0].ID && (s.Fault != Freeze || jumpMatters || c.options.EveryCase)
}

// try plays a schedule, and turns what it shows into a finding, a doubt or nothing.
func (c *checker) try(ctx context.Context, s Schedule) (p play, err error) {
	for range maxTries {
		if p, err = c.play(ctx, s, Start{}); err != nil {
			return p, err
		}
		if c.flaw(s, p) == "" {
			break
		}
	}
	state := c.cases[s.Case]
	state.Schedules++
	c.report.Schedules++
	if p.Silences > 0 {
		c.report.Silences++
	}
	if weight := c.weigh(s, p); weight > state.weight {
		state.example, state.weight = s, weight
	}
	switch flaw := c.flaw(s, p); {
	case flaw != "":
		c.doubt(s, flaw)
	case p.grade == right:
	case p.cutShort != nil:
		state.hangs++
		c.doubt(s, hangDoubt(*p.cutShort))
	case p.grade == unsure:
		c.doubt(s, p.doubt)
	default:
		err = c.confirm(ctx, s)
	}
	return p, err
}

// flaw says why a play was not the schedule that was meant, or is "".
func (c *checker) flaw(s Schedule, p play) string {
	timeless := s.Fault.Holds() && !s.Fault.Jumps()
	// B's writes come from one run, so they may include one that not every run makes, such as a heartbeat.
	missedB := s.HoldB != nil && !p.ReachedB && slices.ContainsFunc(c.steps, func(r Request) bool { return r.ID == s.HoldB.ID })
	switch {
	case !p.Reached, missedB && p.grade != wrong:
		return fmt.Sprintf("A step was not reached in %d tries. Make the job send the same requests in each run.", maxTries)
	case timeless && c.file.Lease > 0 && p.Elapsed > c.file.Lease:
		return fmt.Sprintf("A schedule in which no time should pass outlasted the lease of %s. Give the job a longer lease, and raise lease to match.", c.file.Lease)
	case timeless && p.Expired && p.grade == wrong:
		return "A Redis key ran out during a schedule in which no time should pass. Give the job's lock a longer TTL; the check ends it when it needs to."
	}
	return ""
}

func hangDoubt(e Exit) string {
	if e.Flooded {
		return "After a fault a worker flooded its output and was killed, so the wrong result may be the check's doing. Make the job exit when a request fails."
	}
	return fmt.Sprintf("After a fault a worker did not exit within %s and was killed, so the wrong result may be the check's doing. "+
		"If it waits for a lease, set lease or expire. If it is only slow, set timeout.", e.TimedOut.Round(time.Second))
}

// confirm makes a wrong result a finding, unless something else can explain it.
func (c *checker) confirm(ctx context.Context, s Schedule) error {
	last, err := c.runClean(ctx, Start{}, s.Mode.distinct(c.file.Ticks)...)
	if err != nil {
		return err
	}
	if !c.masks.apply(s.Mode, last.result()).equal(c.standards[s.Mode].right[0]) {
		return doubtError("A run without faults no longer gives the result that it gave at first. " +
			"Make the job's work depend only on its tick and the starting rows: not on chance, the clock or files that it keeps.")
	}
	var p play
	replayed := func() bool { return p.grade == wrong && p.cutShort == nil && c.flaw(s, p) == "" }
	for try := 0; try < 2 && !replayed(); try++ {
		if p, err = c.play(ctx, s, Start{Record: true}); err != nil {
			return err
		}
	}
	if !replayed() {
		c.doubt(s, "A wrong result did not replay. The job depends on timing or chance; it may well be unsafe.")
		return nil
	}
	if excuse, err := c.excuse(ctx, s, p); err != nil || excuse != "" {
		c.doubt(s, excuse)
		return err
	}
	finding := c.finding(s, p)
	state := c.cases[s.Case]
	state.Result, state.Finding, state.Recording = trace.Violated, &finding, &finding.Recording
	c.report.Findings = append(c.report.Findings, finding)
	return nil
}

// doubt notes a reason once, with the first schedule that gave it.
func (c *checker) doubt(s Schedule, reason string) {
	if reason == "" {
		return
	}
	state := c.cases[s.Case]
	state.Result, state.Doubt = trace.Inconclusive, reason
	if !c.doubts[reason] && len(c.doubts) < maxReasons {
		c.doubts[reason] = true
		c.report.Reasons = append(c.report.Reasons, reason+" First seen with "+s.brief()+".")
	}
}

// weigh prefers, as the example of a case that holds, a fault at the first write that follows a read.
func (c *checker) weigh(s Schedule, p play) int {
	weight := 1
	if s.HoldB == nil && s.Step.ID != c.steps[0].ID && s.Step.Writes && s.Step.Server != Redis {
		weight++
		if p.A.Failed() || p.B.Failed() || p.WhileHeld < len(p.B.Requests) {
			weight++ // a safeguard had to act
		}
	}
	return weight
}

func (c *checker) recordExamples(ctx context.Context) error {
	for _, state := range c.cases {
		if state.Result != trace.Held {
			continue
		}
		p, err := c.play(ctx, state.example, Start{Record: true})
		if err != nil {
			return err
		}
		if p.Reached && p.grade == right {
			recording := c.recording(state.example, p, nil)
			state.Recording = &recording
		} else {
			c.doubt(state.example, "A schedule that had held went differently when it was recorded.")
		}
	}
	return nil
}

// conclude gives the verdict. In a check that did not finish, no case has held.
func (c *checker) conclude(finished bool) {
	r := &c.report
	r.Steps, r.Masks, r.Ticks = len(c.steps), c.masked, c.file.Ticks
	for _, fault := range Faults() {
		for _, mode := range Modes() {
			if state := c.cases[Case{fault, mode}]; state != nil {
				if !finished && state.Result == trace.Held {
					state.Result = trace.Inconclusive
				}
				r.Outcomes = append(r.Outcomes, state.Outcome)
			}
		}
	}
	if clean := c.recordings[Different]; clean != nil {
		r.Clean = cleanTrace(clean)
	}
	switch {
	case r.Findings != nil:
		r.Verdict = trace.Violated
	case r.Reasons != nil:
		r.Verdict = trace.Inconclusive
	default:
		r.Verdict = trace.Held
	}
}
