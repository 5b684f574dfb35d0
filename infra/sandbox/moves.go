package sandbox

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/tape"
)

// Play implements [lab.World].
func (w *world) Play(ctx context.Context, move lab.Move) (lab.Trace, error) {
	return guard(ctx, w, func(ctx context.Context) (lab.Trace, error) {
		w.trace = lab.Trace{}
		if err := w.play(tape.With(ctx, w.tape), move); err != nil || w.life.Err() != nil {
			return lab.Trace{}, cmp.Or(err, w.fault, w.life.Err())
		}
		w.trace.Traffic = w.tape.Take()
		if a := w.actors[move.Actor]; a != nil {
			w.trace.Reached, w.trace.Succeeded = a.at, a.committed
		}
		return w.trace, nil
	})
}

func (w *world) play(ctx context.Context, move lab.Move) error {
	authority := w.store.Authority(w.host.pool)
	switch move.Verb {
	case lab.RunTo:
		w.actor(move.Actor).runTo(move.To)
	case lab.Retry:
		if last := w.actors[move.Actor]; last != nil && last.at == lab.Done && !last.committed {
			w.spawn(move.Actor, (*actor).work).runTo(move.To)
		}
	case lab.Freeze: // it is parked already, and stays so until a move wakes it
		if a := w.actors[move.Actor]; a != nil && a.at != lab.Done {
			w.note(lab.Event{Kind: lab.FreezeEvent, Actor: a.name})
		}
	case lab.Crash:
		if a := w.actors[move.Actor]; a != nil && a.at != lab.Done {
			a.crash()
		}
	case lab.Expire:
		return w.expireLeases(ctx, move.Actor)
	case lab.LoseCounter:
		return w.loseRedis(ctx)
	case lab.DropReply:
		w.account.DropNextReply()
		w.note(lab.Event{Kind: lab.DropReplyEvent})
	case lab.DropCommitReply:
		w.dropCommitReply = true
		w.note(lab.Event{Kind: lab.DropCommitReplyEvent})
	case lab.ExpireEffects:
		return w.expireEffects(ctx)
	case lab.RemoveTenant:
		return w.noteAuthority(ctx, authority.SetTenant(ctx, lab.Tenant, false))
	case lab.MoveRegion:
		return w.noteAuthority(ctx, authority.MoveHome(ctx, move.Region))
	case lab.RaiseSchema:
		return w.noteAuthority(ctx, authority.RaiseCheckpointSchema(ctx, move.Version))
	case lab.RaiseWriter:
		return w.noteAuthority(ctx, authority.RaiseMinWriter(ctx, move.Version))
	case lab.AdvanceEpoch:
		return w.noteAuthority(ctx, authority.AdvanceEpoch(ctx))
	case lab.CheckProgress:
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
	case name == lab.RelayName && (a == nil || a.at == lab.Done):
		return w.spawn(name, (*actor).relay)
	case a == nil:
		return w.spawn(name, (*actor).work)
	}
	return a
}
