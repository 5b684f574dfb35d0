package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/faultnet"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestMain(m *testing.M) {
	code := servertest.Main(m)
	closeExampleServers()
	os.Exit(code)
}

type work = func(context.Context, *jobs.Run) error

// world is a namespace, and the connections that its next replica gets.
type world struct {
	*et.World
	t     *testing.T
	pool  *pgxpool.Pool
	rdb   *redis.Client
	polls *polls
}

func newWorld(t *testing.T) world {
	t.Parallel()
	w := world{World: et.New(t), t: t, polls: &polls{}}
	w.rdb = w.Redis
	w.exec(`CREATE SCHEMA ` + w.schema() + `; CREATE TABLE ` + w.schema() + `.commits (id serial, entry text)`)
	return w.withPool(func(*pgxpool.Config) {})
}

func (w world) schema() string { return "t_" + strings.ToLower(w.Store.Namespace) }

func (w world) withPool(configure func(*pgxpool.Config)) world {
	w.pool = w.NewPool(func(c *pgxpool.Config) {
		c.MaxConns, c.ConnConfig.Tracer = 4, w.polls
		c.ConnConfig.RuntimeParams["search_path"] = w.schema() + ",pg_catalog,public"
		configure(c)
	})
	return w
}

func (w world) withFaultyRedis() (world, *faultnet.Network) {
	network := faultnet.New(w.t)
	w.rdb = w.NewRedis(func(o *redis.Options) { o.Dialer = network.Dial })
	return w, network
}

// newWorldAt is a world whose replicas find PostgreSQL's clock standing at start. Their
// search_path puts its functions before the built-in ones; the replicas' own clocks are real.
func newWorldAt(t *testing.T, start string) world {
	w := newWorld(t)
	w.exec(strings.ReplaceAll(`CREATE TABLE $.clock AS SELECT '`+start+`'::timestamptz AS at;
CREATE FUNCTION $.now() RETURNS timestamptz STABLE RETURN (SELECT at FROM $.clock);
CREATE FUNCTION $.clock_timestamp() RETURNS timestamptz RETURN (SELECT at FROM $.clock)`, "$", w.schema()))
	return w
}

func (w world) setClock(at string) { w.exec(`UPDATE ` + w.schema() + `.clock SET at = '` + at + `'`) }

func (w world) exec(sql string) {
	w.t.Helper()
	_, err := w.Pool.Exec(w.t.Context(), sql)
	et.Must(w.t, err)
}

func (w world) client(config jobs.Config) *jobs.Client {
	w.t.Helper()
	config.Namespace, config.PollInterval = w.Store.Namespace, 20*time.Millisecond
	config.Logger = slog.New(slog.NewTextHandler(w.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	if config.LeaseTTL == 0 {
		config.LeaseTTL = 90 * time.Second
	}
	client, err := jobs.New(w.pool, w.rdb, config)
	et.Must(w.t, err)
	return client
}

func only(job jobs.Job) jobs.Config {
	job.Name, job.Resource = "job", "ledger"
	return jobs.Config{Jobs: []jobs.Job{job}}
}

// start returns once a new replica has registered. The result stops it and waits for Run.
func (w world) start(config jobs.Config) (stop func()) {
	w.t.Helper()
	var polled atomic.Bool
	client := w.client(config)
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), polledKey{}, &polled))
	returned := make(chan error, 1)
	go func() { returned <- client.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		et.WantError(w.t, <-returned, nil)
	})
	w.t.Cleanup(stop)
	servertest.Eventually(w.t, "the replica to start", func() bool { return polled.Load() || len(returned) > 0 })
	return stop
}

type polledKey struct{}

// polls counts the replicas' looks at what is due.
type polls struct{ looks atomic.Int64 }

func (p *polls) TraceBatchStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceBatchStartData) context.Context {
	looks := slices.ContainsFunc(data.Batch.QueuedQueries, func(q *pgx.QueuedQuery) bool { return strings.HasPrefix(q.SQL, "WITH RECURSIVE lines") })
	if polled, ok := ctx.Value(polledKey{}).(*atomic.Bool); ok && looks {
		polled.Store(true)
		p.looks.Add(1)
	}
	return ctx
}

func (*polls) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (*polls) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}
func (*polls) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
func (*polls) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData)     {}

// idle gives the replicas ten chances to do what they should not.
func (w world) idle() {
	w.t.Helper()
	until := w.polls.looks.Load() + 10
	servertest.Eventually(w.t, "ten polls", func() bool { return w.polls.looks.Load() >= until })
}

// await waits until a query, whose $1 is the namespace, gives want as text. Rows are joined by commas.
func (w world) await(query, want string) {
	w.t.Helper()
	var got string
	defer func() {
		if got != want {
			w.t.Logf("the last answer was %q", got)
		}
	}()
	servertest.Eventually(w.t, fmt.Sprintf("%q from %s", want, query), func() bool {
		got = w.read(query)
		return got == want
	})
}

