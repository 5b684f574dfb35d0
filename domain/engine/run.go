package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// settlePause separates attempts to reach PostgreSQL after a failed commit.
const settlePause = 100 * time.Millisecond

// Run is a job's handle on its execution.
type Run[Tx any] struct {
	store            Store[Tx]
	recordContention bool

	committing sync.Mutex
	closed     error // why no further commit can land

	// Changing these takes both locks, so that a job can read them inside a commit.
	mu         sync.Mutex
	execution  Execution
	checkpoint []byte
}

// Execution is the execution as it stands.
func (r *Run[Tx]) Execution() Execution {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.execution
}

// Checkpoint is the last one committed for this key, by this execution or an earlier one.
func (r *Run[Tx]) Checkpoint() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.checkpoint
}

// Commit runs write in the fenced transaction and marks the key done. It heeds
// only the context passed to it, and after a deadlock it may call write again.
// Once a commit has failed, so does every later one.
func (r *Run[Tx]) Commit(ctx context.Context, write func(Tx) error) error {
	return r.commit(ctx, Commit{Final: true}, write)
}

// CommitBatch is Commit for part of the work. A successor resumes from checkpoint.
func (r *Run[Tx]) CommitBatch(ctx context.Context, checkpoint []byte, write func(Tx) error) error {
	return r.commit(ctx, Commit{Checkpoint: bytes.Clone(checkpoint)}, write)
}

func (r *Run[Tx]) commit(ctx context.Context, commit Commit, write func(Tx) error) error {
	if !r.committing.TryLock() {
		return ErrCommitInProgress
	}
	defer r.committing.Unlock()
	if r.closed != nil {
		return r.closed
	}
	commit.Execution = r.execution
	commit.Batches++

	err := r.store.Commit(ctx, commit, commit.CommitChecks(), func(tx Tx) error { return withoutReason(write(tx)) })
	if err != nil && ReasonOf(err) == "" {
		err = r.settle(ctx, commit, err)
	}
	if err != nil {
		r.closed = err
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.execution.Batches, r.checkpoint = commit.Batches, commit.Checkpoint
	if commit.Final {
		r.execution.State, r.execution.Done, r.closed = Committed, true, ErrAlreadyCommitted
	}
	return nil
}

// settle finds out what a failed commit did. No kind of error is taken as proof:
// a deadline or a broken connection can follow a COMMIT that landed.
func (r *Run[Tx]) settle(ctx context.Context, commit Commit, cause error) error {
	ctx, done := cleanupContext(ctx)
	defer done()
	for {
		settled, err := r.store.Settle(ctx, commit.Execution)
		switch {
		case err == nil && settled.Batches >= commit.Batches:
			return nil
		case err == nil && settled.Superseded:
			return fmt.Errorf("%w: %w", StaleFence, cause)
		case err == nil && errors.Is(cause, ErrStoreUnavailable):
			return fmt.Errorf("%w: %w", FenceBackendFailure, cause)
		case err == nil:
			return cause
		case errors.Is(err, context.Canceled) || !sleep(ctx, settlePause):
			return fmt.Errorf("%w: %w: %w", FenceBackendFailure, ErrOutcomeUnknown, errors.Join(cause, err))
		}
	}
}

// end closes the run and records an execution that did not commit. An error
// without a reason of its own gets fallback.
func (r *Run[Tx]) end(ctx context.Context, err error, fallback Reason) (Execution, error) {
	r.committing.Lock()
	defer r.committing.Unlock()
	e := r.execution
	if e.State == Committed {
		return e, withoutReason(err)
	}
	if e.State == Running && (!errors.Is(err, r.closed) || ReasonOf(err) != ReasonOf(r.closed)) {
		err = errors.Join(r.closed, withoutReason(err)) // the commit's verdict outranks what the job made of it
	}
	if ReasonOf(err) == "" {
		err = fmt.Errorf("%w: %w", fallback, err)
	}
	e.Reason = ReasonOf(err)
	e.State, e.Detail, r.closed = e.Reason.State(), err.Error(), err
	r.mu.Lock()
	r.execution = e
	r.mu.Unlock()

	if (e.Reason == LeaderContended || e.Reason == FenceContended) && !r.recordContention {
		return e, err
	}
	ctx, done := cleanupContext(ctx)
	defer done()
	if failure := r.store.Record(ctx, e); failure != nil {
		err = errors.Join(err, fmt.Errorf("record the execution: %w", failure))
		if e.Reason == AlreadyDone { // that commit may still be waiting for a standby, as the record was
			err = errors.Join(err, ErrOutcomeUnknown)
		}
	}
	return e, err
}
