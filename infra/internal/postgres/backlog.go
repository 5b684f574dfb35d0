package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// OverdueAfter is how long a tick may stay unsettled before it counts as overdue.
const OverdueAfter = time.Minute

// JobBacklog is how far a job is behind. A paused job is not behind.
type JobBacklog struct {
	Job     string
	Overdue int           // schedules, one for each tenant
	Oldest  time.Duration // the age of the oldest tick that is due and not settled
}

// Backlog reads how far the replica's jobs are behind, on all replicas together.
func (a *Agenda) Backlog(ctx context.Context) (jobs []JobBacklog, err error) {
	names := []string{}
	for _, job := range a.Jobs {
		names = append(names, job.Name)
	}
	args := a.args()
	args["jobs"], args["grace"] = names, OverdueAfter.Seconds()
	err = a.Store.transact(ctx, durable, args, func(b *batch) {
		b.add(jobBacklogSQL).Query(func(rows pgx.Rows) (err error) {
			jobs, err = pgx.CollectRows(rows, pgx.RowToStructByPos[JobBacklog])
			return err
		})
	})
	return jobs, err
}

const (
	jobBacklogSQL = `SELECT name, count(*) FILTER (WHERE next_tick < now() - make_interval(secs => @grace)), now() - least(min(next_tick), now())
  FROM unnest(@jobs::text[]) name LEFT JOIN (
    SELECT job, next_tick FROM jobsafety.schedules JOIN jobsafety.jobs USING (namespace, job)
     WHERE namespace = @namespace AND NOT paused) s ON job = name
 GROUP BY name`
)
