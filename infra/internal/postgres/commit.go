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
	b.addChecked(fenceSQL, checks, engine.CheckFence, engine.CheckClaimant, engine.CheckBatch)
	b.addChecked(checkpointSQL, checks, engine.CheckOnce)
	if commit.Final {
		b.add(committedSQL)
	}
	b.enqueue(commit.Owner, tx.effects)
	b.add(durableSQL) // last, whatever the job has set
	b.add(`COMMIT`)
	return refusal(tx.sendBatch(ctx, b).Close())
}

func commitArgs(commit engine.Commit) pgx.NamedArgs {
	args := executionArgs(commit.Execution)
	args["position"], args["final"], args["open"] = commit.Checkpoint, commit.Final, !commit.Final
	args["id"], args["started_at"] = commit.ID, commit.StartedAt
	return args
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

	checkpointSQL = `INSERT INTO jobsafety.checkpoints AS c
  (namespace, job, tenant, trigger_key, owner, schema_version, position, done)
VALUES (@namespace, @job, @tenant, @key, @owner, @version, @position, @final)
ON CONFLICT (namespace, job, tenant, trigger_key) DO UPDATE
   SET owner = @owner, schema_version = @version, position = @position, done = @final
 WHERE {raise}`

	committedSQL = `INSERT INTO jobsafety.committed_executions
  (namespace, owner, id, job, tenant, trigger_key, conflict_key, token, batches, started_at, finished_at)
VALUES (@namespace, @owner, @id, @job, @tenant, @key, @resource, @token, @batch, @started_at, clock_timestamp())`
)
