package postgres_test

import (
	"crypto/rand"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
)

// history lists each execution's token, state and batches.
func history(w *et.World) string {
	return et.Value[string](w, `SELECT string_agg(concat_ws(' ', token, state, batches), ',' ORDER BY id)
  FROM jobsafety.executions WHERE namespace = $1`)
}

func TestAnExecutionStaysTheSameAsItMovesToHistory(t *testing.T) {
	w := et.New(t)
	identity := func(e engine.Execution) string {
		return et.Value[string](w, `SELECT string_agg((id, job, tenant, trigger_key, conflict_key, token, started_at)::text, ' and ')
  FROM jobsafety.executions WHERE namespace = $1 AND owner = $2`, e.Owner)
	}
	a := w.Claim("monday", 41)
	wasA := identity(a)
	et.Want(t, "claimed", history(w), "41 RUNNING 0")
	et.Must(t, w.Store.Commit(t.Context(), batch(a, "1"), a.CommitChecks(), et.Nothing))
	et.Want(t, "after a batch", history(w), "41 RUNNING 1")

	b := w.Claim("tuesday", 42)
	wasB := identity(b)
	et.Want(t, "taken over", history(w), "41 RUNNING 1,42 RUNNING 0")
	et.Must(t, w.Commit(b, et.Nothing))
	et.Must(t, w.Store.Record(t.Context(), failed(a)))
	et.Want(t, "both ended", history(w), "41 FAILED 1,42 COMMITTED 1")
	et.Want(t, "the first", identity(a), wasA)
	et.Want(t, "the second", identity(b), wasB)
}

func TestARefusedClaimLeavesTheHolderRunning(t *testing.T) {
	w := et.New(t)
	et.Must(t, w.Commit(w.Claim("monday", 41), et.Nothing))
	holder := w.Claim("tuesday", 42)
	_, err := w.TryClaim(et.Execution("monday", 43))
	et.WantError(t, err, engine.AlreadyDone)
	et.Must(t, w.Commit(holder, et.Nothing))
	et.Want(t, "history", history(w), "41 COMMITTED 1,42 COMMITTED 1")
}

func TestAClaimThatLandsAfterItsWorkerGaveUpIsNoSecondExecution(t *testing.T) {
	w := et.New(t)
	e := et.Execution("monday", 41)
	et.Must(t, w.Store.Record(t.Context(), failed(e)))
	_, err := w.TryClaim(e)
	et.Must(t, err)
	et.Want(t, "history", history(w), "41 FAILED 0")
	et.Must(t, w.Store.Prune(t.Context(), 0))
	et.Want(t, "after pruning", history(w), "41 FAILED 0")
	w.Claim("monday", 42)
	et.Want(t, "after a takeover", history(w), "41 FAILED 0,42 RUNNING 0")
}

func TestAClaimRevokedByHandIsKeptAndBlocksNobody(t *testing.T) {
	w := et.New(t)
	w.Claim("monday", 41)
	w.Exec(`UPDATE jobsafety.resources SET claimed_owner = NULL WHERE namespace = $1`)
	et.Must(t, w.Commit(w.Claim("monday", 42), et.Nothing))
	et.Want(t, "history", history(w), "41 RUNNING 0,42 COMMITTED 1")
}

func TestCommitIsRefusedIfACrashUndidTheResourcesFirstClaim(t *testing.T) {
	w := et.New(t)
	e := w.Claim("monday", 41)
	w.Exec(`DELETE FROM jobsafety.resources WHERE namespace = $1`)
	et.WantError(t, w.Commit(e, w.SetTotal(10)), engine.StaleFence)
	et.Want(t, "total", w.Total(), 0)
}

func TestARoleNeedsRightsOnTheTablesAlone(t *testing.T) {
	w := et.New(t)
	role := pgx.Identifier{rand.Text()}
	exec(t, w.Pool, `CREATE ROLE `+role.Sanitize()+` IN ROLE pg_read_all_data`)
	exec(t, w.Pool, `GRANT INSERT, UPDATE ON ALL TABLES IN SCHEMA jobsafety TO `+role.Sanitize())
	w = w.WithPool(func(c *pgxpool.Config) { c.ConnConfig.RuntimeParams["role"] = role[0] })

	overtaken := w.Claim("monday", 41)
	et.Must(t, w.Commit(w.Claim("monday", 42), et.Nothing))
	et.Must(t, w.Store.Record(t.Context(), failed(overtaken)))
	et.Want(t, "history", history(w), "41 FAILED 0,42 COMMITTED 1")
}
