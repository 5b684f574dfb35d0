package explore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

var errUnrepeatable = errors.New("the same moves led to another state, so the search cannot be trusted")

func (s *search) play(ctx context.Context, prefix []scenario.Move) (result played, err error) {
	ctx, done := context.WithTimeout(ctx, playLimit)
	defer done()
	spec := s.found.Spec.Fork(0)
	spec.Brief = true
	world, err := s.worlds.Open(ctx, spec)
	if err != nil {
		return result, err
	}
	defer world.Close(ctx)

	path, state := s.plan.begin(spec), ""
	for options := path.options(); len(options) > 0; options = path.options() {
		move, depth := options[0], len(path.Moves)
		if result.cut = depth == scenario.MaxMoves; result.cut {
			break
		}
		if depth >= len(prefix) {
			for _, other := range options[1:] {
				result.branches = append(result.branches, append(slices.Clip(path.Moves), other))
			}
		} else if move = prefix[depth]; !slices.Contains(options, move) {
			return result, errUnrepeatable
		}
		if move.Verb == scenario.CheckProgress {
			if path.Steps[depth].After, err = world.Snapshot(ctx); err != nil {
				return result, err
			}
			if state = future(path.Steps[depth].After); s.proven.has(state) {
				break
			}
		}
		trace, err := world.Play(ctx, move)
		if err != nil {
			return result, err
		}
		path.record(move, trace)
	}
	if last := &path.Steps[len(path.Moves)]; last.After.Summaries == nil {
		if last.After, err = world.Snapshot(ctx); err != nil {
			return result, err
		}
	}
	for _, v := range path.Judge().Violations {
		calls := slices.Max(v.Steps)
		c := &Counterexample{s.found.Spec.Fork(0, path.script(calls)...), v.Invariant, calls}
		if c.shorterThan(result.counterexample) {
			result.counterexample = c
		}
	}
	if result.counterexample == nil {
		s.proven.add(state)
	}
	return result, nil
}

// future is all in a snapshot that a check of progress can depend on, or "" while an effect is open.
// Schedules are many and their end states few, so one check that passes speaks for each state.
func future(s lab.Snapshot) string {
	if slices.ContainsFunc(s.Effects, func(e lab.EffectRow) bool { return e.State != engine.EffectConfirmed }) {
		return ""
	}
	return fmt.Sprint(s.Resources, s.Authority, s.Keys)
}

// maxProven bounds the end states that a search remembers.
const maxProven = 1024

type provenStates struct {
	mu     sync.Mutex
	states map[string]bool
}

func (p *provenStates) has(state string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.states[state]
}

func (p *provenStates) add(state string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.states == nil {
		p.states = map[string]bool{}
	}
	if state != "" && len(p.states) < maxProven {
		p.states[state] = true
	}
}
