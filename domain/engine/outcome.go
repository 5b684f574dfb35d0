package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	// maxDeadlocks is how many deadlocks in a row, with no batch between them, end an execution.
	maxDeadlocks = 5
	// deadlockPause bounds the random wait after one, which keeps the two sides from meeting again.
	deadlockPause = 50 * time.Millisecond
)

// perform runs the job, and returns its error with a Reason if that was not the job's fault.
//
// After a deadlock it runs all of work again, under the same claim. Repeating only
// write would be wrong: it may have consumed a stream, or changed what work computed.
func (r *Run[Tx]) perform(ctx context.Context, work Work[Tx]) error {
	outage := r.health.watch()
	for deadlocks, batches := 0, 0; ; {
		err := Guard(func() error { return work(ctx, r) })
		if err == nil && !r.Execution().Done { // a job that returns without committing still marks its key done
			_ = r.commit(ctx, Commit{Final: true, Implicit: true}, func(Tx) error { return nil })
		}

		r.committing.Lock() // waits for a commit that the job left running
		failed, e := r.closed, r.execution
		if e.Batches > batches {
			deadlocks, batches = 0, e.Batches
		}
		deadlocks++
		again := errors.Is(failed, ErrDeadlock) && deadlocks < maxDeadlocks && sleep(ctx, rand.N(deadlockPause)) //nolint:gosec // only jitter
		if again {
			r.closed = nil
		}
		r.committing.Unlock()
		if again {
			continue
		}

		err = combine(r.misused(nil), combine(failed, err))
		if err == nil || e.Done || ReasonOf(err) != "" {
			return err
		}
		switch settled := failed != nil && !errors.Is(failed, ErrDeadlock); {
		case settled && errors.Is(failed, ErrStoreUnavailable): // and was not excused
			return err
		case leaseLoss(ctx) == nil && !errors.Is(failed, ErrIdled) && outage(ctx, err):
			err = fmt.Errorf("%w: %w", ErrInterrupted, err)
		}
		return r.classify(ctx, err)
	}
}

// classify gives err the reason FenceBackendFailure, unless the job must answer for it.
func (r *Run[Tx]) classify(ctx context.Context, err error) error {
	switch lost := leaseLoss(ctx); {
	case lost != nil:
		return because(FenceBackendFailure, errors.Join(err, lost))
	case errors.Is(err, ErrInterrupted) && !r.health.excuse(r.Execution().Request):
		return fmt.Errorf("this has happened more than %d times in a row, so it counts against the job: %w", maxExcuses, err)
	case errors.Is(err, ErrStoreUnavailable):
		return because(FenceBackendFailure, err)
	}
	return err
}

// leaseLoss is why ctx has ended, if that is the loss of a lease.
func leaseLoss(ctx context.Context) error {
	if cause := context.Cause(ctx); errors.Is(cause, ErrLeaseLost) {
		return cause
	}
	return nil
}

// combine keeps a commit's error whatever the job made of it. Where the job passed it on, it is said once.
func combine(commit, job error) error {
	if contained, ok := errors.AsType[*userError](job); ok && commit != nil && contained.wraps(commit) {
		return &passedOnError{commit, job}
	}
	return errors.Join(commit, job)
}

type passedOnError struct{ commit, job error }

func (e *passedOnError) Error() string   { return e.job.Error() }
func (e *passedOnError) Unwrap() []error { return []error{e.commit, e.job} }

// endError is an error as it leaves the engine: clipped, and without a URL's secrets.
type endError struct{ cause error }

func (e *endError) Error() string { return Redact(e.cause.Error()) }
func (e *endError) Unwrap() error { return e.cause }

// end closes the run, and records it unless it committed without an error. An error
// without a reason of its own gets fallback. One that follows the final commit leaves
// the execution committed, unless the job tried to commit more: those writes are lost.
func (r *Run[Tx]) end(ctx context.Context, err error, fallback Reason) (Execution, error) {
	r.committing.Lock()
	defer r.committing.Unlock()
	e := r.execution
	if err == nil {
		return e, nil
	}
	if !e.Done || r.misused(nil) != nil {
		if ReasonOf(err) == "" {
			err = because(fallback, err)
		}
		e.Reason = ReasonOf(err)
		e.State, e.Permanent = e.Reason.State(), e.Reason == DomainFailure && errors.Is(err, ErrPermanent)
	}
	r.closed = &endError{err}
	e.Detail = r.closed.Error()
	r.mu.Lock()
	r.execution = e
	r.mu.Unlock()

	if (e.Reason == LeaderContended || e.Reason == FenceContended) && !r.recordContention {
		return e, r.closed
	}
	ctx, done := cleanupContext(ctx)
	defer done()
	if failure := r.store.Record(ctx, e); failure != nil {
		err = errors.Join(err, fmt.Errorf("record the execution: %w", failure))
		if e.Reason == AlreadyDone { // that commit may still be waiting for a standby, as the record was
			err = errors.Join(err, ErrOutcomeUnknown)
		}
	}
	return e, &endError{err}
}
