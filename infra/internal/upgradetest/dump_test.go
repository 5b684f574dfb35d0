package upgradetest_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/internal/upgradetest"
	"github.com/jobsafety/jobsafety/infra/internal/upgradetest/shop"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestWhatWasStoredReadsTheSameAfterMigrating(t *testing.T) {
	t.Parallel()
	pool, before := upgradetest.Restore(t), map[string]string{}
	for _, query := range []string{
		`SELECT owner, id, job, tenant, trigger_key, conflict_key, token, batches, started_at, finished_at, current_state, reason, detail
		   FROM jobsafety.execution_states`,
		`SELECT id, operation_id, owner, provider, effect_key, ordering_key, body, state, attempts, created_at, first_sent_at, last_reply, directive
		   FROM jobsafety.effects`,
		`SELECT operation_id, receipt FROM jobsafety.receipts`,
		`SELECT namespace, operation_id, attempt, started_at, finished_at, outcome, reply FROM jobsafety.effect_attempts`,
		`SELECT conflict_key, claimed_token, fence FROM jobsafety.resources`,
		`SELECT job, schedule, time_zone, resource, per_tenant, paused FROM jobsafety.jobs`,
		`SELECT tenant, active, revision FROM jobsafety.tenants`,
		`SELECT namespace, epoch FROM jobsafety.namespaces`,
		`SELECT id, actor, action, subject, reason, detail FROM jobsafety.audit_log`,
		`SELECT id, scenario, mode, first_token, expected, final, verdict, finished_at FROM jobsafety_lab.recent_runs`,
	} {
		before[query] = rows(t, pool, query)
		et.Want(t, "something stored for "+query, before[query] != "", true)
	}
	et.Must(t, jobs.Migrate(t.Context(), pool))
	et.Must(t, postgres.Migrate(t.Context(), pool, postgres.Lab))
	for query, want := range before {
		et.Want(t, "differences in "+query, cmp.Diff(want, rows(t, pool, query)), "")
	}
	et.Want(t, "ticks", rows(t, pool, `SELECT job, tenant, extract(year FROM tick), outcome, failures FROM jobsafety.ticks WHERE key LIKE 'tick:%'`),
		`(audit,"",2024,GAVE_UP,0)
(close-day,"",2016,COMMITTED,0)
(close-day,"",2020,COMMITTED,0)
(close-day,"",2024,COMMITTED,0)
(export,"",2024,,0)
(invoice,acme,2024,COMMITTED,0)
(invoice,globex,2024,COMMITTED,0)
(sync,"",2024,,1)`)
}

func TestThisReleaseFinishesWhatThePreviousOneLeft(t *testing.T) {
	t.Parallel()
	ctx, pool, rdb := t.Context(), upgradetest.Restore(t), newRedis(t, servertest.Shared(t).RedisURL)
	upgradetest.RestoreRedis(t, rdb)
	keyOf := map[string]string{}
	for line := range strings.Lines(rows(t, pool, `SELECT operation_id, effect_key FROM jobsafety.effects`)) {
		id, key, _ := strings.Cut(strings.Trim(line, "()\n"), ",")
		keyOf[id] = key
	}
	et.Must(t, jobs.Migrate(ctx, pool))

	var mu sync.Mutex
	var calls []string
	service := shop.Shop{
		Release: "new",
		Effects: []jobs.Effect{{Provider: "cards", Key: "confirmed", Body: []byte("confirmed")}, {Provider: "mail", Key: "abandoned", Body: []byte("abandoned")}},
		Answer: func(_ context.Context, _, id string, body []byte) (jobs.Reply, error) {
			mu.Lock()
			defer mu.Unlock()
			switch {
			case body != nil:
				calls = append(calls, "send "+keyOf[id]+" with "+string(body))
			case keyOf[id] == "": // whether the lookup can be trusted
				return jobs.Reply{Answer: jobs.NotApplied}, nil
			default:
				calls = append(calls, "look up "+keyOf[id])
			}
			return jobs.Reply{Answer: jobs.Applied}, nil
		},
	}
	replica := runReplica(t, pool, rdb, service.Config())
	await(t, pool, `SELECT count(*) = 4 FROM ledger WHERE release = 'new'`)

	for _, c := range []struct {
		job, tenant, key string
		want             jobs.Reason
	}{
		{"refund", "", "order-1", jobs.AlreadyDone}, {"invoice", "acme", "extra", jobs.AlreadyDone}, {"notify", "", "first", jobs.AlreadyDone},
		{"refund", "", "order-2", ""}, {"import", "", "file-1", ""}, {"notify", "", "second", ""},
	} {
		var result jobs.Result
		servertest.Eventually(t, "the leases of "+c.job, func() bool {
			result, _ = replica.TriggerTenant(ctx, c.job, c.tenant, c.key) // the reason says it all
			return result.Reason != jobs.LeaderContended && result.Reason != jobs.FenceContended
		})
		et.Want(t, c.job+" "+c.key, result.Reason, c.want)
	}

	et.Want(t, "new work", rows(t, pool, `SELECT job, key, batch FROM ledger WHERE release = 'new'`), `(export,tick:2024-02-29T00:00:00Z,3)
(export,tick:2024-02-29T00:00:00Z,4)
(import,trigger:file-1,3)
(import,trigger:file-1,4)
(refund,request:1,1)
(refund,trigger:order-2,1)
(sync,tick:2024-02-29T00:00:00Z,1)`)
	et.Want(t, "tokens go on from the stored counters", rows(t, pool, `SELECT fence > 6 FROM jobsafety.resources WHERE conflict_key = 'books'`), "(t)")

	await(t, pool, `SELECT count(*) FILTER (WHERE state = 'CONFIRMED') = 6 AND count(*) FILTER (WHERE state = 'MANUAL_REVIEW') = 2 FROM jobsafety.effects`)
	et.Want(t, "the other effects", rows(t, pool, `SELECT effect_key, state FROM jobsafety.effects WHERE state <> 'CONFIRMED'`),
		"(abandoned,ABANDONED)\n(behind-review,PENDING)\n(declined,DECLINED)\n(in-flight-mail,MANUAL_REVIEW)\n(in-review,MANUAL_REVIEW)")
	et.Want(t, "receipts", rows(t, pool, `SELECT key FROM receipts`), "(confirmed)\n(in-flight)\n(marked-applied)\n(not-applied)\n(unknown)\n(unknown-at-bank)")
	mu.Lock()
	defer mu.Unlock()
	slices.Sort(calls)
	et.Want(t, "calls, by the keys of their old ids", strings.Join(calls, ", "),
		"look up unknown-at-bank, send in-flight with in-flight, send not-applied with not-applied, send unknown with unknown")
}
