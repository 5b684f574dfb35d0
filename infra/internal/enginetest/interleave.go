package enginetest

import (
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/faultnet"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// CommitMarker occurs in the request that ends a fenced transaction, and in no other.
const CommitMarker = "SET fence ="

// Blocked starts call, and returns once PostgreSQL reports that it waits for a
// lock. The test fails if it never has to. The result waits for call to return.
func (w *World) Blocked(call func() error) (wait func() error) {
	w.t.Helper()
	const waiting = `SELECT count(*) FROM pg_stat_activity WHERE application_name = $1 AND pg_blocking_pids(pid) <> '{}'`
	before := Value[int](w, waiting)
	returned := make(chan error, 1)
	go func() { returned <- call() }()
	servertest.Eventually(w.t, "a backend to block", func() bool {
		if len(returned) > 0 {
			w.t.Fatalf("the call waited for no lock, and returned %v", <-returned)
		}
		return Value[int](w, waiting) > before
	})
	return func() error { return <-returned }
}

// StallCommit stops a commit after it has passed the fence, and before its COMMIT.
// The result lets it finish.
func (w *World) StallCommit(commit engine.Commit, write Write) (finish func() error) {
	w.t.Helper()
	ctx, obstacle := w.t.Context(), w.Begin()
	_, err := obstacle.Exec(ctx, `INSERT INTO jobsafety.ticks (namespace, job, tenant, key, tick) VALUES ($1, $2, $3, $4, now())
ON CONFLICT (namespace, job, tenant, key) DO UPDATE SET owner = ''`, w.name, commit.Job, commit.Tenant, commit.Key)
	Must(w.t, err)
	wait := w.Blocked(func() error { return w.Store.Commit(ctx, commit, commit.CommitChecks(), write) })
	return func() error {
		Must(w.t, obstacle.Rollback(ctx))
		return wait()
	}
}

// FaultyPostgres is the same namespace, with its Store behind a network that can be broken.
func (w *World) FaultyPostgres() (*World, *faultnet.Network) {
	network := faultnet.New(w.t)
	return w.WithPool(func(c *pgxpool.Config) {
		c.ConnConfig.DialFunc = network.Dial
		c.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec // SQL travels when it runs, so a fault can aim at it
	}), network
}

// FaultyRedis is the same namespace, with its Leases behind a network that can be broken.
func (w *World) FaultyRedis() (*World, *faultnet.Network) {
	network := faultnet.New(w.t)
	return w.WithRedis(func(o *redis.Options) { o.Dialer = network.Dial }), network
}

// ExpireLeases does what their TTL would to the leases of every [Request].
func (w *World) ExpireLeases() {
	w.t.Helper()
	Must(w.t, w.Redis.Del(w.t.Context(), w.LeaseKeys()...).Err())
}

// LeaseKeys names the leader lease and the resource lease of every [Request].
func (w *World) LeaseKeys() []string {
	return []string{w.Leases.LeaseKey(engine.LeaderLease, Request("").Leadership()), w.Leases.LeaseKey(engine.ResourceLease, Resource)}
}
