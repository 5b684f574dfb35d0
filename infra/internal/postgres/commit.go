package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres/jobtx"
)

const maxCheckpoint = 1 << 20

// Commit implements [engine.Store].
func (s *Store) Commit(ctx context.Context, commit engine.Commit, checks []engine.Check, write func(*Tx) error) error {
	if len(commit.Checkpoint) > maxCheckpoint {
		return fmt.Errorf("the checkpoint has %d bytes; it may have %d", len(commit.Checkpoint), maxCheckpoint)
	}
	return s.withTx(ctx, func(t *jobtx.Transaction) error { return s.commit(ctx, t, commit, checks, write) })
}

// commit is the fenced transaction. Everything after the job's own statements travels as one
// batch, unless its effects exceed 1 MiB, so a worker that freezes holds none of our locks.
func (s *Store) commit(ctx context.Context, t *jobtx.Transaction, commit engine.Commit, checks []engine.Check, write func(*Tx) error) error {
	if err := t.Lend(write); err != nil { // BEGIN travels with the first statement
		return err
	}

	b := s.newBatch(commitArgs(commit))
	b.add(holdAuthoritySQL) // a statement of its own: the recheck needs a snapshot from after the wait
	b.require(checks, authority...)
	b.addChecked(fenceSQL, checks, engine.CheckFence, engine.CheckClaimant)
	b.addChecked(tickSQL(commit), checks, engine.CheckOnce)
	b.enqueue(originOf(commit.Execution), t.Effects())
	return refusal(t.Commit(ctx, &b.Batch))
}

func commitArgs(commit engine.Commit) pgx.NamedArgs {
	args := executionArgs(commit.Execution)
	args["checkpoint"], args["open"], args["resumed"] = commit.Checkpoint, !commit.Final, commit.Resumed
	args["id"], args["started_at"], args["batches_before"] = commit.ID, commit.StartedAt, commit.EarlierBatches+commit.Batches-1
	args["unfenced"] = commit.Implicit && commit.EarlierBatches+commit.Batches == 1
	return args
}

func tickSQL(commit engine.Commit) string {
	if commit.Final {
		return committedSQL
	}
	return checkpointSQL
}

const (
	// The trigger lock_authority takes the same key exclusively.
	authorityLock    = `hashtextextended('jobsafety.' || @namespace, 0)`
	holdAuthoritySQL = `SELECT pg_advisory_xact_lock_shared(` + authorityLock + `)`

	// The row itself may be missing, if a crash undid its first claim.
	fenceSQL = `WITH written AS (
  UPDATE jobsafety.resources r SET fence = @token, fence_batch = @batch, claim_open = @open
   WHERE namespace = @namespace AND conflict_key = @resource
     AND {filter}
  RETURNING 1)
SELECT jobsafety.require('STALE_FENCE', EXISTS (TABLE written))`

	// An execution that was running when its tick was given up is too late.
	stillOpenSQL = `jobsafety.require('STALE_FENCE', t.outcome IS NULL OR t.outcome = 'COMMITTED' OR @resumed)`

	// Counting the batches on the record refuses a batch on top of one that a failover has lost,
	// and one that an execution on another resource has committed first.
	checkpointSQL = `INSERT INTO jobsafety.ticks AS t (namespace, job, key, tenant, tick, owner, batches, checkpoint, checkpoint_version)
VALUES (@namespace, @job, @key, @tenant, @tick, @owner, 1, @checkpoint, @version)
ON CONFLICT (namespace, job, key, tenant) DO UPDATE
   SET owner = @owner, batches = t.batches + 1, checkpoint = @checkpoint, checkpoint_version = @version,
       failures = CASE WHEN t.checkpoint IS DISTINCT FROM @checkpoint THEN 0 ELSE t.failures END,
       takeovers = CASE WHEN t.checkpoint IS DISTINCT FROM @checkpoint THEN 0 ELSE t.takeovers END,
       keep_until = CASE WHEN t.outcome IS NOT NULL THEN greatest(t.keep_until, ` + keepUntilSQL + `) END
 WHERE {raise}
   AND ` + stillOpenSQL + `
RETURNING jobsafety.require('STALE_FENCE', batches = @batches_before + 1)`

	// One row says both that the key is done, and which execution did it.
	committedSQL = `INSERT INTO jobsafety.ticks AS t (namespace, job, key, tenant, tick, outcome, finished_at, keep_until,
       owner, checkpoint_version, execution_id, conflict_key, token, execution_batches, started_at, replica, unfenced)
VALUES (@namespace, @job, @key, @tenant, @tick, 'COMMITTED', clock_timestamp(), ` + keepUntilSQL + `,
       @owner, @version, @id, @resource, @token, @batch, @started_at, @replica, @unfenced)
ON CONFLICT (namespace, job, key, tenant) DO UPDATE
   SET outcome = 'COMMITTED', finished_at = excluded.finished_at, keep_until = excluded.keep_until, error = NULL, checkpoint = NULL,
       owner = @owner, execution_id = @id, conflict_key = @resource, token = @token, execution_batches = @batch,
       started_at = @started_at, replica = @replica, unfenced = @unfenced
 WHERE {raise}
   AND ` + stillOpenSQL + `
RETURNING jobsafety.require('STALE_FENCE', batches = @batches_before)`
)
