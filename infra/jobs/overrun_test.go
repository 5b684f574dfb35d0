package jobs_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

func TestAHungJobCostsAnAttemptAndOnlyOneSlot(t *testing.T) {
	w, release := newWorld(t), make(chan struct{})
	var hung atomic.Int32
	config := jobs.Config{MaxJobs: 2, LeaseTTL: time.Second, Jobs: []jobs.Job{
		{Name: "hung", Resource: "a", Cron: "@every 1s", Timeout: time.Second, Retry: jobs.Retry{MaxAttempts: 1},
			Work: func(context.Context, *jobs.Run) error { hung.Add(1); <-release; return nil }},
		{Name: "healthy", Resource: "b", Cron: "@every 1s", Work: w.noteTick},
	}}
	defer w.start(config)()
	defer close(release)

	w.await(`SELECT outcome FROM jobsafety.ticks WHERE namespace = $1 AND job = 'hung' ORDER BY tick LIMIT 1`, "GAVE_UP")
	w.exec(`DELETE FROM ` + w.schema() + `.commits`)
	w.await(`SELECT (count(*) >= 4)::text FROM `+w.schema()+`.commits`, "true") // long after its leases have lapsed
	et.Want(t, "executions of the hung job", hung.Load(), 1)
}

type committingRewriter struct{}

func (committingRewriter) RewriteQuery(context.Context, *pgx.Conn, string, []any) (string, []any, error) {
	return "COMMIT AND CHAIN", nil, nil
}

func TestAQueryRewriterCannotCommit(t *testing.T) {
	w := newWorld(t)
	_, err := w.trigger("k", func(ctx context.Context, run *jobs.Run) error {
		return run.Commit(ctx, func(tx jobs.Tx) error {
			et.Must(t, w.note(ctx, "early")(tx))
			_, err := tx.Exec(ctx, "SELECT 1", committingRewriter{})
			return err
		})
	})
	et.WantText(t, err, "may not begin, commit")
	w.want(w.commits(), "")
}
