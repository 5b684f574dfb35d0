package frozen

import (
	"context"
	"errors"
	"io"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// The journal has a row for each commit. It is written under the counter's row lock,
// so its ids are in commit order.
const counterSchema = `
	CREATE TABLE counter (value int NOT NULL, version int NOT NULL, token bigint NOT NULL);
	INSERT INTO counter VALUES (0, 0, 0);
	CREATE TABLE journal (id serial PRIMARY KEY, task int NOT NULL, read int NOT NULL, wrote int NOT NULL)`

// A task adds its own value to the counter, and should do so once.
type task int

const (
	taskA task = 10
	taskB task = 1
)

var errNoRow = errors.New("no row updated")

// A querier is a pool, a pgx transaction or a jobs.Tx.
type querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// A change is one attempt at a task: read, add in Go, write back.
type change struct {
	task           task
	token          int64
	value, version int

	// Each of these is optional, and may refuse the change.
	admit       func(querier) error // after the read
	beforeWrite func() error
	afterWrite  func(pgx.Tx) error
}

func (w *worker) read(ctx context.Context, db querier, c *change) error {
	query := `SELECT value, version FROM counter`
	if w.guards.has(rowLock) {
		query += ` FOR UPDATE`
	}
	w.reach(ctx, beforeRead)
	if err := db.QueryRow(ctx, query).Scan(&c.value, &c.version); err != nil {
		return err
	}
	if c.admit != nil {
		if err := c.admit(db); err != nil {
			return err
		}
	}
	w.reach(ctx, afterRead)
	return nil
}

func (w *worker) write(ctx context.Context, db querier, c *change) error {
	sum := c.value + int(c.task)
	tag, err := db.Exec(ctx, `
		UPDATE counter SET value = $1, version = version + 1, token = $2
		WHERE (NOT $3 OR token < $2) AND (NOT $4 OR version = $5)`,
		sum, c.token, w.guards.has(fencingToken), w.guards.has(versionCheck), c.version)
	if err != nil {
		return err
	}
	if tag.RowsAffected() == 0 {
		return errNoRow
	}
	_, err = db.Exec(ctx, `INSERT INTO journal (task, read, wrote) VALUES ($1, $2, $3)`, c.task, c.value, sum)
	return err
}

// apply makes a change in an ordinary transaction, which the read joins if it locks the row.
func (w *worker) apply(ctx context.Context, c *change) error {
	if !w.guards.has(rowLock) {
		if err := w.read(ctx, w.pool, c); err != nil {
			return err
		}
		if err := c.mayWrite(); err != nil {
			return err
		}
	}
	return pgx.BeginFunc(ctx, w.pool, func(tx pgx.Tx) error {
		if w.guards.has(rowLock) {
			if err := w.read(ctx, tx, c); err != nil {
				return err
			}
			if err := c.mayWrite(); err != nil {
				return err
			}
		}
		if err := w.write(ctx, tx, c); err != nil {
			return err
		}
		if c.afterWrite != nil {
			if err := c.afterWrite(tx); err != nil {
				return err
			}
		}
		w.reach(ctx, beforeCommit)
		return nil
	})
}

func (c *change) mayWrite() error {
	if c.beforeWrite == nil {
		return nil
	}
	return c.beforeWrite()
}

var errDone = errors.New("already done")

// unlessDone is for contenders that keep no record of tasks: it looks in the journal.
func unlessDone(ctx context.Context, t task) func(querier) error {
	return func(db querier) error {
		var done bool
		err := db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM journal WHERE task = $1)`, t).Scan(&done)
		if done {
			return errDone
		}
		return err
	}
}

// describe words an error the same way in every run.
func describe(err error) string {
	code := ""
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		code = failure.Code
	}
	switch {
	case err == nil:
		return "no error"
	case errors.Is(err, context.DeadlineExceeded):
		return "deadline exceeded"
	case code == "23505":
		return "unique violation"
	// The client may read PostgreSQL's farewell, or only find the socket closed.
	case code == "25P03", errors.Is(err, syscall.EPIPE), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, pgconn.ErrConnClosed):
		return "connection closed"
	default:
		return err.Error()
	}
}
