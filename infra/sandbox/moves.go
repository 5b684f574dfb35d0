package sandbox

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/tape"
)

// Play implements [lab.World].
func (w *world) Play(ctx context.Context, move scenario.Move) (lab.Evidence, error) {
	return guard(ctx, w, func(ctx context.Context) (lab.Evidence, error) {
		w.trace = lab.Evidence{}
		if err := w.play(tape.With(ctx, w.tape), move); err != nil || w.life.Err() != nil {
			return lab.Evidence{}, cmp.Or(err, w.fault, w.life.Err())
		}
		w.trace.Traffic = w.tape.Take()
		if a := w.actors[move.Actor]; a != nil {
			w.trace.Reached, w.trace.Succeeded = a.at, a.committed
		}
		return w.trace, nil
	})
}

func (w *world) play(ctx context.Context, move scenario.Move) error {
	authority := w.store.Authority(w.host.pool)
	switch move.Verb {
	case scenario.RunTo:
		w.actor(move.Actor).runTo(move.To)
	case scenario.Retry:
		if last := w.actors[move.Actor]; last != nil && last.at == scenario.Done && !last.committed {
			w.spawn(move.Actor, (*actor).work).runTo(move.To)
		}
	case scenario.Freeze: // it is parked already, and stays so until a move wakes it
		if a := w.actors[move.Actor]; a != nil && a.at != scenario.Done {
			w.note(lab.Event{Kind: lab.FreezeEvent, Actor: a.name})
		}
	case scenario.Crash:
		if a := w.actors[move.Actor]; a != nil && a.at != scenario.Done {
			a.crash()
		}
	case scenario.Expire:
		return w.expireLeases(ctx, move.Actor)
	case scenario.LoseCounter:
		return w.loseRedis(ctx)
	case scenario.DropReply:
		w.account.DropNextReply()
		w.note(lab.Event{Kind: lab.DropReplyEvent})
	case scenario.DropCommitReply:
		w.dropCommitReply = true
		w.note(lab.Event{Kind: lab.DropCommitReplyEvent})
	case scenario.ExpireEffects:
		return w.expireEffects(ctx)
	case scenario.RemoveTenant:
		return w.noteAuthority(ctx, authority.SetTenant(ctx, scenario.Tenant, false))
	case scenario.MoveRegion:
		return w.noteAuthority(ctx, authority.MoveHome(ctx, move.Region))
	case scenario.RaiseSchema:
		return w.noteAuthority(ctx, authority.RaiseCheckpointSchema(ctx, move.Version))
	case scenario.RaiseWriter:
		return w.noteAuthority(ctx, authority.RaiseMinWriter(ctx, move.Version))
	case scenario.AdvanceEpoch:
		return w.noteAuthority(ctx, authority.AdvanceEpoch(ctx))
	case scenario.CheckProgress:
		return w.checkProgress(ctx)
	default:
		return fmt.Errorf("the sandbox cannot play %q", move)
	}
	return nil
}

// actor returns a worker's latest execution. The relay never ends: it begins another attempt.
func (w *world) actor(name string) *actor {
	a := w.actors[name]
	switch {
	case name == scenario.RelayName && (a == nil || a.at == scenario.Done):
		return w.spawn(name, (*actor).relay)
	case a == nil:
		return w.spawn(name, (*actor).work)
	}
	return a
}
