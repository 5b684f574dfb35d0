package topologytest

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestMain(m *testing.M) {
	logging.Disable() // go-redis would print each failed dial
	os.Exit(servertest.Main(m))
}

const (
	// forever is a TTL that outlasts the test: such a lease is free only if it was released.
	forever = time.Hour
	brief   = 2 * time.Second
)

// service is a user's program. Its jobs add one to a counter by reading it and writing it back,
// so that a stale commit loses an update, and then log the commit and ask for an effect.
type service struct {
	t           *testing.T
	databaseURL string // the replicas'
	newRedis    func() redis.UniversalClient
	pool        *pgxpool.Pool // the test's own, and never through a pooler

	// The first applies whatever it is sent, so that a repeat shows.
	blind, deduplicating *provider
	acknowledged         sync.Map // each entry whose Commit returned nil
}

// entry names a commit.
type entry struct{ Job, Key string }

func (e entry) String() string { return e.Job + " " + e.Key }

func newService(t *testing.T, databaseURL string, newRedis func() redis.UniversalClient) *service {
	s := &service{t: t, databaseURL: databaseURL, newRedis: newRedis, blind: newProvider(0), deduplicating: newProvider(time.Hour)}
	s.pool = newPool(t, databaseURL)
	et.Must(t, jobs.Migrate(t.Context(), s.pool))
	_, err := s.pool.Exec(t.Context(), `CREATE TABLE counters (resource text PRIMARY KEY, value int);
CREATE TABLE commits (id serial, resource text, job text, key text, token bigint)`)
	et.Must(t, err)
	return s
}

// newDatabase is an empty database on the shared server.
func newDatabase(t *testing.T) string {
	url, name := servertest.Shared(t).DatabaseURL, "t_"+strings.ToLower(rand.Text())
	_, err := newPool(t, url).Exec(t.Context(), `CREATE DATABASE `+name)
	et.Must(t, err)
	return url + "&dbname=" + name
}

// plainRedis connects to the shared server.
func plainRedis(t *testing.T) func() redis.UniversalClient {
	options, err := redis.ParseURL(servertest.Shared(t).RedisURL)
	et.Must(t, err)
	return func() redis.UniversalClient { return redis.NewClient(options) }
}

func newPool(t *testing.T, url string) *pgxpool.Pool {
	pool, err := pgxpool.New(t.Context(), url+"&pool_max_conns=4")
	et.Must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// replica is one process of the service, with connections of its own.
type replica struct {
	*jobs.Client
	s    *service
	pool *pgxpool.Pool
	wire *wire
}

// newReplica gives each job without Work the service's.
func (s *service) newReplica(ttl time.Duration, list ...jobs.Job) *replica {
	r := &replica{s: s, pool: newPool(s.t, s.databaseURL), wire: &wire{}}
	rdb := s.newRedis()
	rdb.AddHook(r.wire)
	s.t.Cleanup(func() { _ = rdb.Close() })
	for i, job := range list {
		if job.Work == nil {
			list[i].Work = r.add(job, func() {})
		}
	}
	var err error
	r.Client, err = jobs.New(r.pool, rdb, jobs.Config{
		Jobs: list, Providers: map[string]jobs.Provider{"blind": s.blind, "deduplicating": s.deduplicating},
		Namespace: s.t.Name(), LeaseTTL: ttl, PollInterval: 50 * time.Millisecond,
		Logger: slog.New(slog.NewTextHandler(s.t.Output(), &slog.HandlerOptions{Level: slog.LevelError})),
	})
	et.Must(s.t, err)
	return r
}

// add calls pause between its read and its commit. Like careless code, it ignores cancellation.
func (r *replica) add(job jobs.Job, pause func()) func(context.Context, *jobs.Run) error {
	return func(ctx context.Context, run *jobs.Run) error {
		ctx, e, read := context.WithoutCancel(ctx), entry{job.Name, run.Key}, 0
		if err := r.pool.QueryRow(ctx, `SELECT coalesce(max(value), 0) FROM counters WHERE resource = $1`, job.Resource).Scan(&read); err != nil {
			return err
		}
		pause()
		err := run.Commit(ctx, func(tx jobs.Tx) error {
			_, err := tx.Exec(ctx, `WITH logged AS (INSERT INTO commits (resource, job, key, token) VALUES ($1, $3, $4, $5))
INSERT INTO counters VALUES ($1, $2) ON CONFLICT (resource) DO UPDATE SET value = $2`, job.Resource, read+1, e.Job, e.Key, run.Token)
			for _, name := range []string{"blind", "deduplicating"} {
				if err == nil {
					err = tx.Enqueue(ctx, jobs.Effect{Provider: name, Key: e.String(), Body: []byte(e.String())})
				}
			}
			return err
		})
		if err == nil {
			r.s.acknowledged.Store(e, true)
		}
		return err
	}
}

// run starts the replica. The result stops it and waits.
func (r *replica) run() (stop func()) {
	return background(r.s.t, func(ctx context.Context) { et.WantError(r.s.t, r.Run(ctx), nil) })
}

func background(t *testing.T, do func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { do(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// commit triggers a key until it has committed, through contention and outages.
func (r *replica) commit(job jobs.Job, key string) (result jobs.Result) {
	r.s.t.Helper()
	servertest.Eventually(r.s.t, fmt.Sprintf("%s to commit %s", job.Name, key), func() bool {
		var err error
		result, err = r.Trigger(r.s.t.Context(), job.Name, key)
		return err == nil
	})
	return result
}
