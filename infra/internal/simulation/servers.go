package simulation

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

const template = "simulation"

// Servers are private servers, for one life at a time.
type Servers struct {
	admin    *pgx.Conn
	postgres *pgxpool.Config
	redisURL string
}

// StartServers prepares a database with the moved clock and the migrated schema, which each life copies.
func StartServers(t *testing.T) Servers {
	t.Helper()
	ctx, private := t.Context(), servertest.Private(t)
	config, err := pgxpool.ParseConfig(private.DatabaseURL)
	fatal(t, err)
	admin, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	fatal(t, err)
	t.Cleanup(func() { _ = admin.Close(context.WithoutCancel(ctx)) })
	_, err = admin.Exec(ctx, `CREATE DATABASE `+template)
	fatal(t, err)

	s := Servers{admin, config, private.RedisURL}
	pool, err := pgxpool.NewWithConfig(ctx, s.configOf(template))
	fatal(t, err)
	defer pool.Close()
	_, err = pool.Exec(ctx, clockSQL+";"+businessSQL)
	fatal(t, errors.Join(err, jobs.Migrate(ctx, pool)))
	return s
}

func (s Servers) configOf(database string) *pgxpool.Config {
	config := s.postgres.Copy()
	config.ConnConfig.Database = database
	return config
}

func (s Servers) newDatabase(t *testing.T) string {
	name := "life_" + strings.ToLower(rand.Text())
	_, err := s.admin.Exec(t.Context(), `CREATE DATABASE `+name+` TEMPLATE `+template)
	fatal(t, err)
	return name
}

func (s Servers) dropDatabase(t *testing.T, name string) {
	_, err := s.admin.Exec(t.Context(), `DROP DATABASE `+name+` WITH (FORCE)`)
	fatal(t, err)
}

func fatal(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open makes the simulation's own connections, which no fault touches.
func (l *life) open(s Servers, database string) {
	ctx := context.Background()
	var err error
	l.postgresConfig = s.configOf(database)
	l.redisOptions, err = redis.ParseURL(s.redisURL)
	l.must(err)
	l.redisOptions.PoolSize = 100 // a call that waited for a connection would leave its timer to the next bubble

	connect := func() *pgx.Conn {
		conn, err := pgx.ConnectConfig(ctx, l.postgresConfig.ConnConfig)
		l.must(err)
		l.t.Cleanup(func() { _ = conn.Close(ctx) })
		return conn
	}
	options := *l.redisOptions
	options.ReadTimeout, options.WriteTimeout = -2, -2 // none
	l.clock = &clock{postgres: connect(), redis: redis.NewClient(&options), fail: l.check, agedUntil: time.Now()}
	l.t.Cleanup(func() { _ = l.clock.redis.Close() })
	l.clock.skipTo(l.plan.Start)
	l.wipeRedis(nil)

	// The service's other code, which changes tenants and markers, has a client that never runs.
	unused := l.connect()
	l.t.Cleanup(unused.close)
	client, err := jobs.New(unused.pool, unused.redis, jobs.Config{Providers: map[string]jobs.Provider{"pay": jobs.Webhook{URL: "https://unused.test"}}})
	l.must(err)
	l.admin = connect()
	l.authority = client.Authority(l.admin)
}
