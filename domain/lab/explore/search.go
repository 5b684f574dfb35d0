package explore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

const (
	// searchers is how many sandboxes a search uses at once. It leaves the lab's other visitors some connections.
	searchers = 4
	// publishEvery separates the updates of a running search's counts.
	publishEvery = 200 * time.Millisecond
)

var errUnrepeatable = errors.New("the same moves led to another state, so the search cannot be trusted")

// search completes a graph. A goroutine cannot be forked, so each searcher opens a
// sandbox and replays a known path up to a move that is not known yet. It plays that,
// and goes on to the next unknown move until none is left ahead of it.
type search struct {
	worlds lab.Worlds
	spec   scenario.Spec
	plan   plan
	began  time.Time

	mu        sync.Mutex // guards the graph and what follows
	learned   *sync.Cond
	graph     *graph
	taken     map[errand]bool
	played    int
	published time.Time
	script    *Counterexample // if the script itself violates

	foundMu sync.Mutex // of its own, so that a page never waits for a walk through the graph
	found   Exploration
}

// errand is roughly an unknown move. It keeps two searchers from setting out for the same one.
type errand struct {
	move   scenario.Move
	before state
}

func newSearch(worlds lab.Worlds, spec scenario.Spec, bounds scenario.Bounds) *search {
	s := &search{
		worlds: worlds, spec: spec, plan: newPlan(spec.AsScenario(), bounds), began: time.Now(), taken: map[errand]bool{},
		found: Exploration{Spec: spec, Bounds: bounds, Running: true},
	}
	s.learned = sync.NewCond(&s.mu)
	return s
}

// run searches until it is complete, ctx ends or its time is up. The sandboxes that are open finish their paths first.
func (s *search) run(ctx context.Context) {
	timed, done := context.WithTimeout(ctx, s.plan.Limit())
	defer done()
	errs := make([]error, searchers)
	if errs[0] = s.playScript(ctx); errs[0] == nil {
		var group sync.WaitGroup
		for i := range searchers {
			group.Go(func() {
				if errs[i] = s.work(timed); errs[i] != nil {
					done()
				}
			})
		}
		group.Wait()
		s.publish(true)
	}

	s.foundMu.Lock()
	defer s.foundMu.Unlock()
	f := &s.found
	f.Running, f.Elapsed, f.Err = false, time.Since(s.began), cmp.Or(errs...)
	f.Complete = f.Err == nil && s.graph.root.complete
	f.Cancelled = !f.Complete && ctx.Err() != nil
	f.TooLarge = f.Err == nil && !f.Complete && len(s.graph.nodes) >= maxStates
}

// playScript plays the moves as they were written, since the bounds may exclude that very order.
func (s *search) playScript(ctx context.Context) error {
	run, err := playWhole(context.WithoutCancel(ctx), s.worlds, s.spec)
	if err != nil {
		return err
	}
	for step := range run.Steps {
		if j := run.Until(step).Judge(); j.Verdict == invariant.Violated {
			s.script = &Counterexample{s.spec.Fork(step), j.Violations[0].Invariant}
			break
		}
	}
	s.graph, s.played = newGraph(s.plan, s.worlds, s.spec, run.Steps[0].After), 1
	return nil
}

func (s *search) work(ctx context.Context) error {
	for {
		path, errand := s.take(ctx)
		if path == nil {
			return nil
		}
		err := s.play(ctx, path, errand)
		s.mu.Lock()
		s.played++
		s.learned.Broadcast()
		s.mu.Unlock()
		if err != nil {
			return err
		}
		s.publish(false)
	}
}

func (s *search) interrupted(ctx context.Context) func() bool {
	return func() bool { return ctx.Err() != nil || len(s.graph.nodes) >= maxStates }
}

// take waits for a path to an unknown move that no other searcher is heading for. It returns nil at the end.
func (s *search) take(ctx context.Context) (path []hop, chosen errand) {
	s.mu.Lock()
	defer s.mu.Unlock()
	free := func(h hop) bool {
		chosen = errand{h.edge.move, h.from.state}
		if p := s.graph.known.partOf(chosen.move.Actor); p >= 0 {
			chosen.before = chosen.before.only(1 << p)
		}
		return !s.taken[chosen]
	}
	for {
		if path = s.graph.pathToUnknown(s.graph.root, free, s.interrupted(ctx)); path != nil {
			s.taken[chosen] = true
			return path, chosen
		}
		if len(s.taken) == 0 {
			return nil, chosen
		}
		s.learned.Wait()
	}
}

