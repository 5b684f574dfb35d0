package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Limits on what one commit may enqueue.
const (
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
	conn    *pgx.Conn
	mode    pgx.QueryExecMode
	rows    pgx.Rows // the latest result, closed for a job that forgets to
	effects []engine.Effect
	refused error // sticks, so that a job that ignores it still does not commit
	bridge  *bridge
}

// run lends tx to write, and reports whether the transaction is fit to go on.
func (tx *Tx) run(write func(*Tx) error) error {
	conn := tx.conn.PgConn()
	err := func() error {
		defer tx.close()
		return write(tx)
	}()
	switch {
	case err != nil:
		return err
	case tx.refused != nil:
		return tx.refused
	case conn.TxStatus() == 'E':
		return errors.New("a statement failed inside the fenced transaction, and the job ignored its error")
	case conn.TxStatus() == 'I':
		return ErrTransactionControl
	}
	return nil
}

// Refuse keeps the transaction from committing, and returns err.
func (tx *Tx) Refuse(err error) error {
	tx.refused = err
	return err
}

func (tx *Tx) close() {
	if tx.bridge != nil {
		tx.bridge.close()
	}
	if tx.rows != nil {
		tx.rows.Close()
	}
	tx.conn = nil
}

// Query runs one statement. It always uses the extended protocol, where
// PostgreSQL itself refuses a second statement after a semicolon.
func (tx *Tx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if tx.conn == nil {
		return failedRows{err: ErrTxClosed}, ErrTxClosed
	}
	if controlsTransaction(sql) || slices.ContainsFunc(args, rewritesFreely) {
		tx.refused = ErrTransactionControl
		return failedRows{err: tx.refused}, tx.refused
	}
	rows, err := tx.conn.Query(ctx, sql, extendedProtocol(tx.mode, args)...)
	if err == nil {
		tx.rows = rows
	}
	return sealedRows{rows}, err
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

// Enqueue adds an effect to the outbox, if the transaction commits and its key is new.
// Rolling back to a savepoint does not take it out again.
func (tx *Tx) Enqueue(effect engine.Effect) error {
	switch {
	case tx.conn == nil:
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

// extendedProtocol overrides the simple protocol, whether the pool or the call asks for it.
func extendedProtocol(mode pgx.QueryExecMode, args []any) []any {
	options := 0
scan:
	for ; options < len(args); options++ {
		switch option := args[options].(type) {
		case pgx.QueryExecMode:
			mode = option
		case pgx.QueryRewriter, pgx.QueryResultFormats, pgx.QueryResultFormatsByOID:
		default:
			break scan
		}
	}
	if mode != pgx.QueryExecModeSimpleProtocol {
		return args
	}
	return slices.Concat(args[:options], []any{pgx.QueryExecModeExec}, args[options:]) // the last mode wins
}
