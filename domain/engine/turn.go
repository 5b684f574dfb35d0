package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// takeTurn does the next thing for an entry. If what it stores is lost, the entry
// falls due again, and the tick's record shows the next replica how it stands.
func (s *Scheduler[Tx]) takeTurn(ctx context.Context, entry Entry) {
	var err error
	switch {
	case entry.Settled:
		err = s.finish(ctx, entry)
	case entry.Owner != "":
		err = s.takeOver(ctx, entry)
	case entry.Retired && entry.Key == "": // the planner is about to remove it
	case entry.Retired:
		err = s.fail(ctx, entry, func(p Progress) Verdict {
			return Verdict{Failures: p.Failures, Takeovers: p.Takeovers, GiveUp: true, Error: "the job no longer runs for this tenant"}
		})
	case entry.Version != 0 && entry.CheckpointVersion > entry.Version:
		err = s.postpone(ctx, entry, Delay{Wait: s.Coordinator.LeaseTTL, Because: fmt.Sprintf(
			"version %d wrote its checkpoint, and version %d cannot resume that", entry.CheckpointVersion, entry.Version)})
	case entry.Behind: // it is woken when its turn comes, which may have happened since it was taken
		err = s.postpone(ctx, entry, Delay{Wait: s.Coordinator.LeaseTTL, ForResource: true, WakeFirst: true})
	default:
		err = s.play(ctx, entry)
	}
	s.logFailure(entry, err)
}

func (s *Scheduler[Tx]) logFailure(entry Entry, err error) {
	if err != nil {
		s.Log.Error("cannot update the queue", "job", s.Jobs[entry.Job].Name, "tenant", entry.Tenant, "error", err)
	}
}

// play runs the entry's started tick, or else the one that its plan chooses.
func (s *Scheduler[Tx]) play(ctx context.Context, entry Entry) error {
	turn := Turn{entry, Choice{Tick: entry.Tick, After: entry.Cursor}}
	if entry.Key == "" {
		if turn.Choice = s.Jobs[entry.Job].Choose(entry.Cursor, entry.Now); turn.Choice.Tick.IsZero() {
			return s.skip(ctx, turn)
		}
		entry.Key, entry.Tick = TickKey(turn.Choice.Tick), turn.Choice.Tick
	}
	request := Request{Job: entry.Job, Key: entry.Key, At: entry.Tick, Authority: entry.Authority, Turn: &turn}

	// A timeout is counted when it happens, since the job may never return.
	e, release, _ := s.execute(ctx, request, func(owner Owner, cause error) {
		s.Log.Warn("a job has outlasted its timeout, and is not retried on this replica until it returns",
			"job", s.Jobs[entry.Job].Name, "tenant", entry.Tenant, "key", entry.Key)
		s.logFailure(entry, s.countFailure(ctx, entry.runBy(owner), fmt.Sprintf("%v: %v", DomainFailure, cause), false))
	})
	s.missed(entry, e.Missed)
	entry = entry.runBy(e.Owner)

	// This comes before the release. After it, another replica would take the entry for one whose worker died.
	var err error
	switch {
	case e.Done:
		s.Settled(s.Jobs[entry.Job].Name, TickCommitted, 1)
	case e.Reason == AlreadyDone && turn.Entry.Key == "": // someone ran it by hand
		err = s.skip(ctx, turn)
	case e.Reason == AlreadyDone:
	case e.Reason == LeaderContended, e.Reason == FenceContended:
		release()
		return s.postpone(ctx, entry, Delay{Wait: s.PollInterval, ForResource: true})
	case ctx.Err() != nil:
		err = s.postpone(ctx, entry, Delay{Wait: s.PollInterval})
	case e.Reason == DomainFailure:
		err = s.countFailure(ctx, entry, e.Detail, e.Permanent)
	default: // not the job's fault, so it costs no attempt
		err = s.postpone(ctx, entry, Delay{Wait: s.Coordinator.LeaseTTL, Because: e.Detail})
	}
	release()
	return errors.Join(err, s.finish(ctx, entry))
}

func (e Entry) runBy(owner Owner) Entry {
	e.Owner = owner
	return e
}

// takeOver checks on an execution that has not reported back. If its lease has gone, the entry is freed for a successor.
func (s *Scheduler[Tx]) takeOver(ctx context.Context, entry Entry) error {
	if !entry.Superseded { // if it is, the lease that we would find is a later request's
		request := Request{Job: entry.Job, Resource: entry.Resource, Authority: entry.Authority}
		if led, err := s.Coordinator.isLed(ctx, request); led || err != nil {
			return err // the hold is the time until the next check
		}
	}
	return s.fail(ctx, entry, s.Jobs[entry.Job].Retry.AfterTakeover)
}

func (s *Scheduler[Tx]) countFailure(ctx context.Context, entry Entry, text string, permanent bool) error {
	permanent = permanent || strings.HasPrefix(entry.Request, RunNowPrefix) // the operator is watching, and can ask again
	return s.fail(ctx, entry, func(p Progress) Verdict { return s.Jobs[entry.Job].Retry.AfterFailure(p, text, permanent) })
}

// fail stores a verdict. It counts once for each execution, however often it is called.
func (s *Scheduler[Tx]) fail(ctx context.Context, entry Entry, judge func(Progress) Verdict) error {
	ctx, done := cleanupContext(ctx)
	defer done()
	progress, err := s.Queue.Progress(ctx, entry)
	if err != nil {
		return err
	}
	verdict, job := judge(progress), s.Jobs[entry.Job].Name
	stored, err := s.Queue.Fail(ctx, entry, verdict)
	if stored && verdict.Takeovers > progress.Takeovers {
		s.Log.Warn("a tick is taken over", "job", job, "tenant", entry.Tenant, "key", entry.Key, "takeovers", verdict.Takeovers)
		s.TookOver(job)
	}
	if stored && verdict.GiveUp {
		s.Log.Warn("a tick will not run", "job", job, "tenant", entry.Tenant, "key", entry.Key, "outcome", TickGivenUp, "error", verdict.Error)
		s.Settled(job, TickGivenUp, 1)
	}
	return err
}

func (s *Scheduler[Tx]) skip(ctx context.Context, turn Turn) error {
	ctx, done := cleanupContext(ctx)
	defer done()
	missed, err := s.Queue.Skip(ctx, turn)
	s.missed(turn.Entry, missed)
	return err
}

func (s *Scheduler[Tx]) missed(entry Entry, ticks int) {
	if job := s.Jobs[entry.Job].Name; ticks > 0 {
		s.Log.Warn("missed ticks will not run", "job", job, "tenant", entry.Tenant, "from", entry.Cursor.Next, "ticks", ticks)
		s.Settled(job, TickMissed, ticks)
	}
}

func (s *Scheduler[Tx]) postpone(ctx context.Context, entry Entry, delay Delay) error {
	ctx, done := cleanupContext(ctx)
	defer done()
	return s.Queue.Postpone(ctx, entry, delay)
}

func (s *Scheduler[Tx]) finish(ctx context.Context, entry Entry) error {
	ctx, done := cleanupContext(ctx)
	defer done()
	return s.Queue.Finish(ctx, entry)
}
