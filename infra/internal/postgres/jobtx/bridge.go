package jobtx

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jmoiron/sqlx"
)

// SQLX is the same transaction for code written on sqlx or database/sql. Its
// Commit and Rollback reach no server: they fail, and so does the fenced commit.
func (tx *Tx) SQLX() *sqlx.Tx {
	if tx.bridge == nil {
		b := &bridge{tx: tx}
		b.db = sqlx.NewDb(sql.OpenDB(b), "pgx")
		b.joined = b.db.MustBegin() // it does no I/O, and cannot fail
		if tx.bridge = b; tx.closed {
			b.close()
		}
	}
	return tx.bridge.joined
}

// bridge is a database/sql driver whose one connection is a Tx. pgx's own
// driver cannot serve: it would hand out the connection, and with it COMMIT.
type bridge struct {
	tx      *Tx
	db      *sqlx.DB
	joined  *sqlx.Tx
	closing bool
}

// close waits for database/sql to close any rows that were left open.
func (b *bridge) close() {
	b.closing = true
	_ = b.joined.Rollback()
	_ = b.db.Close()
}

func (b *bridge) Connect(context.Context) (driver.Conn, error) { return b, nil }
func (b *bridge) Open(string) (driver.Conn, error)             { return b, nil }
func (b *bridge) Driver() driver.Driver                        { return b }
func (b *bridge) Close() error                                 { return nil }
func (b *bridge) Begin() (driver.Tx, error)                    { return b, nil }
func (b *bridge) Commit() error                                { return b.tx.Refuse(ErrTransactionControl) }

func (b *bridge) Rollback() error {
	if b.closing {
		return nil
	}
	return b.tx.Refuse(ErrTransactionControl)
}

// CheckNamedValue leaves arguments to pgx, which knows more types.
func (b *bridge) CheckNamedValue(*driver.NamedValue) error { return nil }

// Prepare keeps nothing on the server, which may be behind a pooler.
func (b *bridge) Prepare(query string) (driver.Stmt, error) { return statement{b.tx, query}, nil }

type statement struct {
	tx  *Tx
	sql string
}

func (statement) Close() error  { return nil }
func (statement) NumInput() int { return -1 }

func (statement) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (statement) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }

func (s statement) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	tag, err := s.tx.Exec(ctx, s.sql, appendValues(nil, args)...)
	return driver.RowsAffected(tag.RowsAffected()), err
}

func (s statement) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := s.tx.Query(ctx, s.sql, appendValues([]any{binaryResults}, args)...)
	if err != nil {
		return nil, err
	}
	// Some modes learn the columns, and the statement's error, only with the first row.
	more := rows.Next()
	if err := rows.Err(); err != nil {
		return nil, err
	}
	result := &bridgedRows{rows: rows, peeked: true, more: more}
	for _, field := range rows.FieldDescriptions() {
		result.columns = append(result.columns, field.Name)
	}
	return result, nil
}

func appendValues(values []any, args []driver.NamedValue) []any {
	for _, arg := range args {
		values = append(values, arg.Value)
	}
	return values
}

// binaryResults keeps times apart from DateStyle. Every other type arrives as text.
var binaryResults = pgx.QueryResultFormatsByOID{
	pgtype.DateOID: pgx.BinaryFormatCode, pgtype.TimestampOID: pgx.BinaryFormatCode,
	pgtype.TimestamptzOID: pgx.BinaryFormatCode, pgtype.ByteaOID: pgx.BinaryFormatCode,
}

type bridgedRows struct {
	rows         pgx.Rows
	columns      []string
	peeked, more bool
}

func (r *bridgedRows) Columns() []string { return r.columns }

func (r *bridgedRows) Close() error {
	r.rows.Close()
	return r.rows.Err()
}

func (r *bridgedRows) Next(values []driver.Value) (err error) {
	if !r.peeked {
		r.more = r.rows.Next()
	}
	if r.peeked = false; !r.more {
		if err := r.rows.Err(); err != nil {
			return err
		}
		return io.EOF
	}
	fields, types := r.rows.FieldDescriptions(), r.rows.TypeMap()
	for i, raw := range r.rows.RawValues() {
		if values[i], err = decode(types, fields[i].DataTypeOID, fields[i].Format, raw); err != nil {
			return err
		}
	}
	return nil
}

// decode gives each type the Go value that pgx's driver gives it.
func decode(types *pgtype.Map, oid uint32, format int16, raw []byte) (driver.Value, error) {
	if raw == nil {
		return nil, nil
	}
	switch oid {
	case pgtype.JSONOID, pgtype.JSONBOID, pgtype.XMLOID:
		return append([]byte{}, raw...), nil
	case pgtype.BoolOID, pgtype.ByteaOID, pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID,
		pgtype.Float4OID, pgtype.Float8OID, pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		known, _ := types.TypeForOID(oid)
		return known.Codec.DecodeDatabaseSQLValue(types, oid, format, raw)
	}
	return string(raw), nil
}
