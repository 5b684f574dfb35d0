package handlers_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/handlers"
	"github.com/jobsafety/jobsafety/infra/backend"
	"github.com/jobsafety/jobsafety/infra/consolestore"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

const firstEffect = "op_00000000000000000000000000000005"

var measuredPages = []struct{ name, path string }{
	{"jobs", "/console"},
	{"job", "/console/job?name=job-1"},
	{"replicas", "/console/replicas"},
	{"providers", "/console/providers"},
	{"executions", "/console/executions"},
	{"executions/oldest", "/console/executions?from=100"},
	{"executions/job", "/console/executions?job=job-1"},
	{"executions/retired-job", "/console/executions?job=retired"},
	{"executions/no-match", "/console/executions?job=nothing"},
	{"executions/tenant", "/console/executions?tenant=tenant-1"},
	{"executions/resource", "/console/executions?resource=ledger-1:tenant-1"},
	{"executions/key", "/console/executions?key=trigger:7"},
	{"executions/running", "/console/executions?state=RUNNING"},
	{"executions/never-finished", "/console/executions?state=NEVER_FINISHED"},
	{"executions/committed", "/console/executions?state=COMMITTED"},
	{"executions/completed", "/console/executions?state=COMPLETED"},
	{"executions/effect-pending", "/console/executions?state=EFFECT_PENDING"},
	{"executions/reconciliation", "/console/executions?state=RECONCILIATION_REQUIRED"},
	{"executions/manual-review", "/console/executions?state=MANUAL_REVIEW"},
	{"executions/skipped", "/console/executions?state=SKIPPED"},
	{"executions/rejected", "/console/executions?state=REJECTED"},
	{"executions/failed", "/console/executions?state=FAILED"},
	{"executions/reason", "/console/executions?reason=STALE_FENCE"},
	{"executions/job+state", "/console/executions?job=job-1&state=FAILED"},
	{"executions/job+reason", "/console/executions?job=job-1&reason=STALE_FENCE"},
	{"executions/job+tenant", "/console/executions?job=job-1&tenant=tenant-1"},
	{"executions/tenant+state", "/console/executions?tenant=tenant-1&state=REJECTED"},
	{"execution", "/console/execution?owner=c4ca4238a0b923820dcc509a6f75849b"},
	{"resources", "/console/resources"},
	{"timeline", "/console/resource?key=ledger-1:tenant-1"},
	{"timeline/trouble", "/console/resource?key=ledger-1:tenant-1&only=trouble"},
	{"outbox", "/console/outbox"},
	{"outbox/open", "/console/outbox?state=OPEN"},
	{"outbox/manual-review", "/console/outbox?state=MANUAL_REVIEW"},
	{"outbox/confirmed", "/console/outbox?state=CONFIRMED"},
	{"outbox/key", "/console/outbox?search=invoice:0000500"},
	{"outbox/key-prefix", "/console/outbox?search=invoice:"},
	{"outbox/key-prefix+open", "/console/outbox?search=invoice:&state=OPEN"},
	{"outbox/operation", "/console/outbox?search=" + firstEffect},
	{"outbox/behind", "/console/outbox?behind=" + firstEffect},
	{"effect", "/console/effect?id=" + firstEffect},
	{"authority", "/console/authority"},
	{"audit", "/console/audit"},
	{"audit/subject", "/console/audit?subject=job-1"},
	{"confirmation", "/console/change?action=resend&subject=" + firstEffect},
	{"metrics", "/metrics"},
}

// BenchmarkConsole reports each page's time with a million executions over its time with
// a thousand. The two are asked in turn, so that they meet the same neighbours.
func BenchmarkConsole(b *testing.B) {
	comparePages(b, consoleWith(b, 1_000, 0), consoleWith(b, 1_000_000, 0))
}

// BenchmarkManyResources does that for 100,000 more resources, all idle.
func BenchmarkManyResources(b *testing.B) {
	comparePages(b, consoleWith(b, 300_000, 0), consoleWith(b, 300_000, 100_000))
}