func (w world) want(query, want string) {
	w.t.Helper()
	et.Want(w.t, query, w.read(query), want)
}

func (w world) read(query string) string {
	w.t.Helper()
	return et.Value[string](w.World, `SELECT coalesce(string_agg(v::text, ','), '') FROM (`+query+`) q(v) WHERE $1::text <> ''`)
}

const (
	executions = `SELECT concat_ws(' ', state, reason) FROM jobsafety.executions WHERE namespace = $1 ORDER BY id`
	nextTick   = `SELECT to_char(oldest AT TIME ZONE 'UTC', 'MM-DD HH24:MI:SS') FROM jobsafety.tick_queue WHERE namespace = $1 AND request = '' ORDER BY job, tenant`
	outcomes   = `SELECT concat_ws(' ', to_char(tick AT TIME ZONE 'UTC', 'MM-DD HH24:MI'), outcome, 'x' || missed_ticks)
  FROM jobsafety.ticks WHERE namespace = $1 AND outcome IS NOT NULL ORDER BY tick, tenant, finished_at`
	effects  = `SELECT effect_key || ' ' || state FROM jobsafety.effects WHERE namespace = $1 ORDER BY effect_key`
	requests = `SELECT count(*) FROM jobsafety.tick_queue WHERE namespace = $1 AND request <> ''`
	attempts = `SELECT concat_ws(' ', CASE WHEN looked_up THEN 'lookup' END, CASE WHEN sent THEN 'send' END, outcome)
  FROM jobsafety.effect_attempts WHERE namespace = $1 ORDER BY attempt`
)

func (w world) commits() string { return `SELECT entry FROM ` + w.schema() + `.commits ORDER BY id` }

// note is a write that has no key of its own, so a second commit would show.
func (w world) note(ctx context.Context, entry string) func(jobs.Tx) error {
	return func(tx jobs.Tx) error {
		_, err := tx.Exec(ctx, `INSERT INTO `+w.schema()+`.commits (entry) VALUES ($1)`, entry)
		return err
	}
}

func (w world) noteTick(ctx context.Context, run *jobs.Run) error {
	return run.Commit(ctx, w.note(ctx, run.Tick.Format("01-02 15:04:05")))
}

func (w world) leases() redislease.Leases {
	return redislease.Leases{Prefix: redislease.ProductionPrefix(w.Store.Namespace)}
}

func (w world) leaseKeys() []string {
	return []string{w.leases().LeaseKey(engine.LeaderLease, "job"), w.leases().LeaseKey(engine.ResourceLease, "ledger")}
}

func (w world) expireLeases() { et.Must(w.t, w.Redis.Del(w.t.Context(), w.leaseKeys()...).Err()) }

func (w world) heldLeases() int64 { return w.Redis.Exists(w.t.Context(), w.leaseKeys()...).Val() }

func (w world) trigger(key string, do work) (jobs.Result, error) {
	return w.client(only(jobs.Job{Work: do})).Trigger(w.t.Context(), "job", key)
}

// gate parks code as a freeze would: it heeds no context.
type gate struct {
	t       *testing.T
	reached atomic.Bool
	opened  chan struct{}
	open    func()
}

func newGate(t *testing.T) *gate {
	g := &gate{t: t, opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	context.AfterFunc(t.Context(), g.open)
	return g
}

func (g *gate) pass() {
	g.reached.Store(true)
	<-g.opened
}

func (g *gate) await() {
	g.t.Helper()
	servertest.Eventually(g.t, "the gate to be reached", g.reached.Load)
}

// async starts call. The result waits for it.
func async(call func() (jobs.Result, error)) func() (jobs.Result, error) {
	wait := sync.OnceValues(call)
	go func() { _, _ = wait() }()
	return wait
}

var errBroken = errors.New("broken")

var eventually = servertest.Eventually

// newWorldOfItsOwn has private servers, which the test may break.
func newWorldOfItsOwn(t *testing.T) world {
	t.Parallel()
	w := world{World: et.On(t, servertest.Private(t)), t: t, polls: &polls{}}
	w.rdb = w.Redis
	return w.withPool(func(*pgxpool.Config) {})
}

func (w world) withFaultyPostgres() (world, *faultnet.Network) {
	network := faultnet.New(w.t)
	return w.withPool(func(c *pgxpool.Config) { c.ConnConfig.DialFunc = network.Dial }), network
}

// awaitAsTimePasses is await with a clock that no longer stands still.
func (w world) awaitAsTimePasses(query, want string) {
	w.t.Helper()
	ctx, stop := context.WithCancel(w.t.Context())
	var clock sync.WaitGroup
	defer clock.Wait()
	defer stop()
	clock.Go(func() {
		for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
			_, _ = w.Pool.Exec(w.t.Context(), `UPDATE `+w.schema()+`.clock SET at = at + interval '5 ms'`)
		}
	})
	w.await(query, want)
}
