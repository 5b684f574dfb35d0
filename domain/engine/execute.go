package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"
)

// RunByHand makes one attempt at a request, outside the queue.
func (s *Scheduler[Tx]) RunByHand(ctx context.Context, request Request) (Execution, error) {
	e, release, err := s.execute(ctx, request, func(Owner, error) {})
	release()
	if (e.Done || e.Permanent) && IsTickKey(e.Key) {
		entry := Entry{Job: e.Job, Authority: e.Authority, Resource: e.Resource, Key: e.Key}
		if e.Done {
			s.Settled(s.Jobs[e.Job].Name, TickCommitted, 1)
		} else if givenUp, _ := s.Queue.GivenUp(ctx, entry); givenUp { // an error costs only the count
			s.Settled(s.Jobs[e.Job].Name, TickGivenUp, 1)
		}
		// The schedule may have been backing off from this tick, with later ones behind it.
		s.logFailure(entry, s.finish(ctx, entry))
	}
	return e, err
}

// execute runs a request under its job's timeout, and keeps the leases until release is called. The timeout stands
// above the leases, so a job that ignores it stops renewing them. If the job is still working then, overran is called.
func (s *Scheduler[Tx]) execute(ctx context.Context, request Request, overran func(Owner, error)) (e Execution, release func(), err error) {
	job, began := s.Jobs[request.Job], time.Now()
	request.Declared, request.Resource = job.Resource, TenantResource(job.Resource, request.Tenant)

	ctx, endSpan := s.Trace(ctx, job.Name, request)
	ctx, done := context.WithTimeoutCause(ctx, job.Timeout, timeoutError(job.Timeout))
	e, releaseLeases, err := s.Coordinator.executeAndHold(ctx, request, func(inner context.Context, run *Run[Tx]) error {
		defer whenDone(ctx, func() {
			if cause, timedOut := errors.AsType[timeoutError](context.Cause(ctx)); timedOut {
				overran(run.Execution().Owner, cause)
			}
		})()
		err := Contain(job.Work(inner, run))
		if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(err, cause) {
			return fmt.Errorf("%w: %w", cause, err)
		}
		return err
	})
	endSpan(e, err)
	s.logEnd(ctx, job.Name, e, err)
	s.Executed(job.Name, e, time.Since(began))
	return e, func() { releaseLeases(); done() }, err
}

func (s *Scheduler[Tx]) logEnd(ctx context.Context, job string, e Execution, err error) {
	level := slog.LevelInfo
	switch {
	case e.State == Skipped:
		level = slog.LevelDebug
	case err != nil:
		level = slog.LevelWarn
	}
	if !s.Log.Enabled(ctx, level) {
		return
	}
	attributes := []any{"job", job, "tenant", e.Tenant, "key", e.Key, "token", int64(e.Token), "state", e.State}
	if err != nil {
		attributes = append(attributes, "reason", string(e.Reason), "error", err)
	}
	s.Log.Log(ctx, level, "execution ended", attributes...)
}

// timeoutError is why the context of a job ends that has outlasted its timeout.
type timeoutError time.Duration

func (t timeoutError) Error() string {
	return fmt.Sprintf("the job outlasted its timeout of %s: %v", time.Duration(t), context.DeadlineExceeded)
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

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
