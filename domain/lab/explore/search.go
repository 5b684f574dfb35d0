package explore

import (
	"context"
	"sync"
	"time"

	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// searchers is how many schedules are played at once. It leaves the lab's other visitors some connections.
const searchers = 8

// Exploration is the state of a search, finished or not.
type Exploration struct {
	Spec   scenario.Spec
	Bounds scenario.Bounds

	Schedules, Violating int
	Elapsed              time.Duration
	Running              bool
	Complete             bool // every schedule within the bounds was played
	Err                  error
	Counterexample       *Counterexample
}

// Counterexample is the violating schedule that takes the fewest calls, cut off at its violation.
type Counterexample struct {
	Spec      scenario.Spec
	Invariant invariant.Name
	calls     int
}

func (c *Counterexample) shorterThan(other *Counterexample) bool {
	switch {
	case other == nil:
		return true
	case c.calls != other.calls:
		return c.calls < other.calls
	case len(c.Spec.Moves) != len(other.Spec.Moves):
		return len(c.Spec.Moves) < len(other.Spec.Moves)
	}
	return scenario.JoinMoves(c.Spec.Moves) < scenario.JoinMoves(other.Spec.Moves) // so that every search finds the same one
}

// search is a depth-first walk. A goroutine cannot be forked, so each schedule
// is played from the start in a world of its own: a known prefix, and then
// always the first option, while the others become new prefixes. The stack of
// those grows with a schedule's length, and not with their number.
type search struct {
	worlds lab.Worlds
	plan   plan
	began  time.Time
	proven provenStates

	mu       sync.Mutex
	changed  *sync.Cond
	prefixes [][]scenario.Move
	playing  int
	stopped  bool
	found    Exploration
}

func newSearch(worlds lab.Worlds, spec scenario.Spec, bounds scenario.Bounds) *search {
	s := &search{
		worlds: worlds, plan: newPlan(spec.AsScenario(), bounds), began: time.Now(), prefixes: [][]scenario.Move{nil},
		found: Exploration{Spec: spec, Bounds: bounds, Running: true, Complete: true},
	}
	s.changed = sync.NewCond(&s.mu)
	return s
}

// run searches until it is complete, ctx ends or its time is up. Schedules that are being played are finished first.
func (s *search) run(ctx context.Context) {
	timed, done := context.WithTimeout(ctx, s.plan.Limit())
	defer done()
	defer context.AfterFunc(timed, func() { s.stop(nil) })()

	var group sync.WaitGroup
	for range searchers {
		group.Go(func() {
			for prefix, ok := s.take(); ok; prefix, ok = s.take() {
				s.finish(s.play(context.WithoutCancel(ctx), prefix))
			}
		})
	}
	group.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.found.Running, s.found.Elapsed = false, time.Since(s.began)
	s.found.Complete = s.found.Complete && len(s.prefixes) == 0 && s.found.Err == nil
}

func (s *search) stop(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped = true; s.found.Err == nil {
		s.found.Err = err
	}
	s.changed.Broadcast()
}

func (s *search) state() Exploration {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.found
	if found.Running {
		found.Complete, found.Elapsed = false, time.Since(s.began)
	}
	return found
}

func (s *search) take() (prefix []scenario.Move, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.prefixes) == 0 && s.playing > 0 && !s.stopped {
		s.changed.Wait()
	}
	if len(s.prefixes) == 0 || s.stopped {
		return nil, false
	}
	last := len(s.prefixes) - 1
	prefix, s.prefixes = s.prefixes[last], s.prefixes[:last]
	s.playing++
	return prefix, true
}

// played is one schedule's result, and the prefixes that branch off it.
type played struct {
	branches       [][]scenario.Move
	counterexample *Counterexample
	cut            bool // it grew longer than a script may be
}

func (s *search) finish(result played, err error) {
	if err != nil {
		s.stop(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.changed.Broadcast()
	if s.playing--; err != nil {
		return
	}
	s.prefixes = append(s.prefixes, result.branches...)
	s.found.Schedules++
	s.found.Complete = s.found.Complete && !result.cut
	if c := result.counterexample; c != nil {
		if s.found.Violating++; c.shorterThan(s.found.Counterexample) {
			s.found.Counterexample = c
		}
	}
}
