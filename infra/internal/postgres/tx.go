package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Limits on what one commit may keep back or enqueue.
const (
	maxDeferred   = 10_000
	maxEffects    = 10_000
	maxEffectKey  = 512
	maxEffectBody = 1 << 20
)

var (
	// ErrTransactionControl refuses SQL that would end or replace the fenced transaction.
	ErrTransactionControl = errors.New("a job may not begin, commit or roll back the fenced transaction; return an error to roll it back")
	// ErrTxClosed means that a Tx was kept beyond the function that received it.
	ErrTxClosed = errors.New("the fenced transaction has ended")
)

// Tx is a job's part of the fenced transaction. It has no way to commit, and is not for concurrent use.
type Tx struct {
	store         *Store
	conn          *pgx.Conn
	begun, closed bool
	begunAt       time.Time // when BEGIN was sent, if the job's first statement sent it

	rows     pgx.Rows // the latest result, closed for a job that forgets to
	deferred []deferred
	effects  []engine.Effect
	refused  error // sticks, so that a job that ignores it still does not commit
	bridge   *bridge
}

// newTx joins conn's transaction. If there is none, one begins with the first statement.
func (s *Store) newTx(conn *pgx.Conn) *Tx {
	return &Tx{store: s, conn: conn, begun: conn.PgConn().TxStatus() != 'I'}
}

// run lends tx to write, and reports whether the transaction is fit to go on.
func (tx *Tx) run(ctx context.Context, write func(*Tx) error) error {
	err := func() error {
		defer tx.close()
		return write(tx)
	}()
	switch status := tx.conn.PgConn().TxStatus(); {
	case unencodable(tx.refused): // what the job met after that was only the closed connection
		return tx.refused
	case err != nil:
		return err
	case tx.refused != nil:
		return tx.refused
	case status == 'E':
		return errors.New("a statement failed inside the fenced transaction, and the job ignored its error")
	case status == 'I' && tx.begun:
		return ErrTransactionControl
	}
	return tx.sendUnbatchable(ctx)
}

// Outlasted reports whether err, which ended the transaction, came of its staying open for too long.
func (tx *Tx) Outlasted(err error) bool {
	if raised, ok := errors.AsType[*pgconn.PgError](err); ok && raised.Code == codeTransactionTimeout {
		return true
	}
	// PostgreSQL's last words are easily lost with the connection.
	return tx.begun && time.Since(tx.begunAt) >= tx.store.TransactionLimit
}

// Refuse keeps the transaction from committing, and returns err.
func (tx *Tx) Refuse(err error) error {
	tx.refused = cmp.Or(tx.refused, err) // the first is the cause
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
	if err := tx.admit(sql, args); err != nil {
		return failedRows{err: err}, err
	}
	rows, err := tx.send(ctx, sql, args)
	if err == nil {
		tx.rows = rows
	}
	return sealedRows{rows}, err
}

// admit checks a statement of the job's.
func (tx *Tx) admit(sql string, args []any) error {
	switch {
	case tx.closed:
		return ErrTxClosed
	case controlsTransaction(sql) || slices.ContainsFunc(args, rewritesFreely):
		return tx.Refuse(ErrTransactionControl)
	}
	return nil
}

// Exec runs one statement and discards its rows.
func (tx *Tx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	rows, err := tx.Query(ctx, sql, args...)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	rows.Close()
	return rows.CommandTag(), rows.Err()
}

// QueryRow runs one statement for its first row.
func (tx *Tx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	rows, _ := tx.Query(ctx, sql, args...) // the rows carry the error to Scan
	return firstRow{rows}
}

// ExecAtCommit keeps a statement back, to travel with COMMIT.
// Rolling back to a savepoint does not take it out again.
func (tx *Tx) ExecAtCommit(sql string, args ...any) error {
	if err := tx.admit(sql, args); err != nil {
		return err
	}
	if len(tx.deferred) == maxDeferred {
		return tx.Refuse(fmt.Errorf("one commit may keep %d statements back; commit in batches", maxDeferred))
	}
	args, err := snapshot(args)
	if err != nil {
		return tx.Refuse(err)
	}
	tx.deferred = append(tx.deferred, deferred{sql, args})
	return nil
}

// Enqueue adds an effect to the outbox, if the transaction commits and its key is new.
// Rolling back to a savepoint does not take it out again.
func (tx *Tx) Enqueue(effect engine.Effect) error {
	switch {
	case tx.closed:
		return ErrTxClosed
	case effect.Provider == "" || effect.Key == "":
		tx.refused = errors.New("an effect needs a provider and a key")
	case max(len(effect.Provider), len(effect.Key), len(effect.OrderingKey)) > maxEffectKey:
		tx.refused = fmt.Errorf("an effect's provider and keys may have %d bytes each", maxEffectKey)
	case len(effect.Body) == 0 || len(effect.Body) > maxEffectBody:
		tx.refused = fmt.Errorf("effect %q has a body of %d bytes; it needs 1 to %d", effect.Key, len(effect.Body), maxEffectBody)
	case len(tx.effects) == maxEffects:
		tx.refused = fmt.Errorf("one commit may enqueue %d effects; commit in batches", maxEffects)
	default:
		effect.Body = append([]byte(nil), effect.Body...)
		tx.effects = append(tx.effects, effect)
		return nil
	}
	return tx.refused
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
