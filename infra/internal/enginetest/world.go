// Package enginetest wires the engine to real servers for the adapters' tests.
// Its own tests are the ones that need more than one adapter.
package enginetest

import (
	"context"
	"crypto/rand"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// The names that a World's requests use.
const (
	Resource = "summary"
	Tenant   = "acme"
	Region   = "home"
)

type (
	// Run is a job's handle, on PostgreSQL.
	Run = engine.Run[*postgres.Tx]
	// Work is a job's code.
	Work = engine.Work[*postgres.Tx]
	// Write is a job's part of a commit.
	Write = func(*postgres.Tx) error
)

// World is a fresh namespace with one tenant, a write home, and a business
// value, the total, that starts at 0. Its leases outlast any test.
type World struct {
	Pool     *pgxpool.Pool
	Redis    *redis.Client
	Store    *postgres.Store
	Leases   redislease.Leases
	Operator postgres.Authority

	t       testing.TB
	servers *localserver.Servers
	name    string
}

// New makes a World on the shared servers.
func New(t testing.TB) *World {
	t.Helper()
	return On(t, servertest.Shared(t))
}

// prepared lists the servers that have their tables.
var prepared = struct {
	sync.Mutex
	servers map[*localserver.Servers]bool
}{servers: map[*localserver.Servers]bool{}}

// On makes a World on the given servers.
func On(t testing.TB, servers *localserver.Servers) *World {
	t.Helper()
	w := &World{t: t, servers: servers, name: rand.Text()}
	w.Pool, w.Redis = w.NewPool(func(*pgxpool.Config) {}), w.NewRedis(func(*redis.Options) {})
	w.prepare()
	return w.InNewNamespace()
}

// InNewNamespace is a new World on the same connections.
func (w *World) InNewNamespace() *World {
	other, ctx := *w, w.t.Context()
	if w.Store != nil {
		other.name = rand.Text()
	}
	other.Store = &postgres.Store{Pool: w.Pool, Schema: postgres.Production, Namespace: other.name, TransactionLimit: time.Minute}
	other.Leases = redislease.New(w.Redis, other.name)
	other.Operator = other.Store.Authority(w.Pool)

	Must(w.t, other.Operator.CreateNamespace(ctx))
	Must(w.t, other.Operator.SetTenant(ctx, Tenant, true))
	Must(w.t, other.Operator.MoveHome(ctx, Region))
	other.Exec(`INSERT INTO totals VALUES ($1, 0)`)
	return &other
}

func (w *World) prepare() {
	prepared.Lock()
	defer prepared.Unlock()
	if !prepared.servers[w.servers] {
		Must(w.t, postgres.Migrate(w.t.Context(), w.Pool, postgres.Production))
		_, err := w.Pool.Exec(w.t.Context(), `CREATE TABLE totals (namespace text PRIMARY KEY, total bigint NOT NULL)`)
		Must(w.t, err)
		prepared.servers[w.servers] = true
	}
}

// NewPool opens another pool, which closes with the test.
func (w *World) NewPool(configure func(*pgxpool.Config)) *pgxpool.Pool {
	w.t.Helper()
	config, err := pgxpool.ParseConfig(w.servers.DatabaseURL)
	Must(w.t, err)
	config.MaxConns = 8
	config.ConnConfig.RuntimeParams["application_name"] = w.name // so that AwaitBlocked sees no other test
	configure(config)
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	Must(w.t, err)
	w.t.Cleanup(pool.Close)
	return pool
}

// NewRedis opens another client, with go-redis's defaults, which closes with the test.
func (w *World) NewRedis(configure func(*redis.Options)) *redis.Client {
	w.t.Helper()
	options, err := redis.ParseURL(w.servers.RedisURL)
	Must(w.t, err)
	configure(options)
	client := redis.NewClient(options)
	w.t.Cleanup(func() { _ = client.Close() })
	return client
}

// WithPool is the same namespace, with a Store on a pool of its own.
func (w *World) WithPool(configure func(*pgxpool.Config)) *World {
	other, store := *w, *w.Store
	store.Pool = w.NewPool(configure)
	other.Store = &store
	return &other
}

// WithRedis is the same namespace, with Leases on a client of their own.
func (w *World) WithRedis(configure func(*redis.Options)) *World {
	other := *w
	other.Leases = redislease.New(w.NewRedis(configure), w.Leases.Prefix)
	return &other
}

// Coordinator is the engine on the World's Store and Leases.
func (w *World) Coordinator() *engine.Coordinator[*postgres.Tx] {
	return &engine.Coordinator[*postgres.Tx]{Leases: w.Leases, Store: w.Store, LeaseTTL: time.Minute, NewOwner: engine.RandomOwner}
}

// Request asks for key with every kind of authority, as it stands in a new World.
func Request(key string) engine.Request {
	return engine.Request{
		Job: "summarise", Key: key, Resource: Resource,
		Authority: engine.Authority{Tenant: Tenant, Revision: 1, Region: Region, RegionEpoch: 2, Version: 1},
	}
}

// Execute takes work through the whole protocol.
func (w *World) Execute(key string, work Work) (engine.Execution, error) {
	return w.Coordinator().Execute(w.t.Context(), Request(key), work)
}

// Execution is a worker that has its token and has not claimed yet.
func Execution(key string, token engine.Token) engine.Execution {
	return engine.Execution{Request: Request(key), Owner: engine.RandomOwner(), Token: token}
}

// TryClaim claims in PostgreSQL alone.
func (w *World) TryClaim(e engine.Execution) (engine.Execution, error) {
	claim, err := w.Store.Claim(w.t.Context(), e, e.ClaimChecks())
	e.Start = claim.Start
	return e, err
}

// Claim is TryClaim for a new execution that must succeed.
func (w *World) Claim(key string, token engine.Token) engine.Execution {
	w.t.Helper()
	e, err := w.TryClaim(Execution(key, token))
	Must(w.t, err)
	return e
}

// Final is the commit that finishes e's key.
func Final(e engine.Execution) engine.Commit {
	e.Batches++
	return engine.Commit{Execution: e, Final: true}
}

// Commit makes e's final commit in PostgreSQL alone.
func (w *World) Commit(e engine.Execution, write Write) error {
	return w.Store.Commit(w.t.Context(), Final(e), e.CommitChecks(), write)
}

// SetTotal is a job's write.
func (w *World) SetTotal(total int) Write {
	return func(tx *postgres.Tx) error {
		_, err := tx.Exec(w.t.Context(), `UPDATE totals SET total = $2 WHERE namespace = $1`, w.Store.Namespace, total)
		return err
	}
}

// Add is a job that reads the total, and later commits a higher one.
func (w *World) Add(amount int) Work {
	return func(ctx context.Context, run *Run) error {
		return run.Commit(ctx, w.SetTotal(w.Total()+amount))
	}
}

// Nothing is a write without statements.
func Nothing(*postgres.Tx) error { return nil }

// Total is the committed business value.
func (w *World) Total() int {
	w.t.Helper()
	return Value[int](w, `SELECT total FROM totals WHERE namespace = $1`)
}

// Exec runs a statement whose $1 is the namespace.
func (w *World) Exec(sql string, args ...any) {
	w.t.Helper()
	_, err := w.Pool.Exec(w.t.Context(), sql, append([]any{w.Store.Namespace}, args...)...)
	Must(w.t, err)
}

// Value runs a query whose $1 is the namespace, for its only value.
func Value[T any](w *World, sql string, args ...any) T {
	w.t.Helper()
	var value T
	Must(w.t, w.Pool.QueryRow(w.t.Context(), sql, append([]any{w.Store.Namespace}, args...)...).Scan(&value))
	return value
}

// Begin opens a transaction of the test's own, which ends with the test at the latest.
func (w *World) Begin() pgx.Tx {
	w.t.Helper()
	tx, err := w.Pool.Begin(w.t.Context())
	Must(w.t, err)
	w.t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	return tx
}
