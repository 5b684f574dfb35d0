package consolestore

import (
	"context"
	"time"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/crontab"
)

const (
	// shownLosses is how many lost ticks a job's page lists.
	shownLosses = 10
	// countedLosses is how many of a job's latest records of lost ticks the first page adds up.
	countedLosses = "200"
)

const (
	// The collations are those of the indexes ticks_lost_by_time and ticks_lost_by_tenant.
	lostByTimeSQL   = `jobsafety.ticks lost WHERE lost.namespace = $1 AND lost.job = $2 COLLATE "C" AND ` + lostTickSQL
	lostByTenantSQL = `jobsafety.ticks lost WHERE lost.namespace = $1 COLLATE "C" AND lost.job = $2 AND ` + lostTickSQL
	lostTickSQL     = `lost.outcome IN ('GAVE_UP', 'MISSED') AND (lost.key LIKE 'tick:%' OR lost.key LIKE 'missed:%')`
	lastLostSQL     = `coalesce(lost.missed_last, lost.tick)`

	// How many ticks the record lost still stands for. A missed tick that has been run since has a record of its own.
	// A range of keys holds the records of every tenant, so the search jumps from one key to the next.
	stillLostSQL = `CASE WHEN lost.missed_ticks IS NULL THEN 1 ELSE lost.missed_ticks - (
         WITH RECURSIVE keys (key) AS (
           SELECT (` + keysOfGapSQL + ` AND own.key >= 'tick:' || jobsafety.utc_text(lost.tick) ORDER BY own.key LIMIT 1) UNION ALL
           SELECT (` + keysOfGapSQL + ` AND own.key > keys.key ORDER BY own.key LIMIT 1) FROM keys WHERE keys.key IS NOT NULL)
         SELECT count(*) FROM keys WHERE (SELECT finished_at FROM jobsafety.ticks own
                 WHERE (own.namespace, own.job, own.key, own.tenant) = ($1, lost.job, keys.key, lost.tenant)) > lost.finished_at) END`
	keysOfGapSQL = `SELECT own.key FROM jobsafety.ticks own
            WHERE own.namespace = $1 AND own.job = lost.job AND own.key <= 'tick:' || jobsafety.utc_text(lost.missed_last)`

	ticksSQL = `SELECT t.at, lane.tenant, r.key IS NOT NULL AS recorded, coalesce(r.outcome, '') AS outcome,
       coalesce(r.failures, 0) AS failures, coalesce(r.takeovers, 0) AS takeovers, coalesce(r.batches, 0) AS batches,
       r.unfenced IS TRUE AS unfenced, r.error,
       (s.key = t.key OR q.key IS NOT NULL) IS TRUE AS queued,
       (s.key = t.key AND s.owner IS NOT NULL OR q.owner IS NOT NULL OR claim.claimed_key = t.key) IS TRUE AS running,
       (t.at >= s.next_tick OR t.at = ANY (s.carried)) IS TRUE AS due,
       (gap.tick <= t.at) IS TRUE AS in_gap, coalesce(gap.missed_schedule, '') AS gap_schedule, coalesce(gap.missed_zone, '') AS gap_zone,
       (SELECT forgotten_through >= t.at FROM jobsafety.known_jobs WHERE namespace = $1 AND job = $2) IS TRUE AS forgotten
  FROM unnest($3::text[]) lane (tenant)
  LEFT JOIN LATERAL (SELECT * FROM jobsafety.tick_queue s WHERE (s.namespace, s.job, s.tenant, s.request) = ($1, $2, lane.tenant, '') LIMIT 1) s ON true
  LEFT JOIN LATERAL (SELECT claimed_key FROM jobsafety.resources
        WHERE namespace = $1 AND conflict_key = concat_ws(':', $5::text, nullif(lane.tenant, ''))
          AND claim_open AND claimed_owner IS NOT NULL AND claimed_job = $2 LIMIT 1) claim ON true
 CROSS JOIN (SELECT key, substr(key, 6)::timestamptz AS at FROM unnest($4::text[]) key) t
  LEFT JOIN LATERAL (SELECT * FROM jobsafety.ticks r WHERE (r.namespace, r.job, r.key, r.tenant) = ($1, $2, t.key, lane.tenant) LIMIT 1) r ON true
  LEFT JOIN LATERAL (SELECT * FROM jobsafety.tick_queue q
        WHERE r.outcome IS NULL AND (q.namespace, q.job, q.tenant, q.request) = ($1, $2, lane.tenant, t.key) LIMIT 1) q ON true
  LEFT JOIN LATERAL (SELECT * FROM ` + lostByTenantSQL + ` AND r.key IS NULL AND lost.tenant = lane.tenant
          AND ` + lastLostSQL + ` >= t.at AND lost.outcome = 'MISSED' ORDER BY ` + lastLostSQL + ` LIMIT 1) gap ON true
 ORDER BY lane.tenant, t.at`
)

