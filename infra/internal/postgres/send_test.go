package postgres_test

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

const addSQL = `UPDATE totals SET total = total * 10 + $2 WHERE namespace = $1`

func inEachMode(t *testing.T, test func(*testing.T, *et.World)) {
	for _, mode := range queryModes {
		t.Run(mode.String(), func(t *testing.T) { test(t, inMode(et.New(t), mode)) })
	}
}

// BEGIN travels with the first statement. However that one fails, the next must not run on its own.
func TestNothingRunsOutsideTheTransactionAfterAFailedFirstStatement(t *testing.T) {
	inEachMode(t, func(t *testing.T, w *et.World) {
		stale := w.Claim("monday", 41)
		w.Claim("tuesday", 42)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		for name, first := range map[string]func(*postgres.Tx) error{
			"syntax":      statements(t, `SELEC 1`),
			"at run time": statements(t, `SELECT 1 / (random() * 0)::int`),
			"argument":    func(tx *postgres.Tx) error { return tx.QueryRow(t.Context(), `SELECT $1::int`, make(chan int)).Scan() },
			"named": func(tx *postgres.Tx) error {
				return tx.QueryRow(t.Context(), `SELECT @n`, pgx.StrictNamedArgs{}).Scan()
			},
			"cancelled": func(tx *postgres.Tx) error { return tx.QueryRow(ended, `SELECT 1`).Scan() },
			"scan":      func(tx *postgres.Tx) error { return tx.QueryRow(t.Context(), `SELECT 'x'`).Scan(new(int)) },
		} {
			err := w.Commit(stale, func(tx *postgres.Tx) error {
				if first(tx) == nil {
					t.Errorf("%s: the first statement did not fail", name)
				}
				_ = w.SetTotal(10)(tx)
				return nil
			})
			if err == nil || errors.Is(err, engine.ErrStoreUnavailable) || w.Total() != 0 {
				t.Fatalf("%s: total %d, error %v", name, w.Total(), err)
			}
		}
	})
}

func TestIgnoredFailureOfTheFirstStatementStopsTheCommit(t *testing.T) {
	inEachMode(t, func(t *testing.T, w *et.World) {
		et.WantText(t, w.Commit(w.Claim("monday", 41), func(tx *postgres.Tx) error {
			et.WantCode(t, statements(t, `SELEC 1`)(tx), "42601")
			return nil
		}), "ignored its error")
	})
}

func TestRowsOfTheFirstStatementFreeTheConnectionAsInPgx(t *testing.T) {
	inEachMode(t, func(t *testing.T, w *et.World) {
		for i, finish := range []func(pgx.Rows){
			pgx.Rows.Close,
			func(rows pgx.Rows) { _ = rows.Next() && rows.Next() && rows.Next() },
			func(rows pgx.Rows) { _ = rows.Next() && rows.Scan(new(bool)) != nil },
		} {
			et.Must(t, w.Commit(w.Claim(string(rune('a'+i)), engine.Token(1+i)), func(tx *postgres.Tx) error {
				rows, _ := tx.Query(t.Context(), `SELECT generate_series(2, 3)`)
				finish(rows)
				return w.SetTotal(1 + i)(tx)
			}))
			et.Want(t, "total", w.Total(), 1+i)
		}
	})
}

func TestStatementsKeptBackRunLastAndInOrder(t *testing.T) {
	inEachMode(t, func(t *testing.T, w *et.World) {
		name := w.Store.Namespace
		et.Must(t, w.Commit(w.Claim("monday", 41), func(tx *postgres.Tx) error {
			return errors.Join(tx.ExecAtCommit(addSQL, name, 2), w.SetTotal(1)(tx), tx.ExecAtCommit(addSQL, name, 3))
		}))
		et.Must(t, w.Commit(w.Claim("tuesday", 42), func(tx *postgres.Tx) error {
			return errors.Join(tx.ExecAtCommit(addSQL, name, 4), tx.ExecAtCommit(addSQL, pgx.QueryExecModeExec, name, 5))
		}))
		et.Want(t, "total", w.Total(), 12345)
	})
}

func TestStatementsKeptBackAreFencedLikeAnyOther(t *testing.T) {
	inEachMode(t, func(t *testing.T, w *et.World) {
		stale, current := w.Claim("monday", 41), w.Claim("tuesday", 42)
		commit := func(e engine.Execution, sql string, args ...any) error {
			err := w.Commit(e, func(tx *postgres.Tx) error {
				_, _ = tx.ExecAtCommit(addSQL, w.Store.Namespace, 1), tx.ExecAtCommit(sql, args...)
				return nil
			})
			et.Want(t, "taken for an outage", errors.Is(err, engine.ErrStoreUnavailable), false)
			return err
		}
		et.WantError(t, commit(stale, `SELECT 1`), engine.StaleFence)
		et.WantError(t, commit(stale, `COMMIT`), postgres.ErrTransactionControl)
		et.WantCode(t, commit(stale, `SELECT 1; COMMIT`), "42601")
		et.WantCode(t, commit(current, `SELECT 1/0`), "22012")
		et.WantCode(t, commit(current, `SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`), "25001")
		et.WantText(t, commit(current, `SELECT $1::int`, make(chan int)), "encode")
		et.WantText(t, w.Commit(current, func(tx *postgres.Tx) error {
			for range 10_001 {
				_ = tx.ExecAtCommit(`SELECT 1`)
			}
			return nil
		}), "commit in batches")
		et.Want(t, "total", w.Total(), 0)
	})
}
