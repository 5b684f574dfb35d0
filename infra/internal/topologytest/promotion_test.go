package topologytest

import (
	"context"
	"slices"
	"testing"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest/topology"
)

// PostgreSQL shows a commit to other sessions once its wait for the standby has been cut short.
func TestACommitThatTheSynchronousStandbyLacksIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	pair := topology.StartPair(t)
	s := newService(t, pair.URL(), plainRedis(t))
	pair.MakeSynchronous()
	job := jobs.Job{Name: "close", Resource: "ledger"}
	job.Work = func(ctx context.Context, run *jobs.Run) error {
		if run.Key == "trigger:warm" {
			return nil
		}
		return run.Commit(ctx, func(tx jobs.Tx) error {
			_, err := tx.Exec(ctx, `INSERT INTO commits (job, key) VALUES ('close', $1)`, run.Key)
			return err
		})
	}
	r := s.newReplica(forever, job)
	r.commit(job, "warm")
	pair.CutReplication()

	var first error
	stop := background(t, func(ctx context.Context) { _, first = r.Trigger(ctx, job.Name, "cut") })
	s.await(`SELECT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep')`)
	stop() // as a timeout or a shutdown does
	_, again := r.Trigger(t.Context(), job.Name, "cut")
	s.failOver(pair)

	et.Want(t, "the commit survived", slices.Contains(s.commits(), entry{job.Name, "trigger:cut"}), false)
	et.WantError(t, first, jobs.ErrOutcomeUnknown)
	et.WantError(t, again, jobs.ErrOutcomeUnknown)
}

func TestABatchDoesNotCommitOnTopOfOneThatAFailoverLost(t *testing.T) {
	t.Parallel()
	pair := topology.StartPair(t)
	s := newService(t, pair.URL(), plainRedis(t))
	var r *replica
	job := jobs.Job{Name: "backfill", Resource: "ledger", Work: func(ctx context.Context, run *jobs.Run) error {
		batch := func(name string) error {
			return run.CommitBatch(ctx, []byte(name), func(tx jobs.Tx) error {
				_, err := tx.Exec(ctx, `INSERT INTO commits (job, key) VALUES ('backfill', $1)`, name)
				return err
			})
		}
		et.Must(t, batch("1"))
		pair.CutReplication()
		et.Must(t, batch("2"))
		s.failOver(pair)
		r.pool.Reset()
		return batch("3")
	}}
	r = s.newReplica(forever, job)
	result, _ := r.Trigger(t.Context(), job.Name, "k")
	et.Want(t, "reason", result.Reason, jobs.StaleNamespace)
	et.Want(t, "batches", len(s.commits()), 1)
}
