package lab

import (
	"context"
	"slices"
	"unique"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// Run is the evidence of a spec's first moves. Steps[0] is the starting world.
// Recorded steps never change, so a Run may be shared.
type Run struct {
	scenario.Spec
	Steps []Step
}

// Step is the numbered result of a move.
type Step struct {
	Number int
	Move   scenario.Move
	Evidence
	After    Snapshot
	possible []unique.Handle[scenario.Move] // every step of every run offers some of the same few moves
}

// Last is the latest step.
func (r Run) Last() Step { return r.Steps[len(r.Steps)-1] }

// Until is the run as it was after a step.
func (r Run) Until(step int) Run {
	r.Steps = r.Steps[: step+1 : step+1]
	return r
}

// Finished reports whether every move has been played. Free play never is.
func (r Run) Finished() bool { return !r.Free && len(r.Steps) > len(r.Moves) }

// Follows reports whether what was played up to a step is what moves says.
func (r Run) Follows(moves []scenario.Move, step int) bool {
	for _, played := range r.Steps[:min(step+1, len(r.Steps))] {
		if played.Number > 0 && played.Move != moves[played.Number-1] {
			return false
		}
	}
	return true
}

// PlayNext records the starting world, or else the next move.
func (r *Run) PlayNext(ctx context.Context, world World) (err error) {
	step := Step{Number: len(r.Steps)}
	if step.Number > 0 {
		step.Move = r.Moves[step.Number-1]
		if step.Evidence, err = world.Play(ctx, step.Move); err != nil {
			return err
		}
	}
	if step.After, err = world.Snapshot(ctx); err != nil {
		return err
	}
	for _, move := range r.Scenario.Candidates(step.After.Authority, func(actor string) scenario.Point { return step.After.Actor(actor).At }) {
		if world.Possible(step.After, move) {
			step.possible = append(step.possible, unique.Make(move))
		}
	}
	r.Steps = append(r.Steps, step)
	return nil
}

// Possible lists the moves that free play offers after the latest step.
func (r Run) Possible() (moves []scenario.Move) {
	if r.Last().Number >= scenario.MaxMoves {
		return nil
	}
	for _, move := range r.Last().possible {
		moves = append(moves, move.Value())
	}
	return moves
}

// Summary is the stored result: the resource's value, or how often the provider applied an effect.
func (r Run) Summary() int64 {
	now := r.Last().After
	if r.Scenario.CountsEffects() {
		return int64(len(now.Ledger))
	}
	return find(now.Summaries, func(s SummaryRow) bool { return s.Resource == r.Scenario.Resource }).Value
}

// Fence is the last token accepted for the scenario's resource, or 0.
func (r Run) Fence() engine.Token {
	return find(r.Last().After.Resources, func(row ResourceRow) bool { return row.Resource == r.Scenario.Resource }).Fence
}

// State is the state of a worker's latest execution. Before the claim it has no
// row, and Redis's answers tell how far it has come.
func (r Run) State(worker string) (engine.State, engine.Reason) {
	state, owner := engine.Requested, engine.Owner("")
	for _, step := range r.Steps {
		for _, e := range step.Events {
			switch {
			case e.Actor != worker:
			case e.Kind == LeadEvent:
				state, owner = engine.LeaderAcquired, e.Owner
			case e.Kind == AcquireEvent:
				state = engine.FenceAcquired
			}
		}
	}
	if row := r.Last().After.execution(owner); row.Owner != "" {
		return row.State, row.Reason
	}
	return state, ""
}

// WorkerOf names the worker that ran under owner.
func (r Run) WorkerOf(owner engine.Owner) string {
	for _, step := range r.Steps {
		if e := find(step.Events, func(e Event) bool { return e.Kind == LeadEvent && e.Owner == owner }); e.Actor != "" {
			return e.Actor
		}
	}
	return ""
}

// find returns the first match, or the zero value.
func find[T any](items []T, matches func(T) bool) (found T) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		found = items[i]
	}
	return found
}
