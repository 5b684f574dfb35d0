package jobstest

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/internal/testseam"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

// namespace is one test's part of one pool's database.
type namespace struct {
	testAndPool
	name   string
	leases leases

	mu         sync.Mutex // lets one job run at a time, in place of the leases
	lastEffect int64      // that a result has listed
}

type testAndPool struct {
	t    testing.TB
	pool *pgxpool.Pool
}

var namespaces = struct {
	sync.Mutex
	open map[testAndPool]*namespace
}{open: map[testAndPool]*namespace{}}

func openNamespace(t testing.TB, pool *pgxpool.Pool) *namespace {
	t.Helper()
	namespaces.Lock()
	defer namespaces.Unlock()
	key := testAndPool{t, pool}
	if n, open := namespaces.open[key]; open {
		return n
	}
	n := &namespace{testAndPool: key, name: "jobstest-" + rand.Text()}
	n.must(jobs.Migrate(t.Context(), pool))
	namespaces.open[key] = n
	t.Cleanup(func() {
		namespaces.Lock()
		defer namespaces.Unlock()
		delete(namespaces.open, key)
	})
	return n
}

func (n *namespace) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatalf("jobstest: %v", err)
	}
}

// prepare returns a function that makes one execution, and reports whether it was interrupted.
func (n *namespace) prepare(job jobs.Job, tenant, key string, interrupt bool) func() (Result, bool) {
	n.t.Helper()
	ctx, store := n.t.Context(), &interruptingStore{}
	client, err := jobs.New(n.pool, &testseam.NoRedis{Adapt: func(c *engine.Coordinator[*postgres.Tx]) {
		c.Leases, c.Health = &n.leases, nil
		if interrupt {
			store.Store, c.Store = c.Store, store
		}
	}}, jobs.Config{Namespace: n.name, Jobs: []jobs.Job{job}, Logger: slog.New(slog.DiscardHandler)})
	n.must(err)
	if tenant != "" {
		n.must(client.Authority(n.pool).SetTenant(ctx, tenant, true))
	}
	return func() (Result, bool) {
		n.t.Helper()
		got, err := client.TriggerTenant(ctx, job.Name, tenant, key)
		if got.State == "" { // the call was refused
			n.must(err)
		}
		return Result{State: got.State, Reason: got.Reason, Err: err}, store.interrupted.Swap(false)
	}
}

func (n *namespace) newEffects() (effects []Effect) {
	n.t.Helper()
	rows, _ := n.pool.Query(n.t.Context(), `SELECT id, provider, effect_key, coalesce(ordering_key, ''), body
  FROM jobsafety.effects WHERE namespace = $1 AND id > $2 ORDER BY id`, n.name, n.lastEffect)
	var e Effect
	_, err := pgx.ForEachRow(rows, []any{&n.lastEffect, &e.Provider, &e.Key, &e.OrderingKey, &e.Body}, func() error {
		effects = append(effects, e)
		return nil
	})
	n.must(err)
	return effects
}

// interruptingStore refuses every commit of an execution but its first, as it would after a successor's claim.
type interruptingStore struct {
	engine.Store[*postgres.Tx]
	interrupted atomic.Bool
}

func (s *interruptingStore) Commit(ctx context.Context, commit engine.Commit, checks []engine.Check, write func(*postgres.Tx) error) error {
	if commit.Batches > 1 {
		s.interrupted.Store(true)
		return engine.StaleFence
	}
	return s.Store.Commit(ctx, commit, checks, write)
}

// leases are always free, and give tokens that rise.
type leases struct{ token atomic.Int64 }

func (l *leases) Acquire(context.Context, engine.Lease, engine.Lease) (engine.Token, error) {
	return engine.Token(l.token.Add(1)), nil
}

func (*leases) Raise(context.Context, engine.Lease, engine.Token) (engine.Token, error) {
	return 0, engine.ErrLeaseLost // no token is ever too low
}

func (*leases) Renew(context.Context, engine.Lease) error      { return nil }
func (*leases) Release(context.Context, ...engine.Lease) error { return nil }
