package postgres

import (
	"cmp"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// sealedRows keeps the connection, and with it COMMIT, from a job.
type sealedRows struct{ pgx.Rows }

func (sealedRows) Conn() *pgx.Conn { return nil }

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
