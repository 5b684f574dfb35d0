// Package backend connects the command to its PostgreSQL and Redis, and knows
// whether they are up. It is not API.
package backend

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/internal/postgresurl"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
	"github.com/jobsafety/jobsafety/infra/internal/redisurl"
)

const (
	// poolSize is each pool's share of a default PostgreSQL's 100 connections. Parked workers hold none.
	poolSize     = 12
	connectLimit = 5 * time.Second
)

// Backend is a pair of servers.
type Backend struct {
	database *pgxpool.Config
	redis    redisurl.Address
	prober   prober
}

// Open checks the URLs, and connects only when asked to. Its errors never repeat a URL, which may hold a password.
func Open(ctx context.Context, databaseURL, redisURL string) (*Backend, error) {
	database, err := parseDatabaseURL(databaseURL)
	if err != nil {
		return nil, err
	}
	address, err := redisurl.Parse(redisURL)
	if err != nil {
		return nil, fmt.Errorf("--redis-url: %w", err)
	}

	b := &Backend{database: database, redis: address}
	probing := database.Copy()
	probing.MaxConns = 1 // its own connection, so that a busy pool does not look like a dead server
	b.prober.pool, err = pgxpool.NewWithConfig(ctx, probing)
	return b, err
}

func parseDatabaseURL(url string) (*pgxpool.Config, error) {
	config, err := postgresurl.Parse(url)
	if err != nil {
		return nil, fmt.Errorf("--database-url: %w", err)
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
func (b *Backend) NewRedis() redis.UniversalClient { return b.redis.NewClient() }

// WarnOfEviction logs a warning if Redis may evict keys. It takes at most 2 seconds.
func (b *Backend) WarnOfEviction(ctx context.Context, log *slog.Logger) {
	client := b.NewRedis()
	defer client.Close()
	redislease.WarnOfEviction(ctx, client, log)
}

// MigrationScript is the SQL that MigrateProduction runs, without the migrations up to from.
func MigrationScript(from int) (string, error) { return postgres.MigrationScript(from) }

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
	return postgres.Migrate(ctx, pool, postgres.Production)
}
