package postgres_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/internal/postgres/jobtx"
	"github.com/jobsafety/jobsafety/infra/servertest"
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
			func(rows pgx.Rows) {
				for rows.Next() {
					et.Must(t, rows.Scan(new(int)))
				}
			},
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
		et.WantError(t, commit(stale, `COMMIT`), jobtx.ErrTransactionControl)
		et.WantCode(t, commit(stale, `SELECT 1; COMMIT`), "42601")
		et.WantText(t, commit(current, `SELECT 1/0`), "statement 2 of ExecAtCommit: ERROR: division by zero")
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

func TestStatementsKeptBackKeepTheirArguments(t *testing.T) {
	w := et.New(t)
	type document struct{ Digits []int }
	et.Must(t, w.Commit(w.Claim("monday", 41), func(tx *postgres.Tx) error {
		digit, text, nested := 0, []byte{0}, document{[]int{0}}
		named := pgx.NamedArgs{"namespace": w.Store.Namespace, "pointer": &digit, "bytes": text, "json": &nested}
		for digit = 1; digit <= 2; digit++ {
			named["value"], text[0], nested.Digits[0] = digit, byte(digit), digit
			et.Must(t, tx.ExecAtCommit(`UPDATE totals SET total = total * 10000 + @value::int * 1000 + @pointer::int * 100
				+ get_byte(@bytes, 0) * 10 + (@json::json #>> '{Digits,0}')::int WHERE namespace = @namespace`, named))
		}
		return nil
	}))
	et.Want(t, "total", w.Total(), 1111_2222)

	circle := map[string]any{}
	circle["a"], circle["b"] = circle, circle
	et.WantText(t, w.Commit(w.Claim("tuesday", 42), func(tx *postgres.Tx) error { return tx.ExecAtCommit(`SELECT $1`, circle) }), "contains itself")
}

func TestEmptyStatementsDoNothing(t *testing.T) {
	inEachMode(t, func(t *testing.T, w *et.World) {
		et.Must(t, w.Commit(w.Claim("monday", 41), func(tx *postgres.Tx) error {
			return errors.Join(statements(t, "")(tx), tx.ExecAtCommit(""), w.SetTotal(1)(tx))
		}))
		et.Want(t, "total", w.Total(), 1)
	})
}

func TestPreparingTheFirstStatementDoesNotWaitForeverForALock(t *testing.T) {
	w := et.On(t, servertest.Private(t))
	e := w.Claim("monday", 41)
	_, err := w.Begin().Exec(t.Context(), `LOCK totals`)
	et.Must(t, err)
	w.Store.TransactionLimit = 300 * time.Millisecond
	for _, write := range []et.Write{w.SetTotal(1), func(tx *postgres.Tx) error { return tx.ExecAtCommit(addSQL, "", 1) }} {
		et.WantText(t, w.Commit(e, write), "outlasted CommitTimeout")
	}
}
