package postgres_test

import (
	"testing"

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

func TestCommitOutranksARecordedFailure(t *testing.T) {
	w := et.New(t)
	e := w.Claim("monday", 41)
	failed := e
	failed.State, failed.Reason, failed.Detail = engine.Failed, engine.FenceBackendFailure, "not text: \x00\xff"

	et.Must(t, w.Store.Record(t.Context(), failed))
	et.Must(t, w.Store.Commit(t.Context(), batch(e, "1"), e.CommitChecks(), et.Nothing))
	et.Want(t, "after a late batch", w.Recorded(e), "FAILED FENCE_BACKEND_FAILURE")
	e.Batches++
	et.Must(t, w.Commit(e, et.Nothing))
	et.Want(t, "after a late commit", w.Recorded(e), "COMMITTED")
	et.Must(t, w.Store.Record(t.Context(), failed))
	et.Want(t, "after a late record", w.Recorded(e), "COMMITTED")
}
