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
	health           *Health
	keeper           *keeper

	committing sync.Mutex
	closed     error // why no further commit can land

	// Changing these takes both locks, so that a job can read them inside a commit.
	mu         sync.Mutex
	execution  Execution
	checkpoint []byte
	misuse     error // a commit that was turned away, and whose writes are missing; it takes only mu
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
// only the context passed to it, and calls write at most once.
// Once a commit has failed, so does every later one, and so does the execution.
func (r *Run[Tx]) Commit(ctx context.Context, write func(Tx) error) error {
	return r.commit(ctx, Commit{Final: true}, write)
}

// CommitBatch is Commit for part of the work. A successor resumes from checkpoint.
func (r *Run[Tx]) CommitBatch(ctx context.Context, checkpoint []byte, write func(Tx) error) error {
	return r.commit(ctx, Commit{Checkpoint: bytes.Clone(checkpoint)}, write)
}

func (r *Run[Tx]) commit(ctx context.Context, commit Commit, write func(Tx) error) error {
	if !r.committing.TryLock() {
		return r.misused(ErrCommitInProgress)
	}
	defer r.committing.Unlock()
	switch {
	case r.execution.Done:
		return r.misused(ErrAlreadyCommitted)
	case r.closed != nil:
		return r.closed
	}
	commit.Execution = r.execution
	commit.Batches++

	err := r.store.Commit(ctx, commit, commit.CommitChecks(), func(tx Tx) error {
		if err := write(tx); err != nil {
			return err
		}
		return r.misused(nil)
	})
	if err != nil && ReasonOf(err) == "" && !errors.Is(err, ErrDeadlock) {
		err = r.settle(ctx, commit, err)
	}
	if err != nil {
		r.closed = &endError{err}
		return r.closed
	}
	r.health.progressed(commit.Request)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.execution.Batches, r.checkpoint = commit.Batches, commit.Checkpoint
	if commit.Final {
		r.execution.State, r.execution.Done = Committed, true
	}
	return nil
}

// misused remembers err, unless it is nil, and returns the latest that it remembers.
func (r *Run[Tx]) misused(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.misuse = err
	}
	return r.misuse
}

// settle finds out what a failed commit did. No kind of error is taken as proof:
// a deadline or a broken connection can follow a COMMIT that landed.
func (r *Run[Tx]) settle(ctx context.Context, commit Commit, cause error) error {
	cleanup, done := cleanupContext(ctx)
	defer done()
	if errors.Is(cause, ErrStoreUnavailable) {
		defer r.keeper.awaitStore()()
	}
	for {
		settled, err := r.store.Settle(cleanup, commit.Execution)
		switch {
		case err == nil && settled.Batches >= commit.Batches:
			return nil
		case err == nil && settled.Superseded:
			return because(StaleFence, cause)
		case err == nil:
			return r.classify(ctx, cause)
		case errors.Is(err, context.Canceled) || !sleep(cleanup, settlePause):
			return because(FenceBackendFailure, fmt.Errorf("%w: %w", ErrOutcomeUnknown, errors.Join(cause, err, leaseLoss(ctx))))
		}
	}
}
