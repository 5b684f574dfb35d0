package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// commitTries bounds the attempts at a commit that PostgreSQL picks as a deadlock's victim.
const commitTries = 3

// Commit implements [engine.Store].
func (s *Store) Commit(ctx context.Context, commit engine.Commit, checks []engine.Check, write func(*Tx) error) error {
	for try := 1; ; try++ {
		err := s.commit(ctx, commit, checks, write)
		if raised, ok := errors.AsType[*pgconn.PgError](err); !ok || raised.Code != codeDeadlock || try == commitTries {
			return err
		}
	}
}

// commit is the fenced transaction. Everything after the job's own statements
// travels as one batch, so a worker that freezes holds none of our locks.
func (s *Store) commit(ctx context.Context, commit engine.Commit, checks []engine.Check, write func(*Tx) error) error {
	conn, err := s.Pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer release(ctx, conn)

	if _, err := conn.Exec(ctx, s.beginCommitSQL(conn.Conn().PgConn())); err != nil {
		return err
	}
	tx := &Tx{conn: conn.Conn()}
	if err := tx.run(write); err != nil {
		return err
	}

	b := s.newBatch(commitArgs(commit))
	b.add(holdAuthoritySQL) // a statement of its own: the recheck needs a snapshot from after the wait
	b.require(checks, authority...)
	b.writeIf(fenceSQL, checks, engine.CheckFence, engine.CheckClaimant)
	b.writeIf(checkpointSQL, checks, engine.CheckOnce)
	b.add(committedSQL)
	b.enqueue(commit.Owner, tx.effects)
	b.add(durableSQL)
	b.add(`COMMIT`)
	return refusal(conn.SendBatch(ctx, &b.Batch).Close())
}

// beginCommitSQL has PostgreSQL end the transaction of a worker that freezes inside it.
// Before version 17 it can only do so while the transaction is idle.
func (s *Store) beginCommitSQL(conn *pgconn.PgConn) string {
	version := conn.ParameterStatus("server_version")
	major, _ := strconv.Atoi(version[:len(version)-len(strings.TrimLeft(version, "0123456789"))])
	setting := "transaction_timeout"
	if major < 17 {
		setting = "idle_in_transaction_session_timeout"
	}
	return fmt.Sprintf("%s;\nSET LOCAL %s = %d", beginSQL, setting, s.TransactionLimit.Milliseconds())
}

func commitArgs(commit engine.Commit) pgx.NamedArgs {
	args := executionArgs(commit.Execution)
	args["position"], args["final"], args["state"] = commit.Checkpoint, commit.Final, string(engine.Running)
	if commit.Final {
		args["state"] = string(engine.Committed)
	}
	return args
}

const (
	// The trigger lock_authority takes the same key exclusively.
	holdAuthoritySQL = `SELECT pg_advisory_xact_lock_shared(hashtextextended('jobsafety.' || @namespace, 0))`

	fenceSQL = `
  UPDATE jobsafety.resources r SET fence = @token, fence_batch = @batch
   WHERE namespace = @namespace AND conflict_key = @resource`

	checkpointSQL = `
  INSERT INTO jobsafety.checkpoints AS c (namespace, job, tenant, trigger_key, owner, schema_version, position, done)
  VALUES (@namespace, @job, @tenant, @key, @owner, @version, @position, @final)
  ON CONFLICT (namespace, job, tenant, trigger_key) DO UPDATE
     SET owner = @owner, schema_version = @version, position = @position, done = @final
   WHERE c.trigger_key = @key`

	committedSQL = `UPDATE jobsafety.executions
   SET state = @state, batches = @batch, finished_at = CASE WHEN @final THEN clock_timestamp() END
 WHERE namespace = @namespace AND owner = @owner`

	// A stricter setting, such as remote_apply, stays as it is.
	durableSQL = `SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`
)
