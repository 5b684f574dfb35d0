package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// A job's statements share round trips with ours where they can: the first one
// with BEGIN, and those that it kept back with COMMIT.

type deferred struct {
	sql  string
	args []any
}

// send runs a statement inside the transaction, and never outside it.
func (tx *Tx) send(ctx context.Context, sql string, args []any) (pgx.Rows, error) {
	if !tx.begun {
		tx.begunAt = time.Now()
	}
	if !tx.begun && tx.batchable(sql, args) {
		// A statement that cannot be prepared stops the batch before BEGIN. Sent
		// again below, it fails inside the transaction, as the job expects.
		if rows, err := tx.beginWith(ctx, sql, args); tx.begun || tx.conn.IsClosed() {
			return rows, err
		}
	}
	if !tx.begun {
		b := &batch{store: tx.store}
		b.begin(tx.conn, undecided)
		if err := tx.sendBatch(ctx, b).Close(); err != nil {
			return failedRows{err: err}, tx.Refuse(err)
		}
		tx.begun = true
	}
	return tx.conn.Query(ctx, sql, extendedProtocol(defaultMode(tx.conn), args)...)
}

func (tx *Tx) beginWith(ctx context.Context, sql string, args []any) (pgx.Rows, error) {
	b := &batch{store: tx.store}
	b.begin(tx.conn, undecided)
	opening := b.Len()
	b.Queue(sql, args...)

	results := tx.sendBatch(ctx, b)
	for range opening {
		if _, err := results.Exec(); err != nil {
			_ = results.Close()
			if tx.begun || tx.conn.IsClosed() {
				_ = tx.Refuse(err)
			}
			return failedRows{err: err}, err
		}
		tx.begun = true
	}
	rows, err := results.Query()
	last := &lastRows{Rows: rows, batch: results}
	return last, last.closeOn(err)
}

// sendBatch bounds the preparing of new statements, which can wait for a table's lock.
// In a batch that begins the transaction, that comes before PostgreSQL has its limit.
func (tx *Tx) sendBatch(ctx context.Context, b *batch) pgx.BatchResults {
	if tx.begun {
		return tx.conn.SendBatch(ctx, &b.Batch)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(tx.store.TransactionLimit, cancel).Stop()
	return cancellingResults{tx.conn.SendBatch(ctx, &b.Batch), cancel}
}

type cancellingResults struct {
	pgx.BatchResults
	cancel context.CancelFunc
}

func (r cancellingResults) Close() error {
	defer r.cancel()
	return r.BatchResults.Close()
}

// rest starts the batch that ends the transaction, with what has not been sent yet.
func (tx *Tx) rest(args pgx.NamedArgs) *batch {
	b := tx.store.newBatch(args)
	if !tx.begun {
		b.begin(tx.conn, undecided)
	}
	for i, statement := range tx.deferred {
		b.Queue(statement.sql, statement.args...).Fn = func(results pgx.BatchResults) error {
			_, err := results.Exec()
			return deferredError(i, err)
		}
	}
	return b
}

// sendUnbatchable runs the deferred statements one by one, unless all of them can go in a batch.
func (tx *Tx) sendUnbatchable(ctx context.Context) error {
	if !slices.ContainsFunc(tx.deferred, func(d deferred) bool { return !tx.batchable(d.sql, d.args) }) {
		return nil
	}
	for i, statement := range tx.deferred {
		rows, _ := tx.send(ctx, statement.sql, statement.args)
		if rows.Close(); rows.Err() != nil {
			return deferredError(i, rows.Err())
		}
	}
	tx.deferred = nil
	return nil
}

func deferredError(i int, err error) error {
	if err != nil {
		return fmt.Errorf("statement %d of ExecAtCommit: %w", i+1, err)
	}
	return nil
}

// batchable is false for what pgx does not take in a batch, and under the simple
// protocol, where a batch is one string in which the job could hide a COMMIT.
func (tx *Tx) batchable(sql string, args []any) bool {
	return sql != "" && defaultMode(tx.conn) != pgx.QueryExecModeSimpleProtocol && !slices.ContainsFunc(args, func(arg any) bool {
		switch arg.(type) {
		case pgx.QueryExecMode, pgx.QueryResultFormats, pgx.QueryResultFormatsByOID:
			return true
		}
		return false
	})
}

// defaultMode remembers its answer, because Config copies the whole configuration.
func defaultMode(conn *pgx.Conn) pgx.QueryExecMode {
	const key = "jobsafety.mode"
	mode, known := conn.PgConn().CustomData()[key].(pgx.QueryExecMode)
	if !known {
		mode = conn.Config().DefaultQueryExecMode
		conn.PgConn().CustomData()[key] = mode
	}
	return mode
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
