package consolestore

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/console"
)

// shownLanes is how many tenants, and how many requests, of each job the list of jobs shows.
const shownLanes = "3"

// lanesOf describes the lanes that picked selects, as a tenant, a request and a place in the list, for the jobs in $2.
// Each table is joined through a LIMIT, so that it is read by its key however many lanes the planner expects.
func lanesOf(picked string) string {
	return `SELECT j.job, lane.tenant, lane.request, own.resource, s.next_tick, coalesce(cardinality(s.carried), 0) AS carried, s.due_at, s.queued_at,
       CASE WHEN settled THEN coalesce(s.carried[1], s.next_tick) ELSE s.oldest END AS oldest,
       CASE WHEN settled THEN '' ELSE coalesce(s.key, '') END AS key, s.tick, coalesce(s.owner, '') AS owner,
       s.waiting_for IS NOT NULL AS waits_for_resource, s.waits_because,
       coalesce(started.failures, 0) AS failures, coalesce(started.takeovers, 0) AS takeovers, coalesce(started.batches, 0) AS batches,
       coalesce(started.checkpoint_version, 0) AS checkpoint_version, started.error,
       (SELECT CASE WHEN min(version) > 0 THEN max(version) ELSE 0 END FROM ` + replicasOfJobSQL + `
         WHERE alive AND allowed AND started.checkpoint_version > 0) AS newest_version,
       coalesce(last.missed_last, last.tick) AS last_tick, coalesce(last.outcome, '') AS last_outcome, last.error AS last_error,
       last.unfenced IS TRUE AS last_unfenced,
       (SELECT queued_at FROM jobsafety.tick_queue q
         WHERE (q.namespace, q.job, q.tenant) = ($1, j.job, lane.tenant) AND q.request LIKE 'request:%') AS requested_at,
       (SELECT true FROM jobsafety.resources r WHERE r.namespace = $1 AND r.conflict_key = own.resource) IS TRUE AS claimed
  FROM jobsafety.jobs j
 CROSS JOIN LATERAL (` + picked + `) lane (tenant, request, place)
 CROSS JOIN LATERAL (SELECT concat_ws(':', j.resource, nullif(lane.tenant, '')) AS resource) own
  LEFT JOIN LATERAL (SELECT * FROM jobsafety.tick_queue s
        WHERE (s.namespace, s.job, s.tenant, s.request) = ($1, j.job, lane.tenant, lane.request) LIMIT 1) s ON true
  LEFT JOIN LATERAL (SELECT *, outcome IS NOT NULL AS settled FROM jobsafety.ticks r
        WHERE (r.namespace, r.job, r.key, r.tenant) = ($1, j.job, s.key, lane.tenant) LIMIT 1) started ON true
  LEFT JOIN LATERAL (SELECT * FROM jobsafety.ticks r
        WHERE (r.namespace, r.job, r.tenant) = ($1, j.job, lane.tenant) AND r.key = coalesce(CASE WHEN settled THEN s.key ELSE s.last_key END, '') LIMIT 1) gap ON true
  LEFT JOIN LATERAL (SELECT * FROM jobsafety.ticks r -- a missed tick that was run by hand has a record of its own
        WHERE (r.namespace, r.job, r.tenant) = ($1, j.job, lane.tenant) AND r.outcome IS NOT NULL
          AND r.key IN (gap.key, 'tick:' || jobsafety.utc_text(gap.missed_last)) ORDER BY r.key DESC LIMIT 1) last ON true
 WHERE j.namespace = $1 AND j.job = ANY ($2)
 ORDER BY j.job, lane.place, lane.tenant`
}

const (
	onlyLaneSQL      = `SELECT '', '', NULL::timestamptz WHERE NOT j.per_tenant`
	activeTenantsSQL = `SELECT tenant, '', NULL::timestamptz FROM jobsafety.tenants WHERE namespace = $1 AND active AND j.per_tenant`
)

var (
	// Of a job's requests, past ticks come oldest first, and the others in the order in which they are due.
	firstLanesSQL = lanesOf(onlyLaneSQL + `
 UNION ALL (SELECT s.tenant, '', s.oldest FROM ` + schedulesSQL + ` AND j.per_tenant AND s.tenant <> '' ORDER BY s.oldest, s.tenant LIMIT ` + shownLanes + `)
 UNION ALL (` + activeTenantsSQL + ` AND (SELECT true FROM ` + schedulesSQL + ` ORDER BY s.oldest LIMIT 1) IS NULL ORDER BY tenant LIMIT ` + shownLanes + `)
 UNION ALL (SELECT * FROM (SELECT s.tenant, s.request, s.oldest FROM ` + requestsSQL + ` ORDER BY s.due_at LIMIT ` + countLimit + `) due
             ORDER BY oldest, tenant LIMIT ` + shownLanes + `)`)

	pageOfLanesSQL = lanesOf(onlyLaneSQL + ` UNION ALL (` + activeTenantsSQL + ` AND tenant >= $3 ORDER BY tenant LIMIT $4)`)

	startedSQL = lanesOf(`SELECT tenant, request, NULL::timestamptz FROM jobsafety.tick_queue
 WHERE namespace = $1 AND job = j.job AND tenant = $3 AND request IN ('', $4) AND key = $4`)
)

func (r *reader) Lanes(ctx context.Context, job console.Job, from string) (page console.Page[console.Lane], err error) {
	page.Items, err = r.lanes(ctx, r.query(pageOfLanesSQL, []string{job.ID}, from, pageSize+1))
	if len(page.Items) > pageSize {
		page.Items, page.Next = page.Items[:pageSize], page.Items[pageSize].Tenant
	}
	return page, err
}

func (r *reader) Started(ctx context.Context, job console.Job, tenant, key string) (console.Lane, error) {
	lanes, err := r.lanes(ctx, r.query(startedSQL, []string{job.ID}, tenant, key))
	if err != nil {
		return console.Lane{}, err
	}
	if len(lanes) == 0 || lanes[0].Key == "" {
		return console.Lane{}, notFound("key", key)
	}
	return lanes[0], nil
}

func (r *reader) RunsWaiting(ctx context.Context, job console.Job, tenant string) (int, error) {
	q := r.query(`SELECT count(*) FROM jobsafety.tick_queue s WHERE namespace = $1 AND job = $2 AND request LIKE 'request:%'
   AND (tenant = '' OR (SELECT active FROM jobsafety.tenants t WHERE t.namespace = $1 AND t.tenant = s.tenant))`, job.ID)
	return one[int](ctx, r, q.match(`tenant = ?`, tenant), "job", job.Name)
}

func (r *reader) lanes(ctx context.Context, q *query) ([]console.Lane, error) {
	lanes, err := all[console.Lane](ctx, r, q)
	if err != nil {
		return nil, err
	}
	resources := make([]string, len(lanes))
	for i, lane := range lanes {
		resources[i] = lane.Resource
	}
	leases, err := r.holders(ctx, resources)
	for i, lease := range leases {
		lanes[i].Lease = lease
	}
	return lanes, err
}
