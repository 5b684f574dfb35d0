package lab

import (
	"cmp"
	"maps"
	"slices"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// position is what a run's steps imply about the moves that can come next.
type Position struct {
	actors    map[string]actorPosition
	leases    map[engine.Owner]int
	due       map[string]bool // for each open effect, whether the relay could claim it now
	enqueued  map[string]bool
	armed     map[scenario.Verb]bool
	authority invariant.Authority
}

type actorPosition struct {
	at        scenario.Point
	owner     engine.Owner
	succeeded bool
}

// Position replays the steps so far.
func (r Run) Position() *Position {
	p := &Position{
		actors: map[string]actorPosition{}, leases: map[engine.Owner]int{}, authority: r.Steps[0].After.Authority,
		due: map[string]bool{}, enqueued: map[string]bool{}, armed: map[scenario.Verb]bool{},
	}
	for _, step := range r.Steps[1:] {
		p.Advance(step)
	}
	return p
}

func (p *Position) Advance(step Step) {
	actor := p.actors[step.Move.Actor]
	actor.at, actor.succeeded = step.Reached, step.Succeeded
	for _, e := range step.Events {
		if e.Kind == LeadEvent {
			actor.owner = e.Owner
		}
		if e.Reason == "" {
			p.note(e)
		}
	}
	p.actors[step.Move.Actor] = actor
}

func (p *Position) note(e Event) {
	switch e.Kind {
	case LeadEvent, AcquireEvent:
		p.leases[e.Owner]++
	case ExpireEvent, ReleaseEvent:
		if !e.Missed {
			p.leases[e.Owner]--
		}
	case CommitEvent:
		p.armed[scenario.DropCommitReply] = p.armed[scenario.DropCommitReply] && !e.Missed
		if e.Effect != "" && !p.enqueued[e.Effect] {
			p.enqueued[e.Effect], p.due[e.Effect] = true, true
		}
	case ClaimEffectEvent:
		if !e.Missed {
			p.due[e.Effect] = false
		}
	case CompleteEffectEvent:
		if e.Missed {
			return
		}
		if state := engine.EffectState(e.Answer); state == engine.EffectQueued || state == engine.EffectUnknown {
			p.due[e.Effect] = false
		} else {
			delete(p.due, e.Effect)
		}
	case ExpireEffectsEvent:
		for key := range p.due {
			p.due[key] = true
		}
	case SendEvent:
		p.armed[scenario.DropReply] = p.armed[scenario.DropReply] && !e.Missed
	case DropReplyEvent:
		p.armed[scenario.DropReply] = true
	case DropCommitReplyEvent:
		p.armed[scenario.DropCommitReply] = true
	case AuthorityEvent:
		p.authority = *e.Authority
	default:
	}
}

func (p *Position) at(actor string) scenario.Point { return cmp.Or(p.actors[actor].at, scenario.Start) }

func (p *Position) Underway(actor string) bool {
	return p.at(actor) != scenario.Start && p.at(actor) != scenario.Done
}

func (p *Position) anyEffect(due bool) bool {
	return slices.Contains(slices.Collect(maps.Values(p.due)), due)
}

// Proceed is the move that takes an actor to the next of its points. The relay's begin again.
func (p *Position) Proceed(actor string, points []scenario.Point) scenario.Move {
	at := p.at(actor)
	if actor == scenario.RelayName {
		if points = scenario.RelayPoints; at == scenario.Done {
			at = scenario.Start
		}
	}
	return scenario.Move{Verb: scenario.RunTo, Actor: actor, To: at.Next(points)}
}

// Enabled reports whether a move would do anything.
func (p *Position) Enabled(m scenario.Move) bool {
	switch m.Verb {
	case scenario.RunTo:
		if m.Actor == scenario.RelayName {
			return p.Underway(scenario.RelayName) || p.anyEffect(true)
		}
		return p.at(m.Actor) != scenario.Done
	case scenario.Retry:
		return p.at(m.Actor) == scenario.Done && !p.actors[m.Actor].succeeded
	case scenario.Crash, scenario.Freeze:
		return p.Underway(m.Actor)
	case scenario.Expire:
		return p.leases[p.actors[m.Actor].owner] > 0
	case scenario.ExpireEffects:
		return p.anyEffect(false) && !p.Underway(scenario.RelayName)
	case scenario.DropReply, scenario.DropCommitReply:
		return !p.armed[m.Verb]
	case scenario.RemoveTenant:
		return p.authority.Active
	case scenario.RaiseSchema:
		return m.Version > p.authority.CheckpointSchema && m.Version <= scenario.MaxVersion
	case scenario.RaiseWriter:
		return m.Version > p.authority.MinWriter && m.Version <= p.authority.CheckpointSchema
	default:
		return true
	}
}

// Possible lists the moves that would do something after the run's latest step.
func (r Run) Possible() []scenario.Move {
	if r.Last().Number >= scenario.MaxMoves {
		return nil
	}
	p := r.Position()
	var moves []scenario.Move
	for _, actor := range r.Scenario.Actors(scenario.RunTo) {
		moves = append(moves, p.Proceed(actor, scenario.MainPoints))
		if actor != scenario.RelayName {
			moves = append(moves, scenario.Move{Verb: scenario.Retry, Actor: actor, To: scenario.Leased}, scenario.Move{Verb: scenario.Expire, Actor: actor})
		}
		moves = append(moves, scenario.Move{Verb: scenario.Crash, Actor: actor})
	}
	moves = append(moves, scenario.Move{Verb: scenario.LoseCounter}, scenario.Move{Verb: scenario.DropCommitReply})
	if r.Scenario.HasEffects() {
		moves = append(moves, scenario.Move{Verb: scenario.DropReply}, scenario.Move{Verb: scenario.ExpireEffects})
	}
	moves = append(moves,
		scenario.Move{Verb: scenario.RemoveTenant}, scenario.Move{Verb: scenario.MoveRegion, Region: map[bool]string{false: "region-b", true: "region-a"}[p.authority.Home == "region-b"]},
		scenario.Move{Verb: scenario.RaiseSchema, Version: p.authority.CheckpointSchema + 1}, scenario.Move{Verb: scenario.RaiseWriter, Version: p.authority.MinWriter + 1},
		scenario.Move{Verb: scenario.AdvanceEpoch}, scenario.Move{Verb: scenario.CheckProgress})
	return slices.DeleteFunc(moves, func(m scenario.Move) bool { return !p.Enabled(m) })
}
