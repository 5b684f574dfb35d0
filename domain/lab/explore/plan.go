package explore

import (
	"slices"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// plan is a script with its order taken away.
type plan struct {
	scenario.Bounds
	actors []string
	moves  []scenario.Move // the script's faults and follow-ups
}

func newPlan(s *scenario.Scenario, bounds scenario.Bounds) plan {
	p := plan{Bounds: bounds}
	for i, actor := range s.Actors(scenario.RunTo) {
		if i < bounds.Workers || actor == scenario.RelayName {
			p.actors = append(p.actors, actor)
		}
	}
	for i, m := range s.Moves {
		if m.Caption = ""; m.Verb == scenario.Retry {
			m.To = scenario.Leading
		}
		switch {
		case m.Verb.Class() == scenario.Ordering:
		case m.Verb == scenario.CheckProgress && i == len(s.Moves)-1: // every schedule ends with one
		case m.Actor != "" && !slices.Contains(p.actors, m.Actor):
		default:
			p.moves = append(p.moves, m)
		}
	}
	return p
}

func (p plan) ofClass(class scenario.Class) []scenario.Move {
	return slices.DeleteFunc(slices.Clone(p.moves), func(m scenario.Move) bool { return m.Verb.Class() != class })
}

// position is how much of a plan a schedule has used.
type position struct {
	used             uint64 // a bit for each of the plan's moves
	faults, switches uint8
	last             uint8 // 1 + the index of the actor that had the last turn, while it can go on and switches are bounded
	ended            bool
}

// option is a move that a schedule may make next, and its position after that.
type option struct {
	move scenario.Move
	next position
	// wholeAcquire marks a move that takes both leases with production's Leases.Acquire. As
	// long as that equals the two separate calls, it adds no schedule to the count.
	wholeAcquire bool
}

// options lists each move that is possible now and stays within the bounds. None means the end.
func (p plan) options(moves lab.Moves, now lab.Snapshot, at position) []option {
	if at.ended {
		return nil
	}
	var turns, faults []option
	for _, actor := range p.actors {
		if m := scenario.Proceed(actor, now.Actor(actor).At, scenario.WorkerPoints); moves.Possible(now, m) {
			turns = append(turns, option{move: m, next: at})
		}
	}
	for i, m := range p.moves {
		o, same := option{move: m, next: at}, func(o option) bool { return o.move == m }
		switch o.next.used |= 1 << i; {
		case o.next == at, !moves.Possible(now, m), slices.ContainsFunc(turns, same), slices.ContainsFunc(faults, same):
		case m.Verb == scenario.ExpireEffects && now.Actor(scenario.RelayName).Underway(): // no second relay could make use of it
		case m.Verb.Class() == scenario.FollowUp:
			turns = append(turns, o)
		case int(at.faults) < p.Faults:
			o.next.faults++
			faults = append(faults, o)
		}
	}
	if turns == nil {
		end := option{move: scenario.Move{Verb: scenario.CheckProgress}, next: position{ended: true}}
		return append(slices.DeleteFunc(faults, func(o option) bool { return o.move == end.move }), end)
	}
	var options []option
	for _, o := range turns {
		if !p.takeTurn(now, &o) {
			continue
		}
		if options = append(options, o); o.move.To == scenario.Leading {
			o.move.To, o.wholeAcquire = scenario.Leased, true
			options = append(options, o)
		}
	}
	return append(options, faults...)
}

// takeTurn counts a switch if o takes the turn from an actor that could go on, and reports whether the bounds allow that.
func (p plan) takeTurn(now lab.Snapshot, o *option) bool {
	if o.move.Actor == "" || p.Switches == scenario.Unbounded {
		return true
	}
	if last := o.next.last; last > 0 && p.actors[last-1] != o.move.Actor && now.Actor(p.actors[last-1]).Underway() {
		o.next.switches++
	}
	o.next.last = uint8(1 + slices.Index(p.actors, o.move.Actor)) //nolint:gosec // there are at most five
	return int(o.next.switches) <= p.Switches
}

// WithUsualFaults is spec as free play, with the faults added that any job should
// survive: each worker's leases expire, and a commit and the provider lose a reply.
func WithUsualFaults(spec scenario.Spec) scenario.Spec {
	usual := []scenario.Move{{Verb: scenario.DropCommitReply}}
	for _, worker := range spec.Scenario.Actors(scenario.Expire) {
		usual = append(usual, scenario.Move{Verb: scenario.Expire, Actor: worker})
	}
	if spec.Scenario.HasEffects() {
		usual = append(usual, scenario.Move{Verb: scenario.DropReply}, scenario.Move{Verb: scenario.ExpireEffects})
	}
	usual = slices.DeleteFunc(usual, func(m scenario.Move) bool {
		return slices.ContainsFunc(spec.Moves, func(have scenario.Move) bool { return have.String() == m.String() })
	})
	return spec.Fork(min(len(spec.Moves), scenario.MaxMoves-len(usual)), usual...)
}
