package enginetest_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestCommitWhoseReplyWasLostIsReportedAsCommitted(t *testing.T) {
	w, network := et.New(t).FaultyPostgres()
	network.LoseReply(et.CommitMarker)
	e, err := w.Execute("monday", w.Add(10))
	et.Must(t, err)
	et.Want(t, "state", e.State, engine.Committed)
	et.Want(t, "total", w.Total(), 10)
}

func TestBatchWhoseReplyWasLostLetsTheJobGoOn(t *testing.T) {
	w, network := et.New(t).FaultyPostgres()
	network.LoseReply(et.CommitMarker)
	_, err := w.Execute("monday", func(ctx context.Context, run *et.Run) error {
		et.Must(t, run.CommitBatch(ctx, []byte("half"), w.SetTotal(10)))
		return w.Add(10)(ctx, run)
	})
	et.Must(t, err)
	et.Want(t, "total", w.Total(), 20)
}

func TestCommitReportedAsFailedCannotLandLater(t *testing.T) {
	w, network := et.New(t).FaultyPostgres()
	delayed := network.HoldRequest(et.CommitMarker)
	e, _ := w.Execute("monday", w.Add(10))

	reply := delayed.Deliver()
	et.Want(t, "the late COMMIT was refused", strings.Contains(reply, string(engine.StaleFence)), true)
	et.Want(t, "recorded", w.Recorded(e), "FAILED FENCE_BACKEND_FAILURE")
	et.Want(t, "stored", w.Stored(), et.Stored{})
}

func TestFailedStatementOfASupersededJobIsAStaleFence(t *testing.T) {
	w := et.New(t)
	e, err := w.Execute("monday", func(ctx context.Context, run *et.Run) error {
		w.Claim("tuesday", 100)
		return run.Commit(ctx, func(tx *postgres.Tx) error {
			_, err := tx.Exec(ctx, `INSERT INTO totals VALUES ($1, 0)`, w.Store.Namespace)
			return err
		})
	})
	et.WantCode(t, err, "23505")
	et.Want(t, "recorded", w.Recorded(e), "REJECTED STALE_FENCE")
}

func TestOutcomeStaysUnknownWhilePostgreSQLIsAway(t *testing.T) {
	t.Parallel()
	servers := servertest.Private(t)
	w := et.On(t, servers)
	e, err := w.Execute("monday", func(ctx context.Context, run *et.Run) error {
		return run.Commit(ctx, func(tx *postgres.Tx) error { return errors.Join(w.SetTotal(10)(tx), servers.Postgres.Stop()) })
	})
	et.WantError(t, err, engine.ErrOutcomeUnknown)
	et.Want(t, "reason", e.Reason, engine.FenceBackendFailure)

	et.Must(t, servers.Postgres.Start(t.Context()))
	_, err = w.Execute("monday", w.Add(10))
	et.Must(t, err)
	et.Want(t, "total", w.Total(), 10)
}

func TestNothingRunsWhileRedisIsAway(t *testing.T) {
	t.Parallel()
	w := et.New(t).WithRedis(func(o *redis.Options) {
		o.Addr, o.MaxRetries, o.DialerRetries = filepath.Join(t.TempDir(), "gone"), -1, 1
	})
	e, _ := w.Execute("monday", mustNotRun(t))
	et.Want(t, "recorded", w.Recorded(e), "FAILED FENCE_BACKEND_FAILURE")
}
