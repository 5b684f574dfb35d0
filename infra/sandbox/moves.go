package sandbox

import (
	"cmp"
	"context"
	"slices"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/traffic"
)

// moveKind is the sandbox's half of a verb. Playing a move that is not possible does no harm.
type moveKind struct {
	possible func(now lab.Snapshot, m scenario.Move) bool
	play     func(w *world, ctx context.Context, m scenario.Move) error
}

var moveKinds = map[scenario.Verb]moveKind{
	scenario.RunTo:           {canRun, (*world).run},
	scenario.Retry:           {hasFailed, (*world).retry},
	scenario.Freeze:          {never, (*world).freeze}, // an actor is parked between its moves anyway
	scenario.Crash:           {isUnderway, (*world).crash},
	scenario.Expire:          {holdsALease, (*world).expireLeases},
	scenario.LoseCounter:     {always, (*world).loseRedis},
	scenario.DropReply:       {func(now lab.Snapshot, _ scenario.Move) bool { return !now.DropsReply }, (*world).dropReply},
	scenario.DropCommitReply: {func(now lab.Snapshot, _ scenario.Move) bool { return !now.DropsCommitReply }, (*world).dropCommitReply},
	scenario.ExpireEffects:   {anEffectWaits, (*world).expireEffects},
	scenario.RemoveTenant:    {func(now lab.Snapshot, _ scenario.Move) bool { return now.Authority.Active }, (*world).removeTenant},
	scenario.MoveRegion:      {always, (*world).moveRegion},
	scenario.RaiseSchema:     {raisesSchema, (*world).raiseSchema},
	scenario.RaiseWriter:     {raisesWriter, (*world).raiseWriter},
	scenario.AdvanceEpoch:    {always, (*world).advanceEpoch},
	scenario.CheckProgress:   {always, (*world).checkProgress},
}

// Possible implements [lab.Moves].
func (*Lab) Possible(now lab.Snapshot, move scenario.Move) bool {
	return moveKinds[move.Verb].possible(now, move)
}

// Possible implements [lab.Moves].
func (w *world) Possible(now lab.Snapshot, move scenario.Move) bool {
	return w.host.Possible(now, move)
}

// Play implements [lab.World].
func (w *world) Play(ctx context.Context, move scenario.Move) (lab.Evidence, error) {
	return attempt(ctx, w, func(ctx context.Context) (lab.Evidence, error) {
		w.evidence = lab.Evidence{}
		if err := moveKinds[move.Verb].play(w, traffic.With(ctx, w.recorder), move); err != nil || w.life.Err() != nil {
			return lab.Evidence{}, cmp.Or(err, w.fault, w.life.Err())
		}
		w.evidence.Traffic, w.evidence.Code = w.recorder.Take()
		return w.evidence, nil
	})
}

func always(lab.Snapshot, scenario.Move) bool { return true }

func never(lab.Snapshot, scenario.Move) bool { return false }

func isUnderway(now lab.Snapshot, m scenario.Move) bool { return now.Actor(m.Actor).Underway() }

func canRun(now lab.Snapshot, m scenario.Move) bool {
	if m.Actor == scenario.RelayName && !isUnderway(now, m) {
		return slices.ContainsFunc(now.Effects, func(e lab.EffectRow) bool { return e.Due })
	}
	return now.Actor(m.Actor).At.Before(m.To)
}

// run lets a worker's latest execution go on. The relay never ends: it begins another attempt.
func (w *world) run(_ context.Context, m scenario.Move) error {
	a := w.actors[m.Actor]
	switch {
	case m.Actor == scenario.RelayName && !a.underway():
		a = w.spawn(m.Actor, (*actor).relay)
	case a == nil:
		a = w.spawn(m.Actor, (*actor).work)
	}
	a.runTo(m.To)
	return nil
}

func hasFailed(now lab.Snapshot, m scenario.Move) bool {
	a := now.Actor(m.Actor)
	return a.At == scenario.Done && !a.Committed
}

func (w *world) retry(_ context.Context, m scenario.Move) error {
	if last := w.actors[m.Actor]; last != nil && last.at == scenario.Done && !last.committed {
		w.spawn(m.Actor, (*actor).work).runTo(m.To)
	}
	return nil
}

// freeze only makes a note. The actor is parked already, and stays so until a move wakes it.
func (w *world) freeze(_ context.Context, m scenario.Move) error {
	if w.actors[m.Actor].underway() {
		w.note(lab.Event{Kind: lab.FreezeEvent, Actor: m.Actor})
	}
	return nil
}

// crash ends an actor where it is parked. It unwinds without reaching a server, so its leases stay.
func (w *world) crash(_ context.Context, m scenario.Move) error {
	if a := w.actors[m.Actor]; a.underway() {
		a.kill()
		a.resume()          // only to unwind
		a.committed = false // whatever it knew died with it
		w.note(lab.Event{Kind: lab.CrashEvent, Actor: a.name, Owner: a.owner})
	}
	return nil
}
