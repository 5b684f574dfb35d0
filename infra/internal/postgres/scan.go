package postgres

import (
	"encoding/json"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// collect reads all of a statement's rows into a slice.
func collect[T any](into *[]T, scan pgx.RowToFunc[T]) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectRows(rows, scan)
		return err
	}
}

// nullTime is a time whose zero value is NULL.
type nullTime time.Time

// ScanTimestamptz implements [pgtype.TimestamptzScanner].
func (t *nullTime) ScanTimestamptz(v pgtype.Timestamptz) error {
	*t = nullTime(v.Time)
	return nil
}

// orNull is a parameter that is NULL for the zero time.
func orNull(t time.Time) pgtype.Timestamptz { return pgtype.Timestamptz{Time: t, Valid: !t.IsZero()} }

// jsonText is a parameter made of plain values, which cannot fail to be encoded.
func jsonText[T any](rows []T) string {
	text, _ := json.Marshal(rows) //nolint:errchkjson // as above
	return string(text)
}

// foundRow notes whether a statement changed a row.
func foundRow(found *bool) func(pgconn.CommandTag) error {
	return func(tag pgconn.CommandTag) error {
		*found = tag.RowsAffected() == 1
		return nil
	}
}
