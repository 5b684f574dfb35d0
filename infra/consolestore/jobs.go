package consolestore

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// shownLanes is how many tenants of each job the list of jobs shows.
const shownLanes = 3

const (
	jobsSQL = `SELECT job AS name, schedule, time_zone, resource, per_tenant, max_attempts, paused,
       coalesce((SELECT max(seen_at) FROM jobsafety.release_jobs d JOIN jobsafety.replicas USING (namespace, release)
                  WHERE namespace = $1 AND d.job = jobs.job), unattended_since, since) AS seen_at,
       (extract(epoch FROM lease_ttl) * 1e9)::bigint AS lease_ttl,
       CASE WHEN per_tenant THEN (SELECT count(*) FROM jobsafety.tenants WHERE namespace = $1 AND active) ELSE 1 END AS lane_count
  FROM jobsafety.jobs WHERE namespace = $1`

	// The queries that use it have the grace of the metrics as their $2.
	overdueSQL = `NOT j.paused AND s.oldest < now() - make_interval(secs => $2)`

	lanesSQL = `SELECT j.job, lane.tenant, lane.resource, s.oldest AS next_tick, coalesce(` + overdueSQL + `, false) AS overdue,
       coalesce(started.failures, 0) AS failures, s.due_at, last.tick AS last_tick, coalesce(last.outcome, '') AS last_outcome,
       coalesce(started.error, last.error, '') AS last_error, q.queued_at AS requested_at,
       (SELECT true FROM jobsafety.resources r WHERE r.namespace = $1 AND r.conflict_key = lane.resource) IS TRUE AS claimed
  FROM jobsafety.jobs j
 CROSS JOIN LATERAL (
       SELECT '' AS tenant, j.resource WHERE NOT j.per_tenant
        UNION ALL
       SELECT tenant, j.resource || ':' || tenant FROM jobsafety.tenants WHERE namespace = $1 AND active AND j.per_tenant) lane
  LEFT JOIN jobsafety.tick_queue s ON (s.namespace, s.job, s.tenant, s.request) = ($1, j.job, lane.tenant, '')
  LEFT JOIN jobsafety.tick_queue q ON (q.namespace, q.job, q.tenant) = ($1, j.job, lane.tenant) AND q.request LIKE 'request:%'
  LEFT JOIN jobsafety.ticks started ON (started.namespace, started.job, started.key, started.tenant) = ($1, j.job, s.key, lane.tenant)
  LEFT JOIN jobsafety.ticks last    ON (last.namespace, last.job, last.key, last.tenant) = ($1, j.job, s.last_key, lane.tenant)
 WHERE j.namespace = $1`

	oldestLanesSQL = `SELECT oldest.* FROM unnest($3::text[]) listed (job) CROSS JOIN LATERAL (
` + lanesSQL + ` AND j.job = listed.job ORDER BY s.oldest, lane.tenant LIMIT $4) oldest`

	backlogSQL = `SELECT
  (SELECT count(*) FROM jobsafety.tick_queue s JOIN jobsafety.jobs j USING (namespace, job)
    WHERE namespace = $1 AND request = '' AND ` + overdueSQL + `) AS overdue_ticks,
  (SELECT count(*) FROM (SELECT FROM jobsafety.effects e WHERE namespace = $1 AND ` + openSQL + ` ORDER BY id LIMIT $3) counted) AS open_effects,
  (SELECT count(*) FROM (SELECT FROM jobsafety.effects WHERE namespace = $1 AND state = 'MANUAL_REVIEW' ORDER BY id LIMIT $3) counted) AS in_review,
  (SELECT created_at FROM jobsafety.effects e WHERE namespace = $1 AND ` + openSQL + ` ORDER BY id LIMIT 1) AS oldest_open`
)

func (r *reader) Backlog(ctx context.Context) (console.Backlog, error) {
	return one[console.Backlog](ctx, r, r.query(backlogSQL, postgres.OverdueAfter.Seconds(), console.CountLimit), "namespace", r.scope.Namespace)
}

func (r *reader) Jobs(ctx context.Context, from string) (console.Page[console.Job], error) {
	page, err := list(ctx, r, r.query(jobsSQL).match(`job >= ?`, from), "job", pageSize, func(j console.Job) string { return j.Name })
	if err != nil {
		return page, err
	}
	jobs, names := map[string]*console.Job{}, []string{}
	for i, job := range page.Items {
		jobs[job.Name], names = &page.Items[i], append(names, job.Name)
	}
	var lanes []console.Lane
	if err := r.tx.SelectContext(ctx, &lanes, oldestLanesSQL, r.scope.Namespace, postgres.OverdueAfter.Seconds(), names, shownLanes); err != nil {
		return page, err
	}
	err = r.addLeaders(ctx, lanes)
	for _, lane := range lanes {
		jobs[lane.Job].Lanes = append(jobs[lane.Job].Lanes, lane)
	}
	return page, err
}

func (r *reader) Job(ctx context.Context, name string) (console.Job, error) {
	return one[console.Job](ctx, r, r.query(jobsSQL).and(`job = ?`, name), "job", name)
}

func (r *reader) Lanes(ctx context.Context, job, from string) (console.Page[console.Lane], error) {
	q := r.query(lanesSQL, postgres.OverdueAfter.Seconds()).and(`j.job = ?`, job).match(`lane.tenant >= ?`, from)
	page, err := list(ctx, r, q, "lane.tenant", pageSize, func(l console.Lane) string { return l.Tenant })
	if err != nil {
		return page, err
	}
	return page, r.addLeaders(ctx, page.Items)
}

func (r *reader) addLeaders(ctx context.Context, lanes []console.Lane) error {
	names, resources := make([]string, len(lanes)), make([]string, len(lanes))
	for i, lane := range lanes {
		names[i] = engine.Request{Job: lane.Job, Authority: engine.Authority{Tenant: lane.Tenant}}.Leadership()
		resources[i] = lane.Resource
	}
	leases, err := r.holders(ctx, engine.LeaderLease, names, resources)
	for i, lease := range leases {
		lanes[i].Lease = lease
	}
	return err
}
