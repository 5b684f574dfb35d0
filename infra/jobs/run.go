package jobs

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jmoiron/sqlx"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/internal/testseam"
)

// Run is one execution of a job. Changing its fields changes nothing.
type Run struct {
	// Job is the job's name.
	Job string
	// Tick is the scheduled time, in the job's time zone. For a run on demand it is
	// the time at which its key was first asked for, by PostgreSQL's clock.
	Tick time.Time
	// Key is what commits at most once: "tick:" and the tick in UTC, "trigger:" and
	// the caller's key, or "request:" and the number of an operator's request.
	Key string
	// Tenant is empty unless the job is per tenant.
	Tenant string
	// Attempt is 1, plus the times that the job has failed on this key since its last new checkpoint.
	Attempt int
	// Token is the fencing token. Each commit to a resource has one no lower than the last.
	Token int64

	client *Client
	run    *engine.Run[*postgres.Tx]
}

// Commit runs write in the fenced transaction and marks the tick done. If this
// execution has been superseded or has lost its authority, nothing is written and
// the error carries a [Reason].
//
// write is called at most once; after a deadlock all of Work runs again, at no attempt's cost.
// A commit that fails, also by a panic in write, fails the execution whatever Work returns.
// So does a second Commit, whose writes are not made: use [Run.CommitBatch] for the parts.
func (r *Run) Commit(ctx context.Context, write func(Tx) error) error {
	return r.run.Commit(ctx, r.client.lend(write))
}

// CommitBatch is Commit for part of a long job. It stores checkpoint, of up to 1 MiB,
// in the same transaction, and leaves the tick open.
func (r *Run) CommitBatch(ctx context.Context, checkpoint []byte, write func(Tx) error) error {
	return r.run.CommitBatch(ctx, checkpoint, r.client.lend(write))
}

// Checkpoint is that of the last batch committed for this tick, by any execution, or nil.
func (r *Run) Checkpoint() []byte { return r.run.Checkpoint() }

func (c *Client) lend(write func(Tx) error) func(*postgres.Tx) error {
	return func(tx *postgres.Tx) error { return write(Tx{tx, c}) }
}

// Tx is a transaction that its user cannot end: return nil to commit it, or an error
// to roll it back. It is READ COMMITTED, takes one statement per call, is not for
// concurrent use, and works only until the function that received it returns.
//
// It may use savepoints, and set a role, a search_path or timeouts; the engine's own statements
// are not affected. It fits the DBTX interface that sqlc generates for pgx/v5, without :batch queries.
type Tx struct {
	tx     *postgres.Tx
	client *Client
}

// Exec runs a statement.
func (t Tx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	return t.tx.Exec(ctx, sql, args...)
}

// Query runs a statement for its rows.
func (t Tx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return t.tx.Query(ctx, sql, args...)
}

// QueryRow runs a statement for its first row.
func (t Tx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return t.tx.QueryRow(ctx, sql, args...)
}

// CopyFrom inserts rows with COPY, as [pgx.Conn.CopyFrom] does, and returns how many.
// It sends them as text, so a column's type need not be registered with pgx.
func (t Tx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	return t.tx.CopyFrom(ctx, table, columns, rows)
}

// ExecAtCommit is Exec for a statement whose result the job does not need. It runs after
// the function has returned, in the round trip of the commit, which returns its error.
// A commit made only of such statements is the fastest, and a worker that freezes in
// its function holds no lock.
//
// The arguments are encoded at the call, and rolling back to an earlier savepoint undoes it.
// There may be 10,000. They run in order, but are prepared together, so one cannot use a
// table that another creates.
func (t Tx) ExecAtCommit(sql string, args ...any) error { return t.tx.ExecAtCommit(sql, args...) }

// SQLX is the same transaction, for code written on sqlx. Calling its Commit or
// Rollback is an error that rolls the whole transaction back.
//
// Each call returns the same value, so a service with a mapper of its own sets it once:
//
//	tx.SQLX().Mapper = db.Mapper
func (t Tx) SQLX() *sqlx.Tx { return t.tx.SQLX() }

// SQL is [Tx.SQLX] for code written on database/sql.
func (t Tx) SQL() *sql.Tx { return t.tx.SQLX().Tx }

// Effect is a call to another system, made once the transaction has committed.
type Effect struct {
	// Provider is a name in [Config.Providers].
	Provider string
	// Key is the effect's business identity, such as "invoice:2026-07:acme". If the same effect was
	// enqueued before, this one is dropped. If a different one has the key, the commit fails with [ErrKeyConflict].
	Key string
	// Body is sent as JSON, or as it is if it is a []byte. It may have up to 1 MiB.
	Body any
	// OrderingKey is optional. A provider's effects that share one go oldest first,
	// and one that is stuck holds up the rest.
	OrderingKey string
	// KeepFirst expects that a different effect may have the key already. This one is then dropped.
	KeepFirst bool
}

// Enqueue adds an effect to the outbox, up to 10,000 in a transaction. If it fails,
// the transaction does not commit. Rolling back to an earlier savepoint undoes it.
func (t Tx) Enqueue(ctx context.Context, effect Effect) error {
	encoded, err := t.client.encode(ctx, effect)
	if err = errors.Join(ctx.Err(), err); err != nil {
		return t.tx.Refuse(fmt.Errorf("enqueue %q: %w", effect.Key, err))
	}
	return t.tx.Enqueue(encoded)
}

func (c *Client) encode(ctx context.Context, effect Effect) (encoded engine.Effect, err error) {
	_, inTest := c.redis.(*testseam.NoRedis)
	if _, known := c.config.Providers[effect.Provider]; !known && !inTest {
		return encoded, fmt.Errorf("there is no provider %q in Config.Providers", effect.Provider)
	}
	encoded = engine.Effect{
		Namespace: c.config.Namespace, Provider: effect.Provider, Key: effect.Key, OrderingKey: effect.OrderingKey, KeepFirst: effect.KeepFirst,
		TraceParent: traceParent(ctx),
	}
	var raw bool
	if encoded.Body, raw = effect.Body.([]byte); !raw {
		encoded.Body, err = json.Marshal(effect.Body)
	}
	return encoded, err
}
