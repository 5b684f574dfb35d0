package postgres_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// Each case sets up a namespace of a given size, and returns work that should not depend on that size.
func TestCostFollowsTheWork(t *testing.T) {
	t.Parallel()
	metered := et.Metered(t)
	for name, setUp := range map[string]func(*testing.T, *et.World, int) func(){
		"a tick among jobs that are all due": func(t *testing.T, w *et.World, size int) func() {
			return dueTicks(t, w, join(t, w, daily(false, numbered(size)...)...))
		},
		"a tick among tenants that are all due": func(t *testing.T, w *et.World, size int) func() {
			addTenants(w, size)
			return dueTicks(t, w, join(t, w, daily(true, "a", "b")...))
		},
		"a heartbeat and a poll with nothing due": func(t *testing.T, w *et.World, size int) func() {
			addTenants(w, size)
			r := join(t, w, daily(true, "a", "b")...)
			return func() {
				pulse, err := r.beat.Beat(t.Context())
				et.Must(t, err)
				et.Want(t, "registered", pulse.Registered, true)
				et.Want(t, "taken", len(r.take(t, 1)), 0)
			}
		},
		"planning one new tenant": func(t *testing.T, w *et.World, size int) func() {
			addTenants(w, size)
			r, added := join(t, w, daily(true, "a", "b")...), 0
			return func() {
				added++
				et.Must(t, w.Store.Authority(w.Pool).SetTenant(t.Context(), "new-"+strconv.Itoa(added), true))
				r.plan(t)
			}
		},
		"pruning ten records among those that are kept": func(t *testing.T, w *et.World, size int) func() {
			const insert = `INSERT INTO jobsafety.ticks (namespace, job, tenant, key, tick, outcome, keep_until, execution_id, started_at)
SELECT $1, 'job', '', $2 || gen_random_uuid(), now(), 'COMMITTED', now() + $3::text::interval, $5 * nextval('jobsafety.execution_ids'), now()
  FROM generate_series(1, $4::int)`
			w.Exec(insert, "trigger:", "1 year", 10*size, 1) // more than one batch
			return func() {
				w.Exec(insert, "tick:", "-1 day", 10, nil)
				et.Must(t, w.Store.Prune(t.Context(), time.Hour))
			}
		},
		"a trigger among entries that wait": func(t *testing.T, w *et.World, size int) func() {
			w.Exec(`INSERT INTO jobsafety.tick_queue (namespace, job, tenant, request, due_at, waiting_for, waiting_since)
SELECT $1, 'waiter', n, '', now(), 'waiter:' || n, '-infinity' FROM generate_series(1, $2::int) n`, size)
			store, token := postgres.DeclaringStore{Store: w.Store, Release: postgres.ReleaseOf(daily(true, "post"))}, engine.Token(0)
			return func() {
				token++
				e := et.Execution(strconv.Itoa(int(token)), token)
				e.Job, e.Declared = "post", "post"
				_, err := store.Claim(t.Context(), e, e.ClaimChecks())
				et.Must(t, err)
			}
		},
		"a heartbeat among idle resources": func(t *testing.T, w *et.World, size int) func() {
			w.Exec(`INSERT INTO jobsafety.resources (namespace, conflict_key, claimed_token) SELECT $1, generate_series(1, $2::int), 1`, size)
			r := join(t, w)
			return func() {
				_, err := r.beat.Beat(t.Context())
				et.Must(t, err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			var costs []et.Cost
			for _, size := range []int{150, 1500} {
				_, err := metered.Pool.Exec(t.Context(), `TRUNCATE jobsafety.tick_queue, jobsafety.ticks, jobsafety.resources`)
				et.Must(t, err)
				w := metered.InNewNamespace()
				work := setUp(t, w, size)
				for range 7 { // PostgreSQL settles on a plan after five, and marks dead index entries when it first meets them
					work()
				}
				costs = append(costs, w.Measure(work))
			}
			if small, large := costs[0], costs[1]; small.Buffers == 0 || large.Read > 2*small.Read+20 || large.Buffers > 2*small.Buffers+20 {
				t.Errorf("it costs %+v, and at ten times the size %+v", small, large)
			}
		})
	}
}

func TestABatchOfPlanningCostsTheSameHoweverMuchIsLeft(t *testing.T) {
	t.Parallel()
	metered := et.Metered(t)
	for name, leaveUnplanned := range map[string]func(w *et.World, tenants int){
		"new tenants": addTenants,
		"new jobs": func(w *et.World, tenants int) {
			addTenants(w, tenants)
			_, err := w.Pool.Exec(t.Context(), `TRUNCATE jobsafety.tenant_changes`)
			et.Must(t, err)
			w.Exec(`UPDATE jobsafety.jobs SET unplanned_from = '' WHERE namespace = $1`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var costs []et.Cost
			for _, tenants := range []int{2100, 21000} { // more than a batch
				_, err := metered.Pool.Exec(t.Context(), `TRUNCATE jobsafety.tick_queue, jobsafety.tenants, jobsafety.tenant_changes`)
				et.Must(t, err)
				w := metered.InNewNamespace()
				join(t, w, daily(true, "a", "b")...)
				leaveUnplanned(w, tenants)
				costs = append(costs, w.Measure(func() {
					_, err := w.Store.Plan(t.Context())
					et.Must(t, err)
				}))
			}
			t.Logf("%+v", costs)
			if small, large := costs[0], costs[1]; small.Written == 0 || large.Written != small.Written || large.Read > 2*small.Read || large.Buffers > 2*small.Buffers {
				t.Errorf("it costs %+v, and with ten times the tenants %+v", small, large)
			}
		})
	}
}

func numbered(n int) (names []string) {
	for i := range n {
		names = append(names, strconv.Itoa(i))
	}
	return names
}

func addTenants(w *et.World, n int) {
	w.Exec(`INSERT INTO jobsafety.tenants (namespace, tenant, active) SELECT $1, generate_series(1, $2::int), true`, n)
}

// dueTicks makes every schedule due, and returns a function that sees one tick through.
func dueTicks(t *testing.T, w *et.World, r replica) func() {
	r.makeDue()
	store := postgres.DeclaringStore{Store: w.Store, Release: r.Replica.Release}
	return func() {
		entry := r.take(t, 1)[0]
		e := turnOf(entry)
		claim, err := store.Claim(t.Context(), e, e.ClaimChecks())
		et.Must(t, err)
		e.Start, entry.Key = claim.Start, e.Key
		et.Must(t, w.Commit(e, et.Nothing))
		et.Must(t, r.Finish(t.Context(), entry))
	}
}

func turnOf(entry engine.Entry) engine.Execution {
	tick := entry.Cursor.Carried[0]
	return engine.Execution{Owner: engine.RandomOwner(), Token: 2, Request: engine.Request{
		Job: entry.Job, Key: engine.TickKey(tick), At: tick, Resource: entry.Resource, Declared: entry.Job, Authority: entry.Authority,
		Turn: &engine.Turn{Entry: entry, Choice: engine.Choice{Tick: tick, After: engine.Cursor{Next: entry.Cursor.Next}}},
	}}
}

func TestACommittedJobWritesThreeRows(t *testing.T) {
	t.Parallel()
	w := et.Metered(t)
	cost := w.Measure(func() { et.Must(t, w.Commit(w.Claim("monday", 41), et.Nothing)) })
	et.Want(t, "the claim, the fence and the record", cost.Written, 3)

	w.Claim("tuesday", 42)
	holder := engine.Lease{Kind: engine.ResourceLease, Name: et.Resource, Owner: "holder", TTL: time.Minute}
	_, err := w.Leases.Take(t.Context(), holder)
	et.Must(t, err)
	et.Want(t, "the cost of finding the lease taken", w.Measure(func() {
		_, err := w.Execute("wednesday", w.Add(1))
		et.WantError(t, err, engine.FenceContended)
	}), et.Cost{})
}
