package jobtx

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// send runs a statement inside the transaction, and never outside it. The first one shares its round trip with BEGIN.
func (tx *Tx) send(ctx context.Context, sql string, args []any) (pgx.Rows, error) {
	tx.changedSettings = tx.changedSettings || changesSettings(sql)
	if !tx.begun && tx.batchable(sql, args) {
		// A statement that cannot be prepared stops the batch before BEGIN. Sent
		// again below, it fails inside the transaction, as the job expects.
		if rows, err := tx.beginWith(ctx, sql, args); tx.begun || tx.conn.IsClosed() || tx.conn.Overdue() {
			return rows, err
		}
	}
	if err := tx.open(ctx); err != nil {
		return failedRows{err: err}, err
	}
	if mode, named, values := splitOptions(tx.conn.Mode(), args); mode == pgx.QueryExecModeSimpleProtocol {
		if args = []any{pgx.QueryExecModeExec}; named != nil {
			args = append(args, named)
		}
		args = append(args, values...)
	}
	return tx.conn.Query(ctx, sql, args...)
}

// open begins the transaction, unless it has begun.
func (tx *Tx) open(ctx context.Context) error {
	if tx.begun {
		return nil
	}
	b := &pgx.Batch{}
	tx.begin(b)
	if err := tx.conn.SendBatch(ctx, b).Close(); err != nil {
		return tx.Refuse(err)
	}
	tx.begun = true
	return nil
}

func (tx *Tx) beginWith(ctx context.Context, sql string, args []any) (pgx.Rows, error) {
	b := &pgx.Batch{}
	tx.begin(b)
	begin, settings := b.QueuedQueries[0], b.QueuedQueries[1]
	begin.Exec(func(pgconn.CommandTag) error {
		tx.begun = true
		return nil
	})
	b.Queue(sql, args...)

	results := tx.conn.SendBatch(ctx, b)
	for _, opening := range []*pgx.QueuedQuery{begin, settings} {
		if err := opening.Fn(results); err != nil {
			_ = results.Close()
			if tx.begun || tx.conn.IsClosed() {
				_ = tx.Refuse(err)
			}
			return failedRows{err: err}, err
		}
	}
	rows, err := results.Query()
	last := &lastRows{Rows: rows, batch: results}
	return last, last.closeOn(err)
}

// batchable is false for what pgx does not take in a batch, and under the simple
// protocol, where a batch is one string in which the job could hide a COMMIT.
func (tx *Tx) batchable(sql string, args []any) bool {
	return sql != "" && tx.conn.Mode() != pgx.QueryExecModeSimpleProtocol && !slices.ContainsFunc(args, func(arg any) bool {
		switch arg.(type) {
		case pgx.QueryExecMode, pgx.QueryResultFormats, pgx.QueryResultFormatsByOID:
			return true
		}
		return false
	})
}

// splitOptions takes pgx's options off the front of a statement's arguments.
func splitOptions(mode pgx.QueryExecMode, args []any) (_ pgx.QueryExecMode, named pgx.QueryRewriter, values []any) {
	for i, arg := range args {
		switch option := arg.(type) {
		case pgx.QueryExecMode:
			mode = option
		case pgx.QueryRewriter:
			named = option
		case pgx.QueryResultFormats, pgx.QueryResultFormatsByOID:
		default:
			return mode, named, args[i:]
		}
	}
	return mode, named, nil
}
