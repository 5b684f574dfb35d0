package jobs

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/internal/postgres/session"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
	"github.com/jobsafety/jobsafety/infra/internal/testseam"
)

// Migrate creates or upgrades the schema jobsafety. Any number of replicas may call it at once.
// It is one transaction on one of pool's connections, so a failure or the end of ctx changes nothing.
func Migrate(ctx context.Context, pool *pgxpool.Pool) error {
	if pool == nil {
		return errors.New("jobs: the PostgreSQL pool is nil")
	}
	return postgres.Migrate(ctx, pool, postgres.Production)
}

// Client is one replica. It is safe for concurrent use.
type Client struct {
	config  Config
	redis   redis.UniversalClient
	store   *postgres.Store
	metrics *metrics
	tracing tracing
	jobs    map[string]resolvedJob // by name

	prepared atomic.Pointer[prepared]
	running  atomic.Bool
}

// New checks config and reports all that is wrong with it. It does not
// reach the servers, and the client never closes pool or rdb.
func New(pool *pgxpool.Pool, rdb redis.UniversalClient, config Config) (*Client, error) {
	var p problems
	if pool == nil {
		p.addf("the PostgreSQL pool is nil")
	}
	if isNil(rdb) {
		p.addf("the Redis client is nil")
	}
	config = config.resolve(&p)

	c := &Client{config: config, redis: rdb, jobs: map[string]resolvedJob{}}
	c.store = &postgres.Store{Pool: pool, Schema: postgres.Production, Namespace: config.Namespace, TransactionLimit: config.CommitTimeout}
	c.store.Replica, c.store.KeepKeys = config.Replica, config.KeepKeys
	for _, job := range config.Jobs {
		c.jobs[job.Name] = job.resolve(&p, c)
	}
	checkTogether(&p, config.Jobs)
	if len(p) > 0 {
		return nil, fmt.Errorf("jobs: bad configuration:\n%w", errors.Join(p...))
	}

	c.store.Routes = config.routes()
	c.metrics, c.tracing = newMetrics(c), newTracing(config.Namespace)
	if config.Metrics != nil {
		if err := config.Metrics.Register(c.metrics); err != nil {
			return nil, fmt.Errorf("jobs: register the metrics; clients of one namespace each need their own registry: %w", err)
		}
	}
	return c, nil
}

// prepared is the part of a client that depends on the names under which its jobs are stored.
type prepared struct {
	stored    map[string]string // by the job's name
	replica   *postgres.Replica
	scheduler *engine.Scheduler[*postgres.Tx]
	unplanned chan struct{}
}

// prepare checks the schema, creates the namespace and looks up the jobs' stored names.
func (c *Client) prepare(ctx context.Context) (*prepared, error) {
	if p := c.prepared.Load(); p != nil {
		return p, nil
	}
	ctx, done := context.WithTimeout(ctx, upkeepLimit)
	defer done()
	var definitions []postgres.Definition
	for _, job := range c.jobs {
		definitions = append(definitions, job.definition)
	}
	err := postgres.CheckSchema(ctx, c.store.Pool, c.store.Schema)
	if err == nil {
		err = c.store.CreateNamespace(ctx)
	}
	if err == nil {
		err = c.store.StoredNames(ctx, definitions)
	}
	if err != nil {
		return nil, fmt.Errorf("jobs: %w", err)
	}
	p, err := c.wire(definitions)
	if err != nil {
		return nil, err
	}
	c.prepared.CompareAndSwap(nil, p)
	return c.prepared.Load(), nil
}

func (c *Client) wire(definitions []postgres.Definition) (*prepared, error) {
	config, release := c.config, postgres.ReleaseOf(definitions)
	p := &prepared{stored: map[string]string{}, unplanned: make(chan struct{}, 1)}
	p.replica = &postgres.Replica{
		Store: c.store, Release: release, Build: build(), Region: config.Region, Version: config.Version, BeatInterval: c.beatInterval(),
	}
	p.scheduler = &engine.Scheduler[*postgres.Tx]{
		Coordinator: engine.Coordinator[*postgres.Tx]{
			Leases: redislease.New(c.redis, redislease.ProductionPrefix(config.Namespace)),
			Store:  postgres.NewSharingStore(postgres.DeclaringStore{Store: c.store, Release: release}), LeaseTTL: config.LeaseTTL, NewOwner: engine.RandomOwner,
			Health: &engine.Health{Monitor: session.Monitor{Pool: c.store.Pool}, Patience: config.CommitTimeout},
		},
		Queue: postgres.NewTickQueue(p.replica, time.Second+2*config.PollInterval),
		Jobs:  map[string]engine.Job[*postgres.Tx]{}, MaxJobs: config.MaxJobs, PollInterval: config.PollInterval,
		Log: config.Logger, Trace: c.tracing.execution, Executed: c.metrics.executed, Settled: c.metrics.settled, TookOver: c.metrics.tookOver,
		Unplanned: func() {
			select {
			case p.unplanned <- struct{}{}:
			default:
			}
		},
	}
	if test, ok := c.redis.(*testseam.NoRedis); ok {
		test.Adapt(&p.scheduler.Coordinator)
	}
	for _, d := range definitions {
		if other, taken := p.scheduler.Jobs[d.Job]; taken {
			return nil, fmt.Errorf("jobs: %q and %q are names of one job, which an earlier release renamed; choose another for one of them", d.Name, other.Name)
		}
		p.stored[d.Name], p.scheduler.Jobs[d.Job] = d.Job, c.jobs[d.Name].Job
	}
	return p, nil
}

// build is the program's version, which since Go 1.24 names its commit.
var build = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return ""
})
