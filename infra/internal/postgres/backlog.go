package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// OverdueAfter is how long a tick may stay unsettled before it counts as overdue.
const OverdueAfter = time.Minute

// Backlog is how far a namespace's jobs are behind, on all replicas together.
type Backlog struct {
	Replicas int // that are running
	Jobs     []JobBacklog
}

// JobBacklog is how far a job is behind. A paused job is not behind.
type JobBacklog struct {
	Job      string
	Overdue  int           // schedules, one for each tenant
	Oldest   time.Duration // the age of the oldest tick that is due and not settled
	LastLost float64       // when a tick was last stored as missed or given up, in Unix seconds; 0 is never
}

// Backlog reads the jobs that have the given names.
func (s *Store) Backlog(ctx context.Context, names []string) (backlog Backlog, err error) {
	err = s.transact(ctx, asynchronous, pgx.NamedArgs{"names": names, "grace": OverdueAfter.Seconds()}, func(b *batch) {
		b.add(`SELECT count(*) FROM jobsafety.replicas WHERE namespace = @namespace AND ` + AliveSQL).QueryRow(into(&backlog.Replicas))
		b.add(walkIndexSQL)
		b.add(jobBacklogSQL).Query(collect(&backlog.Jobs, pgx.RowToStructByPos[JobBacklog]))
	})
	return backlog, err
}

const (
	dueLanesSQL = `jobsafety.tick_queue WHERE namespace = @namespace AND job = j.job AND request = '' AND NOT paused AND oldest`

	jobBacklogSQL = `SELECT name,
       (SELECT count(*) FROM ` + dueLanesSQL + ` < now() - make_interval(secs => @grace)),
       now() - coalesce((SELECT min(oldest) FROM ` + dueLanesSQL + ` < now()), now()),
       coalesce(extract(epoch FROM (SELECT max(finished_at) FROM jobsafety.ticks WHERE ` + lostSQL + ` AND job = j.job))::float8, 0)
  FROM unnest(@names::text[]) n (name)
  LEFT JOIN LATERAL (
       SELECT job, paused FROM jobsafety.jobs WHERE namespace = @namespace
          AND job = coalesce((SELECT job FROM jobsafety.job_aliases WHERE namespace = @namespace AND name = n.name), n.name) LIMIT 1) j ON true`
)
