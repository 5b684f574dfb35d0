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

// ProviderBacklog is what a provider still owes.
type ProviderBacklog struct {
	Provider       string
	Open, InReview int
	Oldest         time.Duration
}

// Backlog reads how far the replica's jobs and providers are behind, on all replicas together.
func (a *Agenda) Backlog(ctx context.Context) (jobs []JobBacklog, providers []ProviderBacklog, err error) {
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
		b.add(providerBacklogSQL).Query(func(rows pgx.Rows) (err error) {
			providers, err = pgx.CollectRows(rows, pgx.RowToStructByPos[ProviderBacklog])
			return err
		})
	})
	return jobs, providers, err
}

const (
	jobBacklogSQL = `SELECT name, count(*) FILTER (WHERE next_tick < now() - make_interval(secs => @grace)), now() - least(min(next_tick), now())
  FROM unnest(@jobs::text[]) name LEFT JOIN (
    SELECT job, next_tick FROM jobsafety.schedules JOIN jobsafety.jobs USING (namespace, job)
     WHERE namespace = @namespace AND NOT paused) s ON job = name
 GROUP BY name`

	// The two halves each match a partial index.
	providerBacklogSQL = `SELECT name, count(state), count(*) FILTER (WHERE state = 'MANUAL_REVIEW'), now() - least(min(created_at), now())
  FROM unnest(@providers::text[]) name LEFT JOIN (
    SELECT provider, state, created_at FROM jobsafety.effects WHERE namespace = @namespace AND state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN')
    UNION ALL
    SELECT provider, state, created_at FROM jobsafety.effects WHERE namespace = @namespace AND state = 'MANUAL_REVIEW') e ON provider = name
 GROUP BY name`
)
