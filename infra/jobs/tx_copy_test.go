package jobs_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"math/big"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/jobs/testdata/sqlc"
)

func TestCopyFromStoresWhatPgxWouldAndIsFenced(t *testing.T) {
	inEveryMode(t, func(t *testing.T, w world) {
		w.exec(`CREATE TABLE ` + w.schema() + `.ours ("a text" text, raw bytea, at timestamptz, doc jsonb, list int[], amount numeric, share float8);
CREATE TABLE ` + w.schema() + `.pgxs (LIKE ` + w.schema() + `.ours)`)
		columns := []string{"a text", "raw", "at", "doc", "list", "amount", "share"}
		rows := [][]any{
			{"tab\t, line\r\n\\.\n, é and \\N", []byte{0, '\\', 255}, time.Date(2026, 7, 1, 2, 3, 4, 5000, time.Local), map[string]string{"a": "\"\n"}, []int{1, 2}, "1.50", 0.1},
			{"", []byte{}, nil, []byte(`[]`), []int{}, 7, 1e300},
			{nil, []byte(nil), (*time.Time)(nil), nil, nil, nil, nil},
		}
		for range 11 { // past one message of the protocol
			rows = append(rows, rows...)
		}
		_, err := w.pool.CopyFrom(t.Context(), pgx.Identifier{"pgxs"}, columns, pgx.CopyFromRows(rows))
		et.Must(t, err)

		copyRows := func(ctx context.Context, tx jobs.Tx) error {
			count, err := tx.CopyFrom(ctx, pgx.Identifier{w.schema(), "ours"}, columns, pgx.CopyFromRows(rows))
			et.Want(t, "rows copied", int(count), len(rows))
			return err
		}
		et.WantError(t, w.commit(func(ctx context.Context, tx jobs.Tx) error {
			return errors.Join(w.Operator.AdvanceEpoch(ctx), copyRows(ctx, tx))
		}), jobs.StaleNamespace)
		w.want(`SELECT count(*) FROM `+w.schema()+`.ours`, "0")
		et.Must(t, w.commit(copyRows))
		w.want(`SELECT count(*) FROM (TABLE `+w.schema()+`.pgxs EXCEPT ALL TABLE `+w.schema()+`.ours) missing`, "0")
	})
}

type panickyValue struct{}

func (panickyValue) Value() (driver.Value, error) { panic("no value") }

func TestACopyThatFailsIsTheJobsFailureEvenIfIgnored(t *testing.T) {
	w := newWorld(t)
	for says, source := range map[string]pgx.CopyFromSource{
		"broken":         pgx.CopyFromFunc(func() ([]any, error) { return nil, errBroken }),
		"no row":         pgx.CopyFromFunc(func() ([]any, error) { panic("no row") }),
		"no value":       pgx.CopyFromRows([][]any{{1}, {panickyValue{}}}),
		"2 values for 1": pgx.CopyFromRows([][]any{{1, 2}}),
		"invalid input":  pgx.CopyFromRows([][]any{{"one"}}),
	} {
		err := w.commit(func(ctx context.Context, tx jobs.Tx) error {
			_, _ = tx.CopyFrom(ctx, pgx.Identifier{"commits"}, []string{"id"}, source)
			return nil
		})
		et.WantError(t, err, jobs.DomainFailure)
		et.WantText(t, err, says)
	}
	w.want(`SELECT count(*) FROM `+w.schema()+`.commits`, "0")
}

func TestCodeGeneratedBySqlcRunsInTheFencedTransaction(t *testing.T) {
	w := newWorld(t)
	schema, err := os.ReadFile("testdata/sqlc/schema.sql")
	et.Must(t, err)
	_, err = w.pool.Exec(t.Context(), string(schema))
	et.Must(t, err)

	invoice := func(ctx context.Context, tx jobs.Tx) error {
		queries := sqlc.New(tx)
		created, err := queries.CreateInvoice(ctx, "acme")
		et.Must(t, err)
		_, err = queries.AddLines(ctx, []sqlc.AddLinesParams{
			{Invoice: created.ID, Amount: pgtype.Numeric{Int: big.NewInt(1250), Exp: -2, Valid: true}},
			{Invoice: created.ID, Amount: pgtype.Numeric{Int: big.NewInt(3), Valid: true}, Day: pgtype.Date{Time: time.Unix(0, 0).UTC(), Valid: true}},
		})
		et.Must(t, err)
		lines, err := queries.ListLines(ctx, created.ID)
		et.Want(t, "lines", len(lines), 2)
		paid, failed := queries.MarkPaid(ctx, "acme")
		et.Want(t, "invoices paid", paid, 1)
		return errors.Join(err, failed)
	}
	et.WantError(t, w.commit(func(ctx context.Context, tx jobs.Tx) error {
		return errors.Join(invoice(ctx, tx), w.Operator.AdvanceEpoch(ctx))
	}), jobs.StaleNamespace)
	et.Must(t, w.commit(invoice))
	w.want(`SELECT concat_ws(' ', amount, day) FROM `+w.schema()+`.lines ORDER BY amount`, "3 1970-01-01,12.50")
}
