package postgres_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/internal/postgres/session"
)

func TestCommitRefusesAStaleToken(t *testing.T) {
	w := et.New(t)
	a := w.Claim("monday", 41) // A freezes here
	b := w.Claim("tuesday", 42)
	et.Must(t, w.Commit(b, w.SetTotal(42)))

	err := w.Commit(a, w.SetTotal(41)) // A wakes up

	et.WantError(t, err, engine.StaleFence)
	et.Want(t, "total", w.Total(), 42)
}

func TestCommitIsAllOrNothing(t *testing.T) {
	w := et.New(t)
	e := w.Claim("monday", 41)
	commit := func(effect engine.Effect) error {
		return w.Commit(e, func(tx *postgres.Tx) error {
			return errors.Join(w.SetTotal(10)(tx), tx.Enqueue(effect))
		})
	}

	// PostgreSQL cannot store a NUL, so the last write of the transaction fails.
	unstorable := et.Effect("invoice")
	unstorable.TraceParent = "\x00"
	et.Want(t, "PostgreSQL refused it", strings.HasPrefix(session.Code(commit(unstorable)), "22"), true)
	et.Want(t, "after the failure", w.Stored(), et.Stored{})

	et.Must(t, commit(et.Effect("invoice")))
	et.Want(t, "after the commit", w.Stored(), et.Stored{Total: 10, Fence: 41, Checkpoints: 1, Committed: 1, Effects: 1})
}

func TestCommitShowsNothingBeforeItLands(t *testing.T) {
	w := et.New(t)
	finish := w.StallCommit(et.Final(w.Claim("monday", 41)), w.SetTotal(10))
	et.Want(t, "before COMMIT", w.Stored(), et.Stored{})
	et.Must(t, finish())
	et.Want(t, "after COMMIT", w.Stored(), et.Stored{Total: 10, Fence: 41, Checkpoints: 1, Committed: 1})
}

func TestFenceAloneRefusesAnOlderTokenAndARepeatedBatch(t *testing.T) {
	w := et.New(t)
	a, b := w.Claim("monday", 41), w.Claim("tuesday", 42)
	fence := []engine.Check{engine.CheckFence}
	et.Must(t, w.Store.Commit(t.Context(), batch(b, "1"), fence, et.Nothing))
	et.WantError(t, w.Store.Commit(t.Context(), batch(b, "1"), fence, et.Nothing), engine.StaleFence)
	et.WantError(t, w.Store.Commit(t.Context(), et.Final(a), fence, et.Nothing), engine.StaleFence)
}

// A crash can undo a claim, and Redis can then issue its token again.
func TestCommitRefusesAnotherOwnerOfTheSameToken(t *testing.T) {
	w := et.New(t)
	a := w.Claim("monday", 41)
	w.Exec(`DELETE FROM jobsafety.resources WHERE namespace = $1`)
	b := w.Claim("tuesday", 41)

	et.WantError(t, w.Commit(a, w.SetTotal(10)), engine.StaleFence)
	et.Must(t, w.Commit(b, w.SetTotal(20)))
}

// The job's resource changed in a deployment, so no fence stands between the two.
func TestKeyCommitsOnceEvenWhenBothHaveClaimed(t *testing.T) {
	w := et.New(t)
	a, b := w.Claim("monday", 41), et.Execution("monday", 42)
	b.Resource = "renamed"
	b, err := w.TryClaim(b)
	et.Must(t, err)

	finishA := w.StallCommit(et.Final(a), et.Nothing)
	finishB := w.Blocked(func() error { return w.Commit(b, w.SetTotal(20)) })
	winner, loser, total := finishA(), finishB(), 0
	if loser == nil { // both wait for the same obstacle, so either may be first
		winner, loser, total = loser, winner, 20
	}
	et.Must(t, winner)
	et.WantError(t, loser, engine.AlreadyDone)
	et.Want(t, "total", w.Total(), total)
}

