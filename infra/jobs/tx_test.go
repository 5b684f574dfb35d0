package jobs_test

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/faultnet"
	"github.com/jobsafety/jobsafety/infra/internal/postgres/jobtx"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

func (w world) commit(write func(context.Context, jobs.Tx) error) error {
	_, err := w.trigger("k", func(ctx context.Context, run *jobs.Run) error {
		return run.Commit(ctx, func(tx jobs.Tx) error { return write(ctx, tx) })
	})
	return err
}

func readsTypes(ctx context.Context, t *testing.T, tx jobs.Tx) error {
	var row struct {
		ID   int
		At   time.Time
		Note sql.NullString
		Raw  []byte
	}
	at := time.Date(2026, 7, 1, 2, 3, 4, 0, time.UTC)
	err := tx.SQLX().GetContext(ctx, &row, `SELECT $1::int AS id, $2::timestamptz AS at, $3::text AS note, $4::bytea AS raw`,
		7, at, sql.NullString{}, []byte{0, 255})
	et.Want(t, "row", fmt.Sprintf("%d %t %t %v %v", row.ID, row.At.Equal(at), row.Note.Valid, row.Raw, err), "7 true false [0 255] <nil>")
	return err
}

func TestSQLXJoinsTheFencedTransaction(t *testing.T) {
	w := newWorld(t)
	write := func(ctx context.Context, tx jobs.Tx) error {
		result, err := tx.SQLX().NamedExecContext(ctx, `INSERT INTO commits (entry) VALUES (:entry)`, []map[string]any{{"entry": "a"}, {"entry": "b"}})
		et.Must(t, err)
		inserted, _ := result.RowsAffected()
		et.Want(t, "rows", inserted, 2)
		et.Must(t, w.note(ctx, "c")(tx))

		statement, err := tx.SQL().PrepareContext(ctx, `SELECT count(*) FROM commits WHERE entry <> $1`)
		et.Must(t, err)
		defer statement.Close()
		var count int
		et.Must(t, statement.QueryRowContext(ctx, "a").Scan(&count))
		et.Want(t, "rows seen through both", count, 2)
		et.WantError(t, tx.SQLX().GetContext(ctx, &count, `SELECT 1 WHERE false`), sql.ErrNoRows)
		w.want(w.commits(), "")

		_, err = tx.SQL().QueryContext(ctx, `SELECT generate_series(1, 10000)`) //nolint:rowserrcheck,sqlclosecheck // left open on purpose
		return err
	}
	et.WantError(t, w.commit(func(ctx context.Context, tx jobs.Tx) error {
		et.Must(t, w.Operator.AdvanceEpoch(ctx))
		return write(ctx, tx)
	}), jobs.StaleNamespace)
	et.Must(t, w.commit(write))
	w.want(w.commits(), "a,b,c")
}

func TestSQLGivesTheValuesOfTheUsualDriver(t *testing.T) {
	w := newWorld(t)
	db := stdlib.OpenDBFromPool(w.Pool)
	defer db.Close()
	et.Must(t, w.commit(func(ctx context.Context, tx jobs.Tx) error {
		for _, value := range []string{
			`true`, `1::int2`, `2::int4`, `3::int8`, `4::oid`, `1.5::float4`, `0.1::float8`, `12.30::numeric`, `'é'::text`, `''::text`, `NULL::int`,
			`'\x00ff'::bytea`, `'{"a": 1}'::jsonb`, `'[1]'::json`, `'2026-07-01'::date`, `'2026-07-01 01:02:03.4'::timestamp`,
			`'2026-07-01 01:02Z'::timestamptz`, `'infinity'::timestamptz`, `'1 day'::interval`, `'{1,2}'::int[]`, `md5('')::uuid`,
		} {
			var got, want any
			et.Must(t, db.QueryRowContext(ctx, `SELECT `+value).Scan(&want))
			et.Must(t, tx.SQL().QueryRowContext(ctx, `SELECT `+value).Scan(&got))
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %#v, want %#v", value, got, want)
			}
		}
		return nil
	}))
}

func TestSQLCannotEndTheTransaction(t *testing.T) {
	w := newWorld(t)
	statement := func(text string) func(*sql.Tx) error {
		return func(tx *sql.Tx) error {
			_, err := tx.ExecContext(t.Context(), text)
			return err
		}
	}
	for name, end := range map[string]func(*sql.Tx) error{
		"Commit": (*sql.Tx).Commit, "Rollback": (*sql.Tx).Rollback,
		"COMMIT": statement(`COMMIT`), "a second statement": statement(`SELECT 1; COMMIT`),
	} {
		err := w.commit(func(ctx context.Context, tx jobs.Tx) error {
			et.Must(t, w.note(ctx, name)(tx))
			et.Want(t, name+" failed", end(tx.SQL()) != nil, true)
			return nil
		})
		et.WantError(t, err, jobs.DomainFailure)
	}
	w.want(w.commits(), "")
}

func TestTxIsUselessAfterItsFunction(t *testing.T) {
	w := newWorld(t)
	var kept jobs.Tx
	et.Must(t, w.commit(func(_ context.Context, tx jobs.Tx) error {
		kept = tx
		return nil
	}))
	et.WantError(t, w.note(t.Context(), "late")(kept), jobtx.ErrTxClosed)
	_, err := kept.SQL().ExecContext(t.Context(), `SELECT 1`)
	et.WantError(t, err, sql.ErrTxDone)
}

func TestCommitThatOutlastsItsLimitIsTheJobsFailure(t *testing.T) {
	w := newWorld(t)
	config := only(jobs.Job{Work: func(ctx context.Context, run *jobs.Run) error {
		return run.Commit(ctx, func(tx jobs.Tx) error {
			var pid string
			if err := tx.QueryRow(ctx, `SELECT pg_backend_pid()::text`).Scan(&pid); err != nil {
				return err
			}
			w.await(`SELECT count(*) FROM pg_stat_activity WHERE pid = `+pid, "0")
			return nil
		})
	}})
	config.CommitTimeout = 2 * time.Second
	_, err := w.client(config).Trigger(t.Context(), "job", "k")
	et.WantError(t, err, jobs.DomainFailure)
	et.WantText(t, err, "CommitTimeout")
}

func TestOutageBeforeBeginIsNotTheJobsFailure(t *testing.T) {
	network := faultnet.New(t)
	w := newWorld(t).withPool(func(c *pgxpool.Config) { c.ConnConfig.DialFunc = network.Dial })
	config := only(jobs.Job{Work: func(ctx context.Context, run *jobs.Run) error {
		return run.Commit(ctx, func(tx jobs.Tx) error {
			defer network.Heal()
			network.BlackHole()
			return w.note(ctx, "lost")(tx)
		})
	}})
	config.CommitTimeout = time.Second
	_, err := w.client(config).Trigger(t.Context(), "job", "k")
	et.WantError(t, err, jobs.FenceBackendFailure)
}
