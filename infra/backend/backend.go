// Package backend connects the command to its PostgreSQL and Redis, and knows
// whether they are up. It is not API.
package backend

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/migrations"
)

const (
	// poolSize is each pool's share of a default PostgreSQL's 100 connections. Parked workers hold none.
	poolSize      = 12
	redisPoolSize = 64
	connectLimit  = 5 * time.Second
)

// Backend is a pair of servers.
type Backend struct {
	database *pgxpool.Config
	redis    *redis.Options
	prober   prober
}

// Open checks the URLs, and connects only when asked to. Its errors never repeat a URL, which may hold a password.
func Open(ctx context.Context, databaseURL, redisURL string) (*Backend, error) {
	database, err := parseDatabaseURL(databaseURL)
	if err != nil {
		return nil, err
	}
	options, err := redis.ParseURL(redisURL)
	if err != nil {
		return nil, errors.New("--redis-url is not valid; write redis://[:password@]host:port[/db]")
	}
	options.ContextTimeoutEnabled, options.PoolSize = true, redisPoolSize
	options.MaxRetries, options.DialerRetries = 1, 1 // an outage should be reported, not waited out

	b := &Backend{database: database, redis: options}
	probing := database.Copy()
	probing.MaxConns = 1 // its own connection, so that a busy pool does not look like a dead server
	b.prober.pool, err = pgxpool.NewWithConfig(ctx, probing)
	return b, err
}

func parseDatabaseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("--database-url is not valid; write postgres://user:password@host:port/database")
	}
	config.MaxConns = poolSize
	config.ConnConfig.ConnectTimeout = connectLimit
	config.ConnConfig.RuntimeParams["application_name"] = "jobsafety"
	return config, nil
}

// Close releases the connection that probes health.
func (b *Backend) Close() { b.prober.pool.Close() }

// NewPool returns a pool that the caller must close. The tracer may be nil.
func (b *Backend) NewPool(ctx context.Context, tracer pgx.QueryTracer) (*pgxpool.Pool, error) {
	config := b.database.Copy()
	config.ConnConfig.Tracer = tracer
	return pgxpool.NewWithConfig(ctx, config)
}

// PoolConfig is for a caller that sets up its connections itself.
func (b *Backend) PoolConfig() *pgxpool.Config { return b.database.Copy() }

// NewRedis returns a client that the caller must close.
func (b *Backend) NewRedis() *redis.Client {
	options := *b.redis
	return redis.NewClient(&options)
}

// MigrateProduction brings the schema jobsafety up to date.
func MigrateProduction(ctx context.Context, databaseURL string) error {
	config, err := parseDatabaseURL(databaseURL)
	if err != nil {
		return err
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	defer pool.Close()
	return postgres.Migrate(ctx, pool, postgres.Production, migrations.Engine)
}
