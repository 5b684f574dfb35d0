// Package session borrows connections from the service's pool, and opens transactions on
// them, so that the engine works whatever the database, the role or the pool sets by default.
package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
)

const (
	// answerLimit is how long PostgreSQL gets to react to a cancel request before the connection is cut.
	answerLimit = 500 * time.Millisecond
	// rollbackLimit bounds a ROLLBACK; past it the connection is closed instead.
	rollbackLimit = time.Second
)

// Conn is a borrowed connection.
type Conn struct {
	*pgx.Conn
	// Limit is how long the loan may last, counted from the wait for the pool.
	Limit time.Duration

	deadline time.Time
	starved  atomic.Bool
}

// Use lends use a connection. At the limit it cancels the statement that is running, and if
// that has no effect it cuts the connection. A broken one is [engine.ErrStoreUnavailable].
func Use(ctx context.Context, pool *pgxpool.Pool, limit time.Duration, use func(*Conn) error) error {
	return borrow(ctx, pool, limit, nil, func(conn *Conn) error {
		err := use(conn)
		if err != nil && ctx.Err() == nil && (conn.IsClosed() || conn.Overdue()) {
			return fmt.Errorf("%w: %w", engine.ErrStoreUnavailable, err)
		}
		return err
	})
}

// UseForJob is [Use] for a transaction that runs a user's code, and leaves use's error as it is.
// That code may read from the pool as well, so such transactions never take its last connection.
func UseForJob(ctx context.Context, pool *pgxpool.Pool, limit time.Duration, use func(*Conn) error) error {
	return borrow(ctx, pool, limit, stateOf(pool).jobSlots, use)
}

func borrow(ctx context.Context, pool *pgxpool.Pool, limit time.Duration, slots chan struct{}, use func(*Conn) error) (err error) {
	conn := &Conn{Limit: limit, deadline: time.Now().Add(limit)}
	pooled, freeSlot, err := acquire(ctx, pool, conn.deadline, slots)
	if err != nil {
		if ctx.Err() != nil {
			return err
		}
		return fmt.Errorf("%w: the pool gave no connection within %s: %w", engine.ErrStoreUnavailable, limit, err)
	}
	defer freeSlot()
	conn.Conn = pooled.Conn()
	conn.starved.Store(time.Until(conn.deadline) < limit/2)

	returned, watched := make(chan struct{}), make(chan struct{})
	watch := time.AfterFunc(time.Until(conn.deadline), func() {
		defer close(watched)
		if exhausted(pool) && pool.Stat().MaxConns() > 1 {
			conn.starved.Store(true)
		}
		conn.interrupt(returned, func() {
			pooled.Hijack() // use may never return, and the pool needs its place back
			freeSlot()
		})
	})
	defer func() {
		close(returned)
		interrupted := !watch.Stop()
		if interrupted {
			<-watched
		}
		conn.reset(ctx, interrupted || spoils(err)) // a cancel request may still be on its way
		pooled.Release()
	}()
	return ExplainPooler(use(conn))
}

// ExplainPooler adds the likely cause to an error about a prepared statement that is missing, or is there already.
func ExplainPooler(err error) error {
	if code := Code(err); code == "26000" || code == "42P05" {
		return fmt.Errorf("%w; behind PgBouncer in transaction mode, add default_query_exec_mode=exec to the pool's URL", err)
	}
	return err
}

func acquire(ctx context.Context, pool *pgxpool.Pool, deadline time.Time, slots chan struct{}) (conn *pgxpool.Conn, freeSlot func(), err error) {
	ctx, done := context.WithDeadline(ctx, deadline)
	defer done()
	freeSlot = func() {}
	if slots != nil {
		select {
		case slots <- struct{}{}:
			freeSlot = sync.OnceFunc(func() { <-slots })
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
	if conn, err = pool.Acquire(ctx); err != nil {
		freeSlot()
	}
	return conn, freeSlot, err
}

// interrupt ends a loan that is overdue. Asking before cutting tells a slow statement,
// which PostgreSQL ends with an error, from a network that has gone silent.
func (c *Conn) interrupt(returned <-chan struct{}, cut func()) {
	ctx, done := context.WithTimeout(context.Background(), answerLimit)
	defer done()
	_ = c.PgConn().CancelRequest(ctx)
	select {
	case <-returned:
	case <-ctx.Done():
		_ = c.PgConn().Conn().Close()
		cut()
	}
}

// reset ends a transaction that an error left open. The pool drops a connection that is closed or not idle.
func (c *Conn) reset(ctx context.Context, discard bool) {
	if !discard && c.PgConn().TxStatus() == 'I' {
		return
	}
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), rollbackLimit)
	defer done()
	if discard {
		_ = c.Close(ctx)
	} else {
		_, _ = c.Exec(ctx, `ROLLBACK`)
	}
}

// Overdue reports whether the loan has outlasted its limit.
func (c *Conn) Overdue() bool { return !time.Now().Before(c.deadline) }

// Starved reports whether the pool may be why the loan is overdue: the wait for it took
// half of the limit, or it had no connection left at the end.
func (c *Conn) Starved() bool { return c.starved.Load() }

// ReadOnly reports whether the server is a standby, or has been told to take no writes.
func (c *Conn) ReadOnly() bool {
	return c.PgConn().ParameterStatus("in_hot_standby") == "on" || c.PgConn().ParameterStatus("default_transaction_read_only") == "on"
}

// Encoding is the database's.
func (c *Conn) Encoding() string { return c.PgConn().ParameterStatus("server_encoding") }

// spoils reports whether a new connection might not fail as this one did: it may lead to
// a demoted server, or have stale prepared statements, or settings that somebody left on it.
func spoils(err error) bool {
	// Bad data, a constraint, a deadlock, a lock, a function's RAISE, and the engine's refusals.
	harmless := []string{"22", "23", "40", "55", "P0", "JS"}
	code := Code(err)
	return code != "" && !slices.Contains(harmless, code[:2])
}

// Code is the SQLSTATE with which PostgreSQL raised err, or "" if it did not.
func Code(err error) string {
	if raised, ok := errors.AsType[*pgconn.PgError](err); ok && raised != nil && len(raised.Code) == 5 {
		return raised.Code
	}
	return ""
}

// Mode is the connection's default way to send a statement. It is remembered, because Config copies the whole configuration.
func (c *Conn) Mode() pgx.QueryExecMode {
	return Remember(c, "jobsafety.mode", func() pgx.QueryExecMode { return c.Config().DefaultQueryExecMode })
}

// Remember keeps a value for as long as the connection lives.
func Remember[T any](c *Conn, key string, create func() T) T {
	value, known := c.PgConn().CustomData()[key].(T)
	if !known {
		value = create()
		c.PgConn().CustomData()[key] = value
	}
	return value
}
