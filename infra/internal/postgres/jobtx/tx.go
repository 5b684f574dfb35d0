package jobtx

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres/session"
)

var (
	// ErrTransactionControl refuses SQL that would end or replace the fenced transaction, or lift its limits.
	ErrTransactionControl = errors.New("a job may not begin, commit or roll back the fenced transaction, or RESET ALL; return an error to roll it back")
	// ErrTxClosed means that a Tx was kept beyond the function that received it.
	ErrTxClosed = errors.New("the fenced transaction has ended")
)

// Tx is a job's part of the transaction. It has no way to commit, and is not for concurrent use.
type Tx struct {
	ctx  context.Context // of the transaction, for calls that take none
	conn *session.Conn

	begun, closed   bool
	used            bool // the job has made a statement
	changedSettings bool

	rows       *rows // the latest result, closed for a job that forgets to
	deferred   []deferred
	effects    []engine.Effect
	savepoints []savepoint
	bridge     *bridge

	refused error // sticks, so that a job that ignores it still does not commit
	failure error // what aborted the transaction, as the driver reported it
	blame   error // what caused failure; see judge

	idleLimit  time.Duration // the database's, or 0
	answeredAt time.Time
	idled      bool // for longer than idleLimit, before the latest statement
}

// Refuse keeps the transaction from committing, and returns err.
func (tx *Tx) Refuse(err error) error {
	if tx.refused == nil { // the first is the cause
		tx.refused = err
	}
	return err
}

func (tx *Tx) close() {
	if tx.bridge != nil {
		tx.bridge.close()
	}
	if tx.rows != nil {
		tx.rows.Close()
	}
	tx.closed = true
}

// Query runs one statement. It always uses the extended protocol, where
// PostgreSQL itself refuses a second statement after a semicolon.
func (tx *Tx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	command, err := tx.admit(sql, args)
	if err != nil {
		return failedRows{err: err}, err
	}
	sent, err := tx.send(ctx, sql, args)
	result := &rows{Rows: sent, tx: tx, ctx: ctx}
	if tx.answeredAt = time.Now(); err != nil {
		return result, tx.observe(ctx, err)
	}
	tx.rows = result
	if command.verb != "" {
		if result.Close(); result.Err() == nil {
			tx.follow(command)
		}
	}
	return result, nil
}

// admit checks a statement of the job's, and says what it does to savepoints.
func (tx *Tx) admit(sql string, args []any) (savepointCommand, error) {
	if tx.closed {
		return savepointCommand{}, ErrTxClosed
	}
	if controlsTransaction(sql) || slices.ContainsFunc(args, rewritesFreely) {
		return savepointCommand{}, tx.Refuse(ErrTransactionControl)
	}
	if containsItself(args, 0) {
		return savepointCommand{}, tx.Refuse(errors.New("an argument is nested too deeply, or contains itself"))
	}
	command, err := parseSavepoint(sql)
	if err != nil {
		return command, tx.Refuse(err)
	}
	tx.used = true
	return command, tx.resume()
}

// Exec runs one statement and discards its rows.
func (tx *Tx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	rows, err := tx.Query(ctx, sql, args...)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	rows.Close()
	tx.answeredAt = time.Now()
	return rows.CommandTag(), rows.Err()
}

// QueryRow runs one statement for its first row.
func (tx *Tx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	rows, _ := tx.Query(ctx, sql, args...) // the rows carry the error to Scan
	return firstRow{rows}
}

// rewritesFreely reports whether an argument could replace the statement after it has been checked.
func rewritesFreely(arg any) bool {
	switch arg.(type) {
	case pgx.NamedArgs, pgx.StrictNamedArgs:
		return false
	default:
		_, rewrites := arg.(pgx.QueryRewriter)
		return rewrites
	}
}

// containsItself finds the values that would overflow the stack, which no recover
// survives, when pgx prints them in its error.
func containsItself(value any, depth int) bool {
	const maxDepth = 10_000 // that of encoding/json
	deeper := func(inner any) bool { return depth == maxDepth || containsItself(inner, depth+1) }
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, deeper)
	case pgx.NamedArgs:
		return deeper(map[string]any(value))
	case map[string]any:
		for _, inner := range value {
			if deeper(inner) {
				return true
			}
		}
	}
	return false
}
