package jobs

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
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
	config    Config
	redis     redis.UniversalClient
	store     *postgres.Store
	agenda    *postgres.Agenda
	scheduler *engine.Scheduler[*postgres.Tx]
	metrics   *metrics
	perTenant map[string]bool // has every job

	prepared, running atomic.Bool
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

	c := &Client{config: config, redis: rdb, perTenant: map[string]bool{}}
	c.store = &postgres.Store{Pool: pool, Schema: postgres.Production, Namespace: config.Namespace, TransactionLimit: config.CommitTimeout}
	c.agenda = &postgres.Agenda{Store: c.store, Region: config.Region, Version: config.Version}
	jobs := map[string]engine.Job[*postgres.Tx]{}
	for _, job := range config.Jobs {
		if _, taken := jobs[job.Name]; taken {
			p.addf("two jobs are named %q", job.Name)
		}
		runnable, definition := job.resolve(&p, c)
		jobs[job.Name], c.perTenant[job.Name], c.agenda.Jobs = runnable, job.PerTenant, append(c.agenda.Jobs, definition)
	}
	if len(p) > 0 {
		return nil, fmt.Errorf("jobs: bad configuration:\n%w", errors.Join(p...))
	}

	c.agenda.Roster, c.metrics = postgres.RosterOf(c.agenda.Jobs), newMetrics(c)
	c.scheduler = &engine.Scheduler[*postgres.Tx]{
		Coordinator: engine.Coordinator[*postgres.Tx]{
			Leases: redislease.New(rdb, redislease.ProductionPrefix(config.Namespace)),
			Store:  timedStore{c.store}, LeaseTTL: config.LeaseTTL, NewOwner: engine.RandomOwner,
		},
		Agenda: c.agenda, Jobs: jobs,
		MaxJobs: config.MaxJobs, PollInterval: config.PollInterval,
		Log: config.Logger, Executed: c.metrics.executed, Settled: c.metrics.settled,
	}
	if config.Metrics != nil {
		if err := config.Metrics.Register(c.metrics); err != nil {
			return nil, fmt.Errorf("jobs: register the metrics; clients of one namespace each need their own registry: %w", err)
		}
	}
	return c, nil
}

// prepare checks the schema and creates the namespace.
func (c *Client) prepare(ctx context.Context) error {
	err := postgres.CheckSchema(ctx, c.store.Pool, c.store.Schema)
	if err == nil {
		err = c.store.Authority(c.store.Pool).CreateNamespace(ctx)
	}
	if err != nil {
		return fmt.Errorf("jobs: %w", err)
	}
	c.prepared.Store(true)
	return nil
}

// Trigger runs a job here and now, without retries, and whether or not it is paused or
// Run has been called. A key commits at most once within [Config.KeepKeys].
//
// A nil error means that the key has committed: now, or before, in which case the result
// is [Skipped] for [AlreadyDone]. After any error it is safe to trigger the key again.
func (c *Client) Trigger(ctx context.Context, job, key string) (Result, error) {
	return c.TriggerTenant(ctx, job, "", key)
}

// TriggerTenant is [Client.Trigger] for one tenant of a job that is per tenant.
func (c *Client) TriggerTenant(ctx context.Context, job, tenant, key string) (Result, error) {
	if err := c.checkTrigger(job, tenant, key); err != nil {
		return Result{}, fmt.Errorf("jobs: trigger %q: %w", job, err)
	}
	authority, err := c.believed(ctx, tenant)
	if err != nil {
		return Result{State: Failed, Reason: FenceBackendFailure}, fmt.Errorf("%w: %w", FenceBackendFailure, err)
	}
	e, err := c.scheduler.Trigger(ctx, job, key, authority)
	if e.Reason == AlreadyDone && !errors.Is(err, ErrOutcomeUnknown) {
		err = nil
	}
	return Result{State: e.State, Reason: e.Reason, Token: int64(e.Token)}, err
}

func (c *Client) checkTrigger(job, tenant, key string) error {
	switch perTenant, known := c.perTenant[job]; {
	case !known:
		return errors.New("there is no such job in Config.Jobs")
	case perTenant && tenant == "":
		return errors.New("the job is per tenant; name one with TriggerTenant")
	case !perTenant && tenant != "":
		return errors.New("the job is not per tenant; use Trigger")
	case perTenant:
		return errors.Join(checkText("the tenant", tenant), checkText("the key", key))
	}
	return checkText("the key", key)
}

// believed is the authority that a trigger starts with.
func (c *Client) believed(ctx context.Context, tenant string) (engine.Authority, error) {
	if c.prepared.Load() && tenant == "" && c.config.Region == "" { // there is no revision or region epoch to read
		return engine.Authority{Version: c.config.Version}, nil
	}
	ctx, done := context.WithTimeout(ctx, upkeepLimit)
	defer done()
	if !c.prepared.Load() {
		if err := c.prepare(ctx); err != nil {
			return engine.Authority{}, err
		}
	}
	standing, err := c.agenda.Standing(ctx, tenant)
	return standing.Authority, err
}
