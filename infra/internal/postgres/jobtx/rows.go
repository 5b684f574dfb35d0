package jobtx

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// maxReadAhead bounds the bytes of an open result that are kept in memory to free the connection.
const maxReadAhead = 64 << 20

// rows are a result as the job sees it. They keep the connection, and with it COMMIT, from the job.
type rows struct {
	pgx.Rows
	tx    *Tx
	ctx   context.Context
	onRow bool
	ended bool
}

func (*rows) Conn() *pgx.Conn { return nil }

func (r *rows) Next() bool {
	if r.ended {
		return false
	}
	_ = r.tx.resume() // notes a job that is slow between rows
	if r.onRow = r.Rows.Next(); !r.onRow {
		r.Close()
	}
	return r.onRow
}

func (r *rows) Close() {
	if !r.ended {
		r.ended = true
		if r.tx.rows == r && r.tx.conn.PgConn().IsBusy() {
			_ = r.tx.resume()
		}
		r.Rows.Close()
		_ = r.tx.observe(r.ctx, r.Err())
	}
}

// readAhead frees the connection for another statement, and leaves the job its remaining rows.
func (r *rows) readAhead() error {
	if !r.tx.conn.PgConn().IsBusy() {
		return nil
	}
	stored, size := &storedRows{Rows: r.Rows, types: r.TypeMap()}, 0
	for more := r.onRow || r.Rows.Next(); more; more = r.Rows.Next() {
		row := slices.Clone(r.RawValues())
		for i := range row {
			row[i], size = bytes.Clone(row[i]), size+len(row[i])+24
		}
		if stored.fields == nil {
			stored.fields = slices.Clone(r.FieldDescriptions())
		}
		if stored.rest = append(stored.rest, row); size > maxReadAhead {
			r.Close()
			return fmt.Errorf("more than %d bytes of a query's rows are unread; close them first", maxReadAhead)
		}
	}
	if r.Rows = stored; r.onRow {
		stored.Next()
	}
	return r.tx.observe(r.ctx, stored.Err())
}

// storedRows are the rest of a result that pgx has closed.
type storedRows struct {
	pgx.Rows
	types   *pgtype.Map
	fields  []pgconn.FieldDescription
	current [][]byte
	rest    [][][]byte
	err     error
}

func (r *storedRows) Next() bool {
	if len(r.rest) == 0 || r.err != nil {
		return false
	}
	r.current, r.rest = r.rest[0], r.rest[1:]
	return true
}

func (r *storedRows) Err() error                                   { return cmp.Or(r.err, r.Rows.Err()) }
func (r *storedRows) RawValues() [][]byte                          { return r.current }
func (r *storedRows) FieldDescriptions() []pgconn.FieldDescription { return r.fields }

func (r *storedRows) Scan(dest ...any) error {
	if len(dest) == 1 {
		if scanner, ok := dest[0].(pgx.RowScanner); ok {
			r.err = scanner.ScanRow(r)
			return r.err
		}
	}
	r.err = pgx.ScanRow(r.types, r.fields, r.current, dest...)
	return r.err
}

func (r *storedRows) Values() ([]any, error) {
	values, dest := make([]any, len(r.fields)), make([]any, len(r.fields))
	for i := range values {
		dest[i] = &values[i]
	}
	return values, r.Scan(dest...)
}

// lastRows are the last result of a batch. Wherever pgx would close rows, they
// close the batch too, so that the connection is free for the next statement.
type lastRows struct {
	pgx.Rows
	batch pgx.BatchResults // nil once closed
	err   error
}

func (r *lastRows) Close() {
	if r.batch != nil {
		r.Rows.Close()
		r.err, r.batch = r.batch.Close(), nil
	}
}

func (r *lastRows) Next() bool {
	more := r.Rows.Next()
	if !more {
		r.Close()
	}
	return more
}

func (r *lastRows) Err() error             { return cmp.Or(r.Rows.Err(), r.err) }
func (r *lastRows) Scan(dest ...any) error { return r.closeOn(r.Rows.Scan(dest...)) }

func (r *lastRows) Values() ([]any, error) {
	values, err := r.Rows.Values()
	return values, r.closeOn(err)
}

func (r *lastRows) closeOn(err error) error {
	if err != nil {
		r.Close()
	}
	return err
}

// failedRows stands for a statement that was not sent. Users of pgx commonly
// drop Query's error and wait for it in the rows, so those are never nil.
type failedRows struct{ err error }

func (r failedRows) Err() error                                 { return r.err }
func (r failedRows) Scan(...any) error                          { return r.err }
func (r failedRows) Values() ([]any, error)                     { return nil, r.err }
func (failedRows) Close()                                       {}
func (failedRows) Next() bool                                   { return false }
func (failedRows) CommandTag() pgconn.CommandTag                { return pgconn.CommandTag{} }
func (failedRows) FieldDescriptions() []pgconn.FieldDescription { return nil }
func (failedRows) RawValues() [][]byte                          { return nil }
func (failedRows) Conn() *pgx.Conn                              { return nil }
func (failedRows) TypeMap() *pgtype.Map                         { return nil }

type firstRow struct{ rows pgx.Rows }

func (r firstRow) Scan(dest ...any) error {
	_, err := pgx.CollectOneRow(r.rows, func(row pgx.CollectableRow) (struct{}, error) {
		return struct{}{}, row.Scan(dest...)
	})
	return err
}
