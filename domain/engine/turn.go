package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"
)

// Trigger makes one attempt at a caller's key, outside the schedule. Its tick is the time of its claim.
func (s *Scheduler[Tx]) Trigger(ctx context.Context, job, key string, authority Authority) (Execution, error) {
	return s.execute(ctx, s.Coordinator.Store, Request{Job: job, Key: TriggerKey(key), Authority: authority}, time.Time{}, func(error) {})
}

// play runs a turn, and tells the agenda what came of it. If that is lost the
// turn falls due again, and its claim finds out whether the key is done.
func (s *Scheduler[Tx]) play(ctx context.Context, turn Turn) {
	job := s.Jobs[turn.Job]
	tick, run := turn.Oldest, true
	if turn.Request == 0 && !turn.Started {
		tick, run = job.Choose(turn.Oldest, turn.Now)
	}
	request := Request{Job: turn.Job, Key: TickKey(tick), Authority: turn.Authority}
	if turn.Request != 0 {
		request.Key = requestPrefix + strconv.FormatInt(turn.Request, 10)
	}

	var (
		e        Execution
		timedOut bool
	)
	store := &turnStore[Tx]{Store: s.Coordinator.Store, agenda: s.Agenda, turn: turn, tick: tick}
	if run {
		if _, busy := s.inFlight.LoadOrStore(turn.Lane(), true); busy { // a tick and a run request were taken together
			return
		}
		// A timeout is counted when it happens, since the job may never return. e carries any other reason.
		e, _ = s.execute(ctx, store, request, tick, func(cause error) {
			ctx, done := cleanupContext(ctx)
			defer done()
			timedOut = true
			s.logFailure(turn, s.fail(ctx, turn, tick, fmt.Sprintf("%v: %v", DomainFailure, cause)))
		})
		s.inFlight.Delete(turn.Lane())
	}
	if store.begun && tick.After(turn.Oldest) {
		s.Log.Warn("missed ticks will not run", "job", turn.Job, "tenant", turn.Tenant, "from", turn.Oldest, "before", tick)
		s.Settled(turn.Job, TickMissed)
	}
	stopped := ctx.Err() != nil

	ctx, done := cleanupContext(ctx)
	defer done()
	var err error
	switch {
	case !run:
		err = s.finish(ctx, turn, TickResult{Tick: tick, Outcome: TickMissed})
	case store.outdated, e.Reason == LeaderContended: // the hold is the time until the next look
	case e.State == Committed, e.Reason == AlreadyDone:
		err = s.finish(ctx, turn, TickResult{Tick: tick, Outcome: TickCommitted})
	case timedOut:
	case stopped, e.Reason == FenceContended:
		err = s.Agenda.Postpone(ctx, turn, s.PollInterval)
	case e.Reason != DomainFailure: // not the job's fault, so it costs no attempt
		err = s.Agenda.Postpone(ctx, turn, s.Coordinator.LeaseTTL)
	default:
		err = s.fail(ctx, turn, tick, e.Detail)
	}
	s.logFailure(turn, err)
}

// fail costs the tick an attempt, and gives it up if that was its last.
func (s *Scheduler[Tx]) fail(ctx context.Context, turn Turn, tick time.Time, failure string) error {
	if job := s.Jobs[turn.Job]; turn.Request == 0 && turn.Failures+1 < job.MaxAttempts {
		return s.Agenda.Retry(ctx, turn, tick, failure, job.Backoff.After(turn.Failures+1))
	}
	return s.finish(ctx, turn, TickResult{Tick: tick, Outcome: TickGivenUp, Failure: failure})
}

func (s *Scheduler[Tx]) logFailure(turn Turn, err error) {
	if err != nil {
		s.Log.Error("cannot update the schedule", "job", turn.Job, "tenant", turn.Tenant, "error", err)
	}
}

func (s *Scheduler[Tx]) finish(ctx context.Context, turn Turn, result TickResult) error {
	if turn.Request != 0 {
		return s.Agenda.Finish(ctx, turn, result)
	}
	result.Next = s.Jobs[turn.Job].Schedule.Next(result.Tick)
	if err := s.Agenda.Finish(ctx, turn, result); err != nil {
		return err
	}
	if result.Outcome != TickCommitted {
		s.Log.Warn("a tick will not run", "job", turn.Job, "tenant", turn.Tenant, "tick", result.Tick, "outcome", result.Outcome)
	}
	s.Settled(turn.Job, result.Outcome)
	return nil
}

// execute puts the timeout above the leases, so a job that ignores it stops renewing them.
// It calls overran if the job is still working at its timeout, and waits for that call.
func (s *Scheduler[Tx]) execute(ctx context.Context, store Store[Tx], request Request, tick time.Time, overran func(error)) (Execution, error) {
	job, coordinator, began := s.Jobs[request.Job], s.Coordinator, time.Now()
	request.Resource, coordinator.Store = TenantResource(job.Resource, request.Tenant), store

	ctx, done := context.WithTimeoutCause(ctx, job.Timeout,
		fmt.Errorf("the job outlasted its timeout of %s: %w", job.Timeout, context.DeadlineExceeded))
	defer done()
	e, err := coordinator.Execute(ctx, request, func(inner context.Context, run *Run[Tx]) error {
		defer whenDone(ctx, func() {
			if cause := context.Cause(ctx); errors.Is(cause, context.DeadlineExceeded) && run.Execution().State != Committed {
				overran(cause)
			}
		})()
		err := job.Work(inner, run, cmp.Or(tick, run.Execution().StartedAt))
		if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(err, cause) {
			return fmt.Errorf("%w: %w", cause, err)
		}
		return err
	})

	level := slog.LevelInfo
	attributes := []any{"job", e.Job, "tenant", e.Tenant, "key", e.Key, "token", int64(e.Token), "state", e.State}
	if err != nil {
		level, attributes = slog.LevelWarn, append(attributes, "reason", string(e.Reason), "error", err)
	}
	if e.State == Skipped {
		level = slog.LevelDebug
	}
	s.Log.Log(ctx, level, "execution ended", attributes...)
	s.Executed(e, time.Since(began))
	return e, err
}

// whenDone calls f if ctx ends before stop is called. Stop waits for a call that has begun.
func whenDone(ctx context.Context, f func()) (stop func()) {
	called := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(called)
		f()
	})
	return func() {
		if !cancel() {
			<-called
		}
	}
}

// turnStore is the store as one turn uses it.
type turnStore[Tx any] struct {
	Store[Tx]
	agenda          Agenda
	turn            Turn
	tick            time.Time
	begun, outdated bool
}

// Claim asks the agenda after the claim, not before. A replica can freeze for so long that
// its tick commits elsewhere and the checkpoint is pruned; by then the schedule has moved on.
func (s *turnStore[Tx]) Claim(ctx context.Context, e Execution, checks []Check) (Claim, error) {
	claim, err := s.Store.Claim(ctx, e, checks)
	if err != nil {
		return claim, err
	}
	current, err := s.agenda.Begin(ctx, s.turn, s.tick)
	if s.begun = err == nil && current; err == nil && !current {
		s.outdated, err = true, AlreadyDone
	}
	return claim, err
}

// Record leaves out contention: replicas keep checking on a running tick, and that is not history.
func (s *turnStore[Tx]) Record(ctx context.Context, e Execution) error {
	if e.Reason == LeaderContended || e.Reason == FenceContended {
		return nil
	}
	return s.Store.Record(ctx, e)
}