// play takes one sandbox along path, and then along the paths to further unknown moves.
func (s *search) play(searching context.Context, path []hop, taken errand) error {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.taken, taken)
	}()
	ctx := context.WithoutCancel(searching)
	opening, done := context.WithTimeout(ctx, playLimit)
	defer done()
	spec := s.spec.Fork(0)
	spec.Brief = true
	world, err := s.worlds.Open(opening, spec)
	if err != nil {
		return err
	}
	defer world.Close(ctx)

	for path != nil {
		last := path[len(path)-1]
		if err := s.discover(ctx, world, path); err != nil {
			return err
		}
		s.mu.Lock()
		s.graph.follow(last.from, last.edge)
		path = s.graph.pathToUnknown(last.edge.to, func(hop) bool { return true }, s.interrupted(searching))
		s.mu.Unlock()
	}
	return nil
}

// discover plays a path and learns what its last move does. The moves before
// that are known, and a world that answers them differently fails the search.
func (s *search) discover(ctx context.Context, world lab.World, path []hop) error {
	ctx, done := context.WithTimeout(ctx, playLimit)
	defer done()
	known, last := path[:len(path)-1], path[len(path)-1]
	for _, h := range known {
		evidence, err := world.Play(ctx, h.edge.move)
		if err != nil {
			return err
		}
		if !slices.Equal(evidence.Events, h.edge.via.events) {
			return errUnrepeatable
		}
	}
	var before observation
	if len(known) > 0 {
		snapshot, err := world.Snapshot(ctx)
		if err != nil {
			return err
		}
		before = observe(snapshot, s.plan.actors)
	}
	evidence, err := world.Play(ctx, last.edge.move)
	if err != nil {
		return err
	}
	snapshot, err := world.Snapshot(ctx)
	if err != nil {
		return err
	}
	after := observe(snapshot, s.plan.actors)

	s.mu.Lock()
	defer s.mu.Unlock()
	k, from := s.graph.known, last.from.state
	if k.recall(from, last.edge.move) == nil { // another searcher may have been faster
		k.learn(from, last.edge.move, evidence.Events, after)
	}
	if t := k.recall(from, last.edge.move); !k.matches(from, before) || !k.matches(from.with(t.parts, t.after), after) {
		return errUnrepeatable
	}
	return nil
}

// publish updates what state returns.
func (s *search) publish(final bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !final && time.Since(s.published) < publishEvery {
		return
	}
	covered, shortest := s.graph.covered(), s.state().Counterexample
	if s.graph.broken && (final || shortest == nil) {
		shortest = s.graph.counterexample()
	}
	if shortest == nil && final {
		shortest = s.script
	}
	if shortest != nil && covered.violating == 0 { // the script's own order, or one that has not been followed to its end
		covered = tally{covered.schedules + 1, 1}
	}
	s.published = time.Now()

	s.foundMu.Lock()
	defer s.foundMu.Unlock()
	f := &s.found
	f.Schedules, f.Violating, f.Played = covered.schedules, covered.violating, s.played
	f.Counterexample, f.FaultFired = shortest, s.graph.faultFired
}

func (s *search) state() Exploration {
	s.foundMu.Lock()
	defer s.foundMu.Unlock()
	found := s.found
	if found.Running {
		found.Elapsed = time.Since(s.began)
	}
	return found
}

// playWhole plays a script for its verdicts alone.
func playWhole(ctx context.Context, worlds lab.Worlds, spec scenario.Spec) (lab.Run, error) {
	ctx, done := context.WithTimeout(ctx, playLimit)
	defer done()
	spec.Brief = true
	world, err := worlds.Open(ctx, spec)
	if err != nil {
		return lab.Run{}, err
	}
	defer world.Close(context.WithoutCancel(ctx))
	run := lab.Run{Spec: spec}
	for err == nil && len(run.Steps) <= len(run.Moves) {
		err = run.PlayNext(ctx, world)
	}
	return run, err
}