var (
	recentLossesSQL = `SELECT j.job, coalesce(sum(ticks) FILTER (WHERE outcome = 'MISSED' AND ticks > 0), 0)::int AS missed,
       count(*) FILTER (WHERE outcome = 'GAVE_UP' AND ticks > 0) AS gave_up, count(*) = ` + countedLosses + ` AS more,
       max(last) FILTER (WHERE ticks > 0) AS latest, coalesce((array_agg(tenant ORDER BY last DESC) FILTER (WHERE ticks > 0))[1], '') AS tenant
  FROM unnest($2::text[]) j (job), LATERAL (
       SELECT outcome, tenant, ` + lastLostSQL + ` AS last, CASE WHEN ` + lostTickSQL + ` THEN ` + stillLostSQL + ` END AS ticks
         FROM ` + lostSQL + ` AND finished_at > ` + recently + ` ORDER BY finished_at DESC LIMIT ` + countedLosses + `) lost
 GROUP BY j.job`

	tenantsToShowSQL = `SELECT tenant FROM (
  (SELECT tenant, 1 AS rank FROM (SELECT * FROM ` + lostByTimeSQL + ` AND ` + lastLostSQL + ` >= $3 AND lost.tick < $4
     ORDER BY ` + lastLostSQL + ` LIMIT ` + countLimit + `) lost WHERE ` + stillLostSQL + ` > 0 LIMIT $5)
  UNION ALL (SELECT s.tenant, 2 FROM (SELECT $2::text AS job) j, LATERAL (
     SELECT tenant FROM ` + schedulesSQL + ` AND s.oldest <= now() ORDER BY s.oldest LIMIT $5) s)
  UNION ALL (SELECT s.tenant, 2 FROM (SELECT $2::text AS job) j, LATERAL (SELECT tenant FROM ` + requestsSQL + ` ORDER BY s.due_at LIMIT $5) s)
  UNION ALL (SELECT tenant, 3 FROM jobsafety.tenants WHERE namespace = $1 AND active ORDER BY tenant LIMIT $5)) candidates
 WHERE (SELECT active FROM jobsafety.tenants t WHERE t.namespace = $1 AND t.tenant = candidates.tenant)
 GROUP BY tenant ORDER BY min(rank), tenant LIMIT $5`
)

func (r *reader) Ticks(ctx context.Context, job console.Job, tenants []string, times []time.Time) ([]console.Tick, error) {
	keys := make([]string, len(times))
	for i, t := range times {
		keys[i] = engine.TickKey(t)
	}
	type row struct {
		console.Tick
		GapSchedule, GapZone string
	}
	rows, err := all[row](ctx, r, r.query(ticksSQL, job.ID, append([]string{}, tenants...), keys, job.Resource))
	ticks := make([]console.Tick, len(rows))
	for i, row := range rows {
		if row.InGap && (row.GapSchedule != job.Schedule || row.GapZone != job.TimeZone) {
			row.InGap = wasTick(row.GapSchedule, row.GapZone, row.At)
		}
		ticks[i] = row.Tick
	}
	return ticks, err
}

// wasTick reports whether t was a tick of an earlier schedule.
func wasTick(expression, zoneName string, t time.Time) bool {
	zone, err := time.LoadLocation(zoneName)
	if err != nil {
		return false
	}
	schedule, err := crontab.Parse(expression, zone)
	return err == nil && engine.OnSchedule(schedule, t)
}

func (r *reader) TenantsToShow(ctx context.Context, job console.Job, start, end time.Time, most int) ([]string, error) {
	return inIndexOrder[string](ctx, r, r.query(tenantsToShowSQL, job.ID, start, end, most))
}

func (r *reader) Losses(ctx context.Context, job console.Job, tenant string) ([]console.Loss, error) {
	from, args := lostByTimeSQL, []any{job.ID}
	if tenant != "" {
		from, args = lostByTenantSQL+` AND lost.tenant = $3`, append(args, tenant)
	}
	return inIndexOrder[console.Loss](ctx, r, r.query(`SELECT * FROM (
  SELECT tenant, outcome, tick AS first, `+lastLostSQL+` AS last, `+stillLostSQL+` AS ticks, error
    FROM `+from+` ORDER BY `+lastLostSQL+` DESC LIMIT `+countLimit+`) lost WHERE ticks > 0 LIMIT `+number(shownLosses), args...))
}