func TestFrozenWorkerLosesItsRowLocks(t *testing.T) {
	freezes := map[string]func(tx *postgres.Tx, thawed <-chan struct{}){
		"idle": func(_ *postgres.Tx, thawed <-chan struct{}) { <-thawed },
		"in a statement": func(tx *postgres.Tx, thawed <-chan struct{}) {
			_, _ = tx.Exec(t.Context(), `SELECT pg_sleep(11)`)
			<-thawed
		},
	}
	if et.Value[bool](et.New(t), `SELECT $1 <> '' AND current_setting('server_version_num')::int < 170000`) {
		delete(freezes, "in a statement") // older servers have no timeout that reaches it
	}
	for name, freeze := range freezes {
		t.Run(name, func(t *testing.T) {
			w := et.New(t)
			e, hasty := w.Claim("monday", 41), *w.Store
			hasty.TransactionLimit = 500 * time.Millisecond

			err := hasty.Commit(t.Context(), et.Final(e), e.CommitChecks(), func(tx *postgres.Tx) error {
				et.Must(t, w.SetTotal(10)(tx))
				thawed := make(chan struct{})
				go func() {
					defer close(thawed)
					ctx, done := context.WithTimeout(t.Context(), 10*time.Second)
					defer done()
					_, err := w.Pool.Exec(ctx, `UPDATE totals SET total = 20 WHERE namespace = $1`, w.Store.Namespace)
					et.WantError(t, err, nil)
				}()
				freeze(tx, thawed)
				return nil
			})
			et.Want(t, "the frozen commit failed", err != nil, true)
			et.Want(t, "stored", w.Stored(), et.Stored{Total: 20})
		})
	}
}

func TestCommitWaitsForTheDiskWhateverTheSetting(t *testing.T) {
	w := et.New(t).WithPool(func(c *pgxpool.Config) { c.ConnConfig.RuntimeParams["synchronous_commit"] = "off" })
	// A cursor WITH HOLD is read during COMMIT, and so sees the setting that COMMIT uses.
	et.Must(t, w.Commit(w.Claim("monday", 41), statements(t,
		`CREATE FUNCTION pg_temp.probe() RETURNS int LANGUAGE plpgsql AS
		 $$ BEGIN ASSERT current_setting('synchronous_commit') = 'on'; RETURN 1; END $$`,
		`DECLARE probe CURSOR WITH HOLD FOR SELECT pg_temp.probe()`)))
}

// A pooler in transaction mode hands the connection to someone else next.
func TestNothingStaysOnTheConnection(t *testing.T) {
	w := et.New(t).WithPool(func(c *pgxpool.Config) { c.MaxConns = 1 })
	session := func() (state string) {
		et.Must(t, w.Store.Pool.QueryRow(t.Context(), `SELECT concat_ws(' ', pg_backend_pid(),
  (SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'),
  (SELECT string_agg(name, ' ') FROM pg_settings WHERE setting <> reset_val AND source = 'session'))`).Scan(&state))
		return state
	}
	before := session()
	a, b := w.Claim("monday", 41), w.Claim("tuesday", 42)
	et.WantError(t, w.Commit(a, et.Nothing), engine.StaleFence)
	et.Must(t, w.Commit(b, et.Nothing))
	et.Want(t, "backend, locks and settings", session(), before)
}

func TestCheckpointIsBounded(t *testing.T) {
	w := et.New(t)
	e := w.Claim("monday", 41)
	et.WantText(t, w.Store.Commit(t.Context(), batch(e, strings.Repeat("x", 1<<20+1)), e.CommitChecks(), et.Nothing), "may have 1048576")
	et.Must(t, w.Store.Commit(t.Context(), batch(e, strings.Repeat("x", 1<<20)), e.CommitChecks(), et.Nothing))
}

// batch is e's next commit, which leaves its key open.
func batch(e engine.Execution, checkpoint string) engine.Commit {
	e.Batches++
	return engine.Commit{Execution: e, Checkpoint: []byte(checkpoint)}
}

func statements(t *testing.T, sqls ...string) et.Write {
	return func(tx *postgres.Tx) error {
		for _, sql := range sqls {
			if _, err := tx.Exec(t.Context(), sql); err != nil {
				return err
			}
		}
		return nil
	}
}
