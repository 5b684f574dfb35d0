package lab

import (
	"cmp"
	"maps"
	"slices"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
)

// position is what a run's steps imply about the moves that can come next.
type position struct {
	actors    map[string]actorPosition
	leases    map[engine.Owner]int
	due       map[string]bool // for each open effect, whether the relay could claim it now
	enqueued  map[string]bool
	armed     map[Verb]bool
	authority invariant.Authority
}

type actorPosition struct {
	at        Point
	owner     engine.Owner
	succeeded bool
}

func (r Run) position() *position {
	p := &position{
		actors: map[string]actorPosition{}, leases: map[engine.Owner]int{}, authority: r.Steps[0].After.Authority,
		due: map[string]bool{}, enqueued: map[string]bool{}, armed: map[Verb]bool{},
	}
	for _, step := range r.Steps[1:] {
		p.advance(step)
	}
	return p
}

func (p *position) advance(step Step) {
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

func (p *position) note(e Event) {
	switch e.Kind {
	case LeadEvent, AcquireEvent:
		p.leases[e.Owner]++
	case ExpireEvent, ReleaseEvent:
		if !e.Missed {
			p.leases[e.Owner]--
		}
	case CommitEvent:
		p.armed[DropCommitReply] = p.armed[DropCommitReply] && !e.Missed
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
		p.armed[DropReply] = p.armed[DropReply] && !e.Missed
	case DropReplyEvent:
		p.armed[DropReply] = true
	case DropCommitReplyEvent:
		p.armed[DropCommitReply] = true
	case AuthorityEvent:
		p.authority = *e.Authority
	default:
	}
}

func (p *position) at(actor string) Point { return cmp.Or(p.actors[actor].at, Start) }

func (p *position) underway(actor string) bool { return p.at(actor) != Start && p.at(actor) != Done }

func (p *position) anyEffect(due bool) bool {
	return slices.Contains(slices.Collect(maps.Values(p.due)), due)
}

// proceed is the move that takes an actor to the next of its points. The relay's begin again.
func (p *position) proceed(actor string, points []Point) Move {
	at := p.at(actor)
	if actor == RelayName {
		if points = relayPoints; at == Done {
			at = Start
		}
	}
	return Move{Verb: RunTo, Actor: actor, To: at.next(points)}
}

// enabled reports whether a move would do anything.
func (p *position) enabled(m Move) bool {
	switch m.Verb {
	case RunTo:
		if m.Actor == RelayName {
			return p.underway(RelayName) || p.anyEffect(true)
		}
		return p.at(m.Actor) != Done
	case Retry:
		return p.at(m.Actor) == Done && !p.actors[m.Actor].succeeded
	case Crash, Freeze:
		return p.underway(m.Actor)
	case Expire:
		return p.leases[p.actors[m.Actor].owner] > 0
	case ExpireEffects:
		return p.anyEffect(false) && !p.underway(RelayName)
	case DropReply, DropCommitReply:
		return !p.armed[m.Verb]
	case RemoveTenant:
		return p.authority.Active
	case RaiseSchema:
		return m.Version > p.authority.CheckpointSchema && m.Version <= maxVersion
	case RaiseWriter:
		return m.Version > p.authority.MinWriter && m.Version <= p.authority.CheckpointSchema
	default:
		return true
	}
}

// Possible lists the moves that would do something after the run's latest step.
func (r Run) Possible() []Move {
	if r.Last().Number >= MaxMoves {
		return nil
	}
	p := r.position()
	var moves []Move
	for _, actor := range r.Scenario.actors(RunTo) {
		moves = append(moves, p.proceed(actor, mainPoints))
		if actor != RelayName {
			moves = append(moves, Move{Verb: Retry, Actor: actor, To: Leased}, Move{Verb: Expire, Actor: actor})
		}
		moves = append(moves, Move{Verb: Crash, Actor: actor})
	}
	moves = append(moves, Move{Verb: LoseCounter}, Move{Verb: DropCommitReply})
	if r.Scenario.HasEffects() {
		moves = append(moves, Move{Verb: DropReply}, Move{Verb: ExpireEffects})
	}
	moves = append(moves,
		Move{Verb: RemoveTenant}, Move{Verb: MoveRegion, Region: either(p.authority.Home == "region-b", "region-b", "region-a")},
		Move{Verb: RaiseSchema, Version: p.authority.CheckpointSchema + 1}, Move{Verb: RaiseWriter, Version: p.authority.MinWriter + 1},
		Move{Verb: AdvanceEpoch}, Move{Verb: CheckProgress})
	return slices.DeleteFunc(moves, func(m Move) bool { return !p.enabled(m) })
}
