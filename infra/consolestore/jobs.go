package consolestore

import (
	"context"
	"slices"
	"time"
	_ "time/tzdata" // so that a job's zone is known in an image without a zone database

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/infra/internal/crontab"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// storedName is the ID of the job that has, or had, a name.
func (r *reader) storedName(ctx context.Context, name string) (string, error) {
	return one[string](ctx, r, r.query(`SELECT coalesce((SELECT job FROM jobsafety.job_aliases WHERE namespace = $1 AND name = $2), $2)`, name), "job", name)
}

// presentName is the name that the job with this ID has now.
func presentName(id string) string {
	return `coalesce((SELECT named.name FROM jobsafety.jobs named WHERE named.namespace = $1 AND named.job = ` + id + `), ` + id + `)`
}

var (
	countLimit = number(console.CountLimit)
	lateBefore = `now() - ` + interval(console.OverdueAfter)
	recently   = `now() - ` + interval(console.Recently)

	// The entries of the job j's schedule, without those of removed tenants, which wait for the planner.
	schedulesSQL = `jobsafety.tick_queue s WHERE s.namespace = $1 AND s.job = j.job AND s.request = '' AND s.oldest IS NOT NULL
          AND (s.tenant = '' OR (SELECT active FROM jobsafety.tenants t WHERE t.namespace = $1 AND t.tenant = s.tenant))`
	requestsSQL = `jobsafety.tick_queue s WHERE s.namespace = $1 AND s.line = j.job || '/requests' AND NOT s.parked`
	overdueSQL  = schedulesSQL + ` AND NOT j.paused AND s.oldest < ` + lateBefore
	lostSQL     = `jobsafety.ticks lost WHERE lost.namespace = $1 AND lost.job = j.job AND lost.outcome IN ('GAVE_UP', 'MISSED')`

	// The replicas that have the job j. The markers are read afresh, since a replica hears of a change only at its next heartbeat.
	replicasOfJobSQL = `(SELECT r.seen_at, r.version, ` + postgres.AliveSQL + ` AS alive,
               r.region IN ('', n.home_region) AND (r.version = 0 OR r.version BETWEEN n.min_writer AND n.checkpoint_schema) AS allowed
          FROM jobsafety.release_jobs d JOIN jobsafety.replicas r USING (namespace, release) JOIN jobsafety.namespaces n USING (namespace)
         WHERE namespace = $1 AND d.job = j.job) r`

	jobsSQL = `SELECT j.job AS id, name, schedule, time_zone, since, resource, per_tenant, catch_up, max_attempts, paused,
       (extract(epoch FROM lease_ttl) * 1e9)::bigint AS lease_ttl,
       runners, standing_by, coalesce(seen_at, unattended_since, since) AS seen_at,
       CASE WHEN per_tenant THEN ` + countOf(`jobsafety.tenants WHERE namespace = $1 AND active ORDER BY tenant`) + ` ELSE 1 END AS lane_count,
       ` + countOf(overdueSQL+` ORDER BY s.oldest`) + ` AS overdue,
       ` + countOf(requestsSQL+` ORDER BY s.due_at`) + ` AS requested
  FROM jobsafety.jobs j, LATERAL (
       SELECT count(*) FILTER (WHERE alive AND allowed) AS runners, count(*) FILTER (WHERE alive AND NOT allowed) AS standing_by,
              max(seen_at) AS seen_at FROM ` + replicasOfJobSQL + `) attendance
 WHERE j.namespace = $1`

	// It finds a few more jobs than have a finding, such as one whose tick began a moment ago.
	troubledSQL = `SELECT job FROM (
  SELECT job, paused, (SELECT s.oldest FROM ` + schedulesSQL + ` AND s.oldest <= now() AND (s.key IS NOT NULL OR NOT j.paused) ORDER BY s.oldest LIMIT 1) AS due,
         (SELECT s.oldest FROM ` + requestsSQL + ` ORDER BY s.due_at LIMIT 1) AS requested,
         (SELECT finished_at FROM ` + lostSQL + ` AND finished_at > ` + recently + ` ORDER BY finished_at DESC LIMIT 1) AS lost,
         (SELECT started_at FROM jobsafety.other_executions x WHERE (x.job, x.state, x.namespace) = (j.job, 'FAILED', $1) ORDER BY id DESC LIMIT 1) AS failed
    FROM jobsafety.jobs j WHERE namespace = $1 OFFSET 0) signs
 WHERE coalesce(due, requested, lost) IS NOT NULL OR failed > ` + recently

	overdueTicksSQL = `SELECT ` + countOf(`jobsafety.jobs j, LATERAL (
  SELECT FROM `+overdueSQL+` ORDER BY s.oldest LIMIT `+countLimit+`) late WHERE j.namespace = $1`)

	backlogSQL = `SELECT
  ` + countOf(`jobsafety.effect_queue WHERE namespace = $1 AND id > 0 ORDER BY id`) + ` AS open_effects,
  ` + countOf(`jobsafety.effect_queue WHERE namespace = $1 AND state = 'MANUAL_REVIEW' ORDER BY id`) + ` AS in_review,
  (SELECT created_at FROM jobsafety.effect_records WHERE id = (SELECT min(id) FROM jobsafety.effect_queue WHERE namespace = $1 AND id > 0)) AS oldest_open`

	// Jobs of one shape that the same releases have are taken together, so that many such jobs are not compared pair by pair.
	twinsSQL = `WITH shapes AS (
  SELECT resource, schedule, time_zone, per_tenant, releases, min(name) AS name, min(since) AS since, bool_or(unattended_since IS NULL) AS attended
    FROM (SELECT *, ARRAY(SELECT release FROM jobsafety.release_jobs d WHERE d.namespace = $1 AND d.job = j.job ORDER BY release) AS releases
            FROM jobsafety.jobs j WHERE namespace = $1 AND NOT paused AND (unattended_since IS NULL OR unattended_since > ` + recently + `)) j
   GROUP BY resource, schedule, time_zone, per_tenant, releases)
SELECT older.name AS older, newer.name AS newer, older.attended AND newer.attended AS both_run
  FROM shapes older JOIN shapes newer USING (resource, schedule, time_zone, per_tenant)
 WHERE older.since < newer.since AND newer.attended AND NOT older.releases && newer.releases AND (schedule <> '' OR older.attended)
 ORDER BY newer.name, older.name LIMIT 10`

	// The search ends after a few executions, since a failing schedule may have left very many.
	failedSQL = `SELECT ` + executionColumns + ` FROM unnest($2::text[]) j (job), LATERAL (
  SELECT *, state AS current_state FROM (
       SELECT * FROM jobsafety.other_executions WHERE (job, state, namespace) = (j.job, 'FAILED', $1) ORDER BY id DESC LIMIT 50) x
   WHERE trigger_key NOT LIKE 'tick:%' AND started_at > ` + recently + `
     AND (SELECT outcome FROM jobsafety.ticks r WHERE (r.namespace, r.job, r.key, r.tenant) = ($1, x.job, x.trigger_key, x.tenant)) IS DISTINCT FROM 'COMMITTED'
     AND (SELECT true FROM jobsafety.tick_queue s WHERE (s.namespace, s.job, s.tenant, s.request) = ($1, x.job, x.tenant, x.trigger_key)) IS NULL
   ORDER BY id DESC LIMIT 1) x
 WHERE x.trigger_key NOT LIKE 'request:%' OR NOT EXISTS (
       SELECT FROM jobsafety.ticks r WHERE r.namespace = $1 AND r.job = x.job AND r.key > 'request' AND r.key < 'requesu'
          AND r.tenant = x.tenant AND r.outcome = 'COMMITTED' AND r.finished_at > x.started_at OFFSET 0)`
)

func (r *reader) Backlog(ctx context.Context) (console.Backlog, error) {
	return one[console.Backlog](ctx, r, r.query(backlogSQL), "namespace", r.scope.Namespace)
}

func (r *reader) OverdueTicks(ctx context.Context) (int, error) {
	return one[int](ctx, r, r.query(overdueTicksSQL), "namespace", r.scope.Namespace)
}

func (r *reader) Jobs(ctx context.Context, from string) (console.Page[console.Job], error) {
	q := r.query(`SELECT job FROM jobsafety.jobs WHERE namespace = $1`).match(`job >= ?`, from)
	return r.pageOfJobs(ctx, q, "job", pageSize)
}

func (r *reader) JobsInTrouble(ctx context.Context) (console.Page[console.Job], error) {
	return r.pageOfJobs(ctx, r.query(troubledSQL), `paused, least(due, requested), greatest(lost, failed) DESC`, console.TroubledJobs)
}

// pageOfJobs reads the jobs whose IDs a query selects. A reader reads each job once, so that a page agrees with itself.
func (r *reader) pageOfJobs(ctx context.Context, q *query, order string, size int) (page console.Page[console.Job], err error) {
	ids, err := list(ctx, r, q, order, size, func(id string) string { return id })
	if err != nil {
		return page, err
	}
	if unread := slices.DeleteFunc(slices.Clone(ids.Items), func(id string) bool { return r.jobs[id] != nil }); len(unread) > 0 {
		jobs, err := all[console.Job](ctx, r, r.query(jobsSQL).and(`j.job = ANY (?)`, unread))
		if err == nil {
			err = r.complete(ctx, jobs)
		}
		if err != nil {
			return page, err
		}
		for i, job := range jobs {
			r.jobs[job.ID] = &jobs[i]
		}
	}
	for _, id := range ids.Items {
		if job := r.jobs[id]; job != nil { // or it has just been pruned
			page.Items = append(page.Items, *job)
		}
	}
	page.Next = ids.Next
	return page, nil
}

func (r *reader) Twins(ctx context.Context) ([]console.Twins, error) {
	return all[console.Twins](ctx, r, r.query(twinsSQL))
}

func (r *reader) Job(ctx context.Context, name string) (console.Job, error) {
	id, err := r.storedName(ctx, name)
	if err != nil {
		return console.Job{}, err
	}
	job, err := one[console.Job](ctx, r, r.query(jobsSQL).and(`j.job = ?`, id), "job", name)
	if err != nil {
		return job, err
	}
	found := []console.Job{job}
	err = r.complete(ctx, found)
	return found[0], err
}

// complete adds to each job its schedule, its first lanes and requests, and what it has lost.
func (r *reader) complete(ctx context.Context, jobs []console.Job) error {
	byID, byName, ids := map[string]*console.Job{}, map[string]*console.Job{}, []string{}
	for i := range jobs {
		job := &jobs[i]
		byID[job.ID], byName[job.Name], ids = job, job, append(ids, job.ID)
		parseSchedule(job)
	}
	lanes, err := r.lanes(ctx, r.query(firstLanesSQL, ids))
	if err != nil {
		return err
	}
	for _, lane := range lanes {
		if job := byID[lane.Job]; lane.Request == "" {
			job.Lanes = append(job.Lanes, lane)
		} else if lane.Key != "" {
			job.Requests = append(job.Requests, lane)
		}
	}
	failed, err := all[console.Execution](ctx, r, r.query(failedSQL, ids))
	if err != nil {
		return err
	}
	for i, e := range failed {
		if job := byName[e.Job]; job != nil { // or it has just been renamed
			job.Failed = &failed[i]
		}
	}
	type jobLosses struct {
		Job string
		console.Losses
	}
	losses, err := all[jobLosses](ctx, r, r.query(recentLossesSQL, ids))
	for _, lost := range losses {
		byID[lost.Job].Losses = lost.Losses
	}
	return err
}

// parseSchedule leaves Ticks nil for a schedule or a zone that only a newer program knows.
func parseSchedule(job *console.Job) {
	job.Zone = time.UTC
	if zone, err := time.LoadLocation(job.TimeZone); err == nil && job.Schedule != "" {
		job.Zone = zone
		job.Ticks, _ = crontab.Parse(job.Schedule, zone)
	}
}
