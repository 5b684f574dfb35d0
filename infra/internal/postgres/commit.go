package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/domain/engine"
)

const (
	// commitTries bounds the attempts at a commit that PostgreSQL picks as a deadlock's victim.
	commitTries   = 3
	maxCheckpoint = 1 << 20
)

// Commit implements [engine.Store].
func (s *Store) Commit(ctx context.Context, commit engine.Commit, checks []engine.Check, write func(*Tx) error) error {
	if len(commit.Checkpoint) > maxCheckpoint {
		return fmt.Errorf("the checkpoint has %d bytes; it may have %d", len(commit.Checkpoint), maxCheckpoint)
	}
	for try := 1; ; try++ {
		err := s.withConn(ctx, func(conn *pgx.Conn) error { return s.commit(ctx, conn, commit, checks, write) })
		if raised, ok := errors.AsType[*pgconn.PgError](err); !ok || raised.Code != codeDeadlock || try == commitTries {
			return err
		}
	}
}

// commit is the fenced transaction. Everything after the job's own statements
// travels as one batch, so a worker that freezes holds none of our locks.
func (s *Store) commit(ctx context.Context, conn *pgx.Conn, commit engine.Commit, checks []engine.Check, write func(*Tx) error) error {
	tx := s.newTx(conn) // BEGIN travels with the first statement
	if err := tx.run(ctx, write); err != nil {
		return err
	}

	b := tx.rest(commitArgs(commit))
	b.add(holdAuthoritySQL) // a statement of its own: the recheck needs a snapshot from after the wait
	b.require(checks, authority...)
	b.addChecked(fenceSQL, checks, engine.CheckFence, engine.CheckClaimant)
	b.addChecked(tickSQL(commit), checks, engine.CheckOnce)
	b.enqueue(commit.Owner, tx.effects)
	b.add(durableSQL) // last, whatever the job has set
	b.add(`COMMIT`)
	return refusal(tx.sendBatch(ctx, b).Close())
}

func commitArgs(commit engine.Commit) pgx.NamedArgs {
	args := executionArgs(commit.Execution)
	args["checkpoint"], args["open"], args["resumed"] = commit.Checkpoint, !commit.Final, commit.Resumed
	args["id"], args["started_at"], args["batches_before"] = commit.ID, commit.StartedAt, commit.EarlierBatches+commit.Batches-1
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
       owner, checkpoint_version, execution_id, conflict_key, token, execution_batches, started_at, replica)
VALUES (@namespace, @job, @key, @tenant, @tick, 'COMMITTED', clock_timestamp(), ` + keepUntilSQL + `,
       @owner, @version, @id, @resource, @token, @batch, @started_at, @replica)
ON CONFLICT (namespace, job, key, tenant) DO UPDATE
   SET outcome = 'COMMITTED', finished_at = excluded.finished_at, keep_until = excluded.keep_until, error = NULL, checkpoint = NULL,
       owner = @owner, execution_id = @id, conflict_key = @resource, token = @token, execution_batches = @batch,
       started_at = @started_at, replica = @replica
 WHERE {raise}
   AND ` + stillOpenSQL + `
RETURNING jobsafety.require('STALE_FENCE', batches = @batches_before)`
)
