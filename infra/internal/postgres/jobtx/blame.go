package jobtx

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres/session"
)

// A failure that is the job's costs it an attempt, and one that is not is retried for free. It
// is judged when it happens, from what the driver said: the job may wrap, replace or drop that.

const (
	codeDeadlock           = "40P01"
	codeReadOnly           = "25006"
	codeIdleTimeout        = "25P03"
	codeTransactionTimeout = "25P04"
	codeCancelled          = "57014"
)

// resume is called whenever the job's code hands control back. Time until then is the job's.
func (tx *Tx) resume() error {
	if tx.conn.Overdue() {
		if tx.failure == nil {
			tx.failure, tx.blame = errOverdue, tx.outlasted()
		}
		return tx.failure
	}
	tx.idled = tx.begun && tx.idleLimit > 0 && time.Since(tx.answeredAt) >= tx.idleLimit
	return nil
}

var errOverdue = errors.New("the transaction ran out of time")

// observe judges the outcome of one of the job's statements, and returns err.
func (tx *Tx) observe(ctx context.Context, err error) error {
	if err != nil && tx.failure == nil && (session.Code(err) != "" || tx.conn.IsClosed() || tx.conn.Overdue()) {
		tx.failure, tx.blame = err, tx.judge(ctx, err, false)
	}
	return err
}

// judge says what caused err, in a statement of ours or of the job's. Nil means the job, with nothing to add.
func (tx *Tx) judge(ctx context.Context, err error, ours bool) error {
	code := session.Code(err)
	lost := tx.conn.IsClosed() || tx.conn.Overdue()
	switch {
	case code == codeDeadlock && ours:
		return fmt.Errorf("%w: %w", engine.ErrStoreUnavailable, engine.ErrDeadlock)
	case code == codeDeadlock:
		return engine.ErrDeadlock
	case !ours && tx.conn.Overdue() && (code == codeCancelled || code == codeTransactionTimeout):
		return tx.outlasted()
	case code == codeIdleTimeout, code == "" && lost && tx.idled: // the error is easily lost with the connection
		return engine.ErrIdled
	case ctx.Err() != nil, code == "" && unencodable(err):
		return nil //nolint:nilerr // the job ended its context, or passed the argument
	case code == codeReadOnly && tx.conn.ReadOnly():
		return engine.ErrStoreUnavailable
	case code == "" && lost, session.ServerTrouble(err) && (lost || !ours):
		if !tx.used {
			return engine.ErrStoreUnavailable
		}
		return engine.ErrInterrupted
	case ours && code != "" && !causedByJob(code):
		return engine.ErrStoreUnavailable
	}
	return nil
}

// causedByJob lists how a job can make one of our statements fail: with a value that
// cannot be stored, by making the transaction read-only, or by being refused.
func causedByJob(code string) bool {
	return strings.HasPrefix(code, "22") || strings.HasPrefix(code, "54") || code == codeReadOnly || strings.HasPrefix(code, "JS")
}

// unencodable reports whether pgx gave up on a batch for one of its arguments, and closed the
// connection itself. It has one type for that and for a connection that broke while preparing.
func unencodable(err error) bool {
	failure, ok := errors.AsType[pgx.ErrPreprocessingBatch](err)
	return ok && !session.BrokenStream(failure.Unwrap())
}

func (tx *Tx) outlasted() error {
	if tx.conn.Starved() {
		return fmt.Errorf("%w: the pool had too few connections for the commit to end within CommitTimeout, %s", engine.ErrInterrupted, tx.conn.Limit)
	}
	return fmt.Errorf("the commit outlasted CommitTimeout, %s; raise it or commit in batches", tx.conn.Limit)
}

// blamed adds to err what caused the transaction to fail.
func (tx *Tx) blamed(err error) error {
	if err == nil || tx.blame == nil {
		return err
	}
	return fmt.Errorf("%w: %w", tx.blame, err)
}

// jobsStatementError is the failure of a job's statement that travelled with ours.
type jobsStatementError struct {
	name  string
	cause error
}

func (e jobsStatementError) Error() string { return e.name + ": " + e.cause.Error() }
func (e jobsStatementError) Unwrap() error { return e.cause }

// attribute makes the failure of a queued statement the job's.
func attribute(statement *pgx.QueuedQuery, name string) {
	if statement.Fn == nil {
		statement.Exec(func(pgconn.CommandTag) error { return nil })
	}
	read := statement.Fn
	statement.Fn = func(results pgx.BatchResults) error {
		err := read(results)
		if err == nil || errors.Is(err, session.ErrUnconfirmed) {
			return err
		}
		return jobsStatementError{name, err}
	}
}

func deferredName(index int) string { return "statement " + strconv.Itoa(index+1) + " of ExecAtCommit" }

// batchFailed judges a batch that holds statements of ours, and perhaps of the job's.
func (tx *Tx) batchFailed(ctx context.Context, err error) error {
	_, jobs := errors.AsType[jobsStatementError](err)
	if early, ok := errors.AsType[pgx.ErrPreprocessingBatch](err); ok {
		if index := slices.IndexFunc(tx.deferred, func(d deferred) bool { return d.sql == early.SQL() }); index >= 0 {
			jobs, err = true, jobsStatementError{deferredName(index), early}
		}
	}
	tx.failure, tx.blame = err, tx.judge(ctx, err, !jobs)
	if jobs {
		return engine.Contain(err)
	}
	return err
}