func comparePages(b *testing.B, small, large http.Handler) {
	const rounds, target = 31, 3
	for _, page := range measuredPages {
		b.Run(page.name, func(b *testing.B) {
			var few, many servertest.Timings
			for b.Loop() {
				for range rounds {
					few, many = append(few, timePage(b, small, page.path)), append(many, timePage(b, large, page.path))
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(few.Median().Seconds()*1000, "ms-few")
			b.ReportMetric(many.Median().Seconds()*1000, "ms-many")
			b.ReportMetric(many.Over(few), "ratio")
			if many.Over(few) > target {
				b.Logf("above the target of %d", target)
			}
		})
	}
}

func timePage(b *testing.B, dashboard http.Handler, path string) time.Duration {
	answer, began := httptest.NewRecorder(), time.Now()
	dashboard.ServeHTTP(answer, httptest.NewRequestWithContext(b.Context(), http.MethodGet, "http://localhost"+path, nil))
	took := time.Since(began)
	if body := answer.Body.String(); answer.Code != http.StatusOK || !strings.Contains(body, `id="console-bar"`) && !strings.Contains(body, "schema_readable 1") {
		b.Fatalf("%s: status %d: %s", path, answer.Code, body)
	}
	return took
}

// consoleWith is a dashboard on servers of its own.
func consoleWith(b *testing.B, executions, idleResources int) http.Handler {
	check := func(err error) {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
	}
	ctx, servers := b.Context(), servertest.Private(b)
	check(backend.MigrateProduction(ctx, servers.DatabaseURL))
	conn, err := pgx.Connect(ctx, servers.DatabaseURL)
	check(err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, historySQL, pgx.QueryExecModeSimpleProtocol, executions)
	check(err)
	_, err = conn.Exec(ctx, `INSERT INTO resources (namespace, conflict_key, claimed_token, claimed_owner, fence, idle) SELECT 'default', 'idle-' || n, 1, md5(n::text), 1, true
  FROM generate_series(1, $1::int) n`, idleResources)
	check(err)
	_, err = conn.Exec(ctx, `VACUUM ANALYZE`) // as autovacuum would have, while the history grew
	check(err)

	both, err := backend.Open(ctx, servers.DatabaseURL, servers.RedisURL)
	check(err)
	b.Cleanup(both.Close)
	store, err := consolestore.Open(ctx, both)
	check(err)
	b.Cleanup(store.Close)
	log := slog.New(slog.NewTextHandler(b.Output(), nil))
	return handlers.New(handlers.Config{
		Gate: gate.Gate{Profiles: []gate.Profile{gate.ProfileProd}}, Health: both.Health, Console: store, Metrics: store.Metrics(log), Log: log,
	})
}

// historySQL makes what the engine would take hours to. Of every sixtieth of the history the first four
// executions do not commit, and the next three leave an effect open. So both sizes fill the same pages,
// and in the large one a filter's matches lie far apart. The indexes are built last, which is quicker.
const historySQL = `SET search_path = jobsafety; SET maintenance_work_mem = '256MB'; SET jit = off;
CREATE TEMPORARY TABLE later AS SELECT indexname, indexdef FROM pg_indexes
 WHERE schemaname = 'jobsafety' AND tablename IN ('ticks', 'other_executions', 'effect_records') AND indexname NOT LIKE '%pkey';
DO 'DECLARE i record; BEGIN FOR i IN TABLE later LOOP EXECUTE ''DROP INDEX '' || i.indexname; END LOOP; END';

INSERT INTO namespaces VALUES ('default');
INSERT INTO tenants SELECT 'default', 'tenant-' || t FROM generate_series(0, 2) t;
INSERT INTO providers (namespace, provider, deduplicates_for, can_look_up, repeat_is_harmless) VALUES ('default', 'bank', '1 day', true, false);
INSERT INTO jobs (namespace, job, name, schedule, time_zone, resource, per_tenant, lease_ttl, max_attempts, catch_up)
SELECT 'default', 'job-' || j, 'job-' || j, '@hourly', 'UTC', 'ledger-' || j, true, '15 s', 5, 1 FROM generate_series(0, 3) j;
INSERT INTO known_jobs (namespace, job, per_tenant) SELECT namespace, job, true FROM jobs UNION VALUES ('default', 'retired', true);
INSERT INTO tick_queue (namespace, job, tenant, request, next_tick) SELECT namespace, job, tenant, '', now() FROM jobs JOIN tenants USING (namespace);
INSERT INTO resources SELECT namespace, resource || ':' || tenant, $1::int, 'newest', $1::int FROM jobs JOIN tenants USING (namespace);

CREATE TEMPORARY TABLE history AS
SELECT n, CASE WHEN n <= size / 60 * 60 THEN (n - 1) % (size / 60) ELSE 99 END AS kind, ((n - 1) / (size / 60) + (n - 1) % (size / 60)) % 12 AS lane,
       now() - (size - n) * interval '2 s' AS at
  FROM (SELECT $1::int AS size) s, generate_series(1, $1::int) n;

CREATE TEMPORARY VIEW attempts AS
SELECT 'default' AS namespace, md5(n::text), n AS id, CASE WHEN n <= 60 THEN 'retired' ELSE 'job-' || lane % 4 END AS job,
       'tenant-' || lane % 3 AS tenant, 'trigger:' || n AS key, 'ledger-' || lane % 4 || ':tenant-' || lane % 3 AS resource,
       n AS token, 0 AS batches, at, CASE WHEN kind > 0 THEN at + interval '1 s' END AS finished,
       (ARRAY['RUNNING', 'REJECTED', 'FAILED', 'SKIPPED'])[kind + 1] AS state,
       (ARRAY[NULL, 'STALE_FENCE', 'DOMAIN_FAILURE', 'ALREADY_DONE'])[kind + 1] AS reason
  FROM history;
INSERT INTO other_executions SELECT * FROM attempts WHERE state IS NOT NULL;
INSERT INTO ticks (namespace, owner, execution_id, job, tenant, key, conflict_key, token, execution_batches, tick, started_at, finished_at, outcome)
SELECT namespace, md5, id, job, tenant, key, resource, token, 1, at, at, finished, 'COMMITTED' FROM attempts WHERE state IS NULL;

INSERT INTO effect_records (id, namespace, operation_id, owner, tenant, source, provider, route, effect_key, ordering_key, body, created_at, outcome, finished_at, attempts)
SELECT n, 'default', 'op_' || lpad(n::text, 32, '0'), md5(n::text), '', 'a job', 'bank', 'any:bank', 'invoice:' || lpad(n::text, 7, '0'), 'account', '{}', at,
       CASE WHEN kind > 6 THEN 'CONFIRMED' END, CASE WHEN kind > 6 THEN at END, 1
  FROM history WHERE kind BETWEEN 4 AND 6 OR kind > 6 AND n % 4 = 0;
INSERT INTO effect_queue (id, namespace, operation_id, provider, route, ordering_key, state, scheduled_at, attempts, first_sent_at)
SELECT n, 'default', 'op_' || lpad(n::text, 32, '0'), 'bank', 'any:bank', 'account', (ARRAY['MANUAL_REVIEW', 'UNKNOWN', 'PENDING'])[kind - 3], at, 1, at
  FROM history WHERE kind BETWEEN 4 AND 6;
INSERT INTO effect_attempts (namespace, operation_id, attempt, finished_at, sent, outcome) SELECT namespace, operation_id, 1, now(), true, state FROM effects;
INSERT INTO audit_log (namespace, actor, action, subject, reason)
SELECT 'default', 'otto', 'run-now', 'job-' || n / 4 % 4, 'a rerun' FROM history WHERE n % 4 = 0 AND n <= 100000;

DO 'DECLARE i record; BEGIN FOR i IN TABLE later LOOP EXECUTE i.indexdef; END LOOP; END'`
