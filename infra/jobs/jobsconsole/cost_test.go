package jobsconsole_test

import (
	"net/http"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs/jobsconsole"
)

// Each tenant has an idle resource, and two nightly jobs. One is up to date. The other is overdue, and missed the two nights
// before. $1 is the namespace, and the tenants are numbered from $2 to $3.
const tenantsSQL = `SET search_path = jobsafety; SET session_replication_role = replica; SET timezone = UTC;
INSERT INTO jobs (namespace, job, name, schedule, time_zone, resource, per_tenant, lease_ttl, max_attempts, catch_up, unplanned_from)
SELECT $1, job, job, '@daily', 'UTC', 'ledger', true, '15 s', 0, 1, NULL FROM unnest('{well,late}'::text[]) job ON CONFLICT DO NOTHING;
CREATE TEMPORARY TABLE added AS SELECT $1::text AS namespace, 'tenant-' || n AS tenant, n, current_date::timestamptz - interval '1 day' AS night
  FROM generate_series($2::int, $3::int) n;
INSERT INTO tenants (namespace, tenant) SELECT namespace, tenant FROM added;
INSERT INTO resources (namespace, conflict_key, claimed_token, claimed_owner, fence, idle) SELECT namespace, 'ledger:' || tenant, 1, tenant, 1, true FROM added;
INSERT INTO tick_queue (namespace, job, tenant, request, schedule, time_zone, next_tick, due_at, last_key)
SELECT namespace, job, tenant, '', '@daily', 'UTC', next, next, last FROM added, LATERAL (VALUES
       ('well', night + interval '3 days', 'tick:' || utc_text(night)),
       ('late', night, 'missed:' || utc_text(night - interval '2 days'))) j (job, next, last);
INSERT INTO ticks (namespace, job, key, tenant, tick, outcome, finished_at, owner, execution_id, conflict_key, token, execution_batches, started_at)
SELECT namespace, 'well', 'tick:' || utc_text(night), tenant, night, 'COMMITTED', now(), tenant, n, 'ledger:' || tenant, 1, 1, night FROM added;
INSERT INTO ticks (namespace, job, key, tenant, tick, outcome, finished_at, missed_last, missed_ticks, missed_schedule, missed_zone)
SELECT namespace, 'late', 'missed:' || utc_text(night - interval '2 days'), tenant, night - interval '2 days', 'MISSED', clock_timestamp(),
       night - interval '1 day', 2, '@daily', 'UTC' FROM added;
DROP TABLE added;
ANALYZE tenants, resources, tick_queue, ticks, jobs; RESET ALL`

func TestTenTimesTheTenantsAndIdleResourcesCostAPageNoMore(t *testing.T) {
	t.Parallel()
	const few = console.CountLimit + 100 // so that the counts have already stopped
	w := enginetest.Metered(t)
	h, err := jobsconsole.New(w.Pool, w.Redis, jobsconsole.Options{Identify: byHeader})
	check(t, err)
	pages := []string{
		"/?", "/job?name=well&", "/job?name=late&", "/job?name=late&tenant=tenant-7&", "/replicas?", "/authority?", "/resources?",
		"/resource?key=ledger:tenant-7&", "/executions?", "/executions?job=well&", "/executions?state=RUNNING&", "/executions?state=NEVER_FINISHED&",
		"/execution?owner=tenant-7&",
	}
	measure := func(first, last int) (costs []enginetest.Cost) {
		_, err := w.Pool.Exec(t.Context(), tenantsSQL, pgx.QueryExecModeSimpleProtocol, w.Store.Namespace, first, last)
		check(t, err)
		for _, page := range pages {
			costs = append(costs, w.Measure(func() { ask(t, h, page+"ns="+w.Store.Namespace, nil, http.StatusOK) }))
		}
		return costs
	}
	small, large := measure(1, few), measure(few+1, 10*few)
	for i, page := range pages {
		t.Logf("%-40s %+v, then %+v", page, small[i], large[i])
		// An index may have gained a level. A small table may be scanned whole, in fewer buffers than an index takes for a page's rows.
		if large[i].Read > small[i].Read*3/2+20 || large[i].Buffers > max(small[i].Buffers, large[i].Read)*2+20 {
			t.Errorf("%s costs %+v, and with ten times the tenants %+v", page, small[i], large[i])
		}
	}
}
