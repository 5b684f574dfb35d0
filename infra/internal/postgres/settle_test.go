package postgres_test

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
)

func TestSettleWaitsForACommitThatHasPassedTheFence(t *testing.T) {
	w := et.New(t)
	commit := et.Final(w.Claim("monday", 41))
	finish := w.StallCommit(commit, et.Nothing)

	var got engine.Settlement
	settled := w.Blocked(func() (err error) {
		got, err = w.Store.Settle(t.Context(), commit.Execution)
		return err
	})
	et.Must(t, finish())
	et.Must(t, settled())
	et.Want(t, "settlement", got, engine.Settlement{Batches: 1})
}

func TestSettleKeepsTheTokenAndSparesASuccessor(t *testing.T) {
	w := et.New(t)
	a := et.Final(w.Claim("monday", 41)).Execution
	got, err := w.Store.Settle(t.Context(), a)
	et.Must(t, err)
	et.Want(t, "settlement", got, engine.Settlement{})
	_, err = w.TryClaim(et.Execution("monday", 41))
	et.WantError(t, err, engine.StaleFence)

	b := w.Claim("monday", 42)
	got, err = w.Store.Settle(t.Context(), a)
	et.Must(t, err)
	et.Want(t, "settlement", got, engine.Settlement{Superseded: true})
	et.Must(t, w.Commit(b, et.Nothing))
}

func TestSettleAndRecordDoNotWaitForASuccessorsCommit(t *testing.T) {
	w := et.New(t)
	a := et.Final(w.Claim("monday", 41)).Execution
	finish := w.StallCommit(et.Final(w.Claim("monday", 42)), et.Nothing)
	impatient := w.WithPool(func(c *pgxpool.Config) { c.ConnConfig.RuntimeParams["lock_timeout"] = "1s" })

	got, err := impatient.Store.Settle(t.Context(), a)
	et.Must(t, errors.Join(err, impatient.Store.Record(t.Context(), failed(a)), finish()))
	et.Want(t, "settlement", got, engine.Settlement{Superseded: true})
}

func failed(e engine.Execution) engine.Execution {
	e.State, e.Reason, e.Detail = engine.Failed, engine.FenceBackendFailure, "not text: \x00\xff"
	return e
}

func TestNoCommitLandsAfterARecordedFailure(t *testing.T) {
	w := et.New(t)
	e := w.Claim("monday", 41)
	et.Must(t, w.Store.Record(t.Context(), failed(e)))
	et.WantError(t, w.Store.Commit(t.Context(), batch(e, "1"), e.CommitChecks(), et.Nothing), engine.StaleFence)
	et.WantError(t, w.Commit(e, et.Nothing), engine.StaleFence)
	et.Want(t, "history", history(w), "41 FAILED 0")
}

func TestRecordWaitsForACommitThatHasPassedTheFence(t *testing.T) {
	w := et.New(t)
	e := w.Claim("monday", 41)
	finish := w.StallCommit(et.Final(e), et.Nothing)
	recorded := w.Blocked(func() error { return w.Store.Record(t.Context(), failed(e)) })
	et.Must(t, finish())
	et.Must(t, recorded())
	et.Want(t, "history", history(w), "41 COMMITTED 1")

	w.Claim("tuesday", 42)
	et.Must(t, w.Store.Record(t.Context(), failed(e)))
	et.Want(t, "after a later record", history(w), "41 COMMITTED 1,42 RUNNING 0")
}

func TestSettleCountsBatchesWhereverTheExecutionIsKept(t *testing.T) {
	w := et.New(t)
	first := batch(w.Claim("monday", 41), "1")
	et.Must(t, w.Store.Commit(t.Context(), first, first.CommitChecks(), et.Nothing))
	settle := func(e engine.Execution) engine.Settlement {
		const versions = `SELECT array_agg(xmin::text)::text FROM (
  SELECT xmin FROM jobsafety.resources WHERE namespace = $1 UNION ALL
  SELECT xmin FROM jobsafety.ticks WHERE namespace = $1 UNION ALL
  SELECT xmin FROM jobsafety.other_executions WHERE namespace = $1) x`
		before := et.Value[string](w, versions)
		settled, err := w.Store.Settle(t.Context(), e)
		et.Must(t, err)
		et.Want(t, "it wrote, and so waited for any standby", et.Value[string](w, versions) != before, true)
		return settled
	}
	et.Want(t, "in its claim", settle(first.Execution), engine.Settlement{Batches: 1})

	successor := et.Final(w.Claim("monday", 42))
	et.Want(t, "taken over", settle(first.Execution), engine.Settlement{Batches: 1, Superseded: true})
	et.Want(t, "a successor without any", settle(successor.Execution), engine.Settlement{})

	last := et.Final(w.Claim("monday", 43))
	et.Must(t, w.Store.Commit(t.Context(), last, last.CommitChecks(), et.Nothing))
	w.Claim("tuesday", 44)
	et.Want(t, "committed", settle(last.Execution), engine.Settlement{Batches: 1, Superseded: true})
}
