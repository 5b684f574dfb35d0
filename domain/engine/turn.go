package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"
)

// Trigger makes one attempt at a caller's key, outside the schedule.
func (s *Scheduler[Tx]) Trigger(ctx context.Context, job, key string, authority Authority, now time.Time) (Execution, error) {
	return s.execute(ctx, s.Coordinator.Store, Request{Job: job, Key: TriggerKey(key), Authority: authority}, now)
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

	var e Execution
	store := &turnStore[Tx]{Store: s.Coordinator.Store, agenda: s.Agenda, turn: turn, tick: tick}
	if run {
		e, _ = s.execute(ctx, store, request, tick) // e carries the reason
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
	case stopped, e.Reason == FenceContended:
		err = s.Agenda.Postpone(ctx, turn, s.PollInterval)
	case e.Reason != DomainFailure: // not the job's fault, so it costs no attempt
		err = s.Agenda.Postpone(ctx, turn, s.Coordinator.LeaseTTL)
	case turn.Request == 0 && turn.Failures+1 < job.MaxAttempts:
		err = s.Agenda.Retry(ctx, turn, tick, e.Detail, job.Backoff.After(turn.Failures+1))
	default:
		err = s.finish(ctx, turn, TickResult{Tick: tick, Outcome: TickGivenUp, Failure: e.Detail})
	}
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
func (s *Scheduler[Tx]) execute(ctx context.Context, store Store[Tx], request Request, tick time.Time) (Execution, error) {
	job, coordinator, began := s.Jobs[request.Job], s.Coordinator, time.Now()
	request.Resource, coordinator.Store = TenantResource(job.Resource, request.Tenant), store

	ctx, done := context.WithTimeoutCause(ctx, job.Timeout,
		fmt.Errorf("the job outlasted its timeout of %s: %w", job.Timeout, context.DeadlineExceeded))
	defer done()
	e, err := coordinator.Execute(ctx, request, func(inner context.Context, run *Run[Tx]) error {
		err := job.Work(inner, run, tick)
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

// turnStore is the store as one turn uses it.
type turnStore[Tx any] struct {
	Store[Tx]
	agenda   Agenda
	turn     Turn
	tick     time.Time
	outdated bool
}

// Claim asks the agenda after the claim, not before. A replica can freeze for so long that
// its tick commits elsewhere and the checkpoint is pruned; by then the schedule has moved on.
func (s *turnStore[Tx]) Claim(ctx context.Context, e Execution, checks []Check) (Claim, error) {
	claim, err := s.Store.Claim(ctx, e, checks)
	if err != nil {
		return claim, err
	}
	current, err := s.agenda.Begin(ctx, s.turn, s.tick)
	if err == nil && !current {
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
