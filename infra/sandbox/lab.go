// Package sandbox gives each lab run a world of its own on shared servers: a
// namespace in the schema jobsafety_lab, a Redis key prefix, and an account with
// the lab's provider. It is not API.
//
// A worker is the real engine in a goroutine. Its calls pass through
//
//	engine → naive variant, if any → pause and record → real adapter → server
//
// Workers park only between calls, never inside a transaction. So a parked run
// holds no connection and no lock, and a move cannot block on another worker.
package sandbox

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/stepper"
	"github.com/jobsafety/jobsafety/infra/backend"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/provider"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/traffic"
)

const (
	// forever is every real TTL, claim and backoff in a sandbox. It outlasts the
	// sandbox, so time passes only when a move says so.
	forever = 24 * time.Hour

	// DefaultSweep is how often a lab clears up. What a crashed one left goes within five of these.
	DefaultSweep = 15 * time.Second
)

// Lab implements [lab.Worlds] and [stepper.Archive].
type Lab struct {
	backend   *backend.Backend
	pool      *pgxpool.Pool
	schema    *labSchema
	reader    *sqlx.DB
	redis     redis.UniversalClient
	provider  *provider.Server
	transport *http.Transport
	janitor   *janitor

	background sync.WaitGroup // the janitor, and every actor
	stop       context.CancelFunc
}

var (
	_ lab.Worlds      = (*Lab)(nil)
	_ stepper.Archive = (*Lab)(nil)
)

// Start starts the lab's provider, and creates no table. The caller must Close the Lab.
func Start(ctx context.Context, servers *backend.Backend, sweep time.Duration, log *slog.Logger) (*Lab, error) {
	config := servers.PoolConfig()
	config.ConnConfig.Tracer, config.AfterConnect = traffic.Postgres{}, preferIndexes
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	l := &Lab{backend: servers, pool: pool, schema: &labSchema{pool: pool}}
	_, err = l.schema.exists(ctx)
	if err == nil {
		l.provider, err = provider.Start(ctx)
	}
	if err != nil {
		pool.Close()
		return nil, err
	}
	l.reader = sqlx.NewDb(stdlib.OpenDBFromPool(pool), "pgx")
	l.redis = servers.NewRedis()
	l.redis.AddHook(traffic.Redis{})
	l.transport = &http.Transport{MaxIdleConnsPerHost: 8, IdleConnTimeout: time.Minute}
	l.janitor = newJanitor(l.schema, l.redis, sweep, log)

	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.background.Go(func() { l.janitor.run(ctx) })
	return l, nil
}

// preferIndexes corrects the planner, which takes the lab's tables for tiny. They
// have few live rows, but between two vacuums a search leaves many thousand dead ones.
func preferIndexes(ctx context.Context, conn *pgx.Conn) error {
	return conn.PgConn().Exec(ctx, `SET enable_seqscan = off; SET jit = off`).Close()
}

// Close waits for the workers of its worlds, which must have been closed, and releases its connections.
func (l *Lab) Close() {
	l.stop()
	l.background.Wait()
	l.provider.Close()
	l.transport.CloseIdleConnections()
	_ = l.redis.Close()
	_ = l.reader.Close()
	l.pool.Close()
}
