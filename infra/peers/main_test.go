package peers

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"net/url"
	"os"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
	"github.com/jobsafety/jobsafety/infra/servertest/topology"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

var quiet = slog.New(slog.DiscardHandler)

// servers are a durable PostgreSQL and a Redis, over TCP as in production.
type servers struct{ databaseURL, redisURL string }

func startServers(tb testing.TB) servers {
	site := topology.Redis(tb)
	return servers{topology.StartPostgres(tb, nil, "--fsync=on").URL(), "redis://" + url.UserPassword("", site.Password).String() + "@" + site.Start().Addr}
}

// rig is one contender's connections, and a table of rows for its jobs to update.
type rig struct {
	tb     testing.TB
	pool   *pgxpool.Pool
	redis  *redis.Client
	name   string // of its table and its namespace
	update string // adds one to row $1
	trips  atomic.Int64
}

func newRig(tb testing.TB, servers servers, connections, rows int) *rig {
	r := &rig{tb: tb, name: "r" + rand.Text()}
	r.update = `UPDATE ` + r.name + ` SET n = n + 1 WHERE id = $1`

	database := must(pgxpool.ParseConfig(servers.databaseURL))(tb)
	database.MaxConns, database.ConnConfig.DialFunc = int32(connections), r.dial
	r.pool = must(pgxpool.NewWithConfig(tb.Context(), database))(tb)
	tb.Cleanup(r.pool.Close)

	options := must(redis.ParseURL(servers.redisURL))(tb)
	options.PoolSize, options.Dialer, options.ContextTimeoutEnabled = connections, r.dial, true
	r.redis = redis.NewClient(options)
	tb.Cleanup(func() { check(tb, r.redis.Close()) })

	var durable bool
	check(tb, r.pool.QueryRow(tb.Context(), `SELECT current_setting('fsync') = 'on' AND current_setting('synchronous_commit') = 'on'`).Scan(&durable))
	if !durable {
		tb.Fatal("this PostgreSQL does not wait for the disk")
	}
	must(r.pool.Exec(tb.Context(), `CREATE TABLE `+r.name+` (id int PRIMARY KEY, n bigint NOT NULL DEFAULT 0)`))(tb)
	must(r.pool.Exec(tb.Context(), `INSERT INTO `+r.name+` SELECT generate_series(0, $1::int - 1)`, rows))(tb)
	return r
}

// client is a replica in the rig's namespace.
func (r *rig) client(config jobs.Config) *jobs.Client {
	check(r.tb, jobs.Migrate(r.tb.Context(), r.pool))
	config.Namespace, config.Logger = r.name, quiet
	return must(jobs.New(r.pool, r.redis, config))(r.tb)
}

// updates counts the updates that have committed.
func (r *rig) updates() (n int) {
	check(r.tb, r.pool.QueryRow(r.tb.Context(), `SELECT sum(n) FROM `+r.name).Scan(&n))
	return n
}

func (r *rig) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &countedConn{Conn: conn, trips: &r.trips}, nil
}

// countedConn counts a round trip whenever a reply follows a request.
type countedConn struct {
	net.Conn
	trips *atomic.Int64
	asked atomic.Bool
}

func (c *countedConn) Write(request []byte) (int, error) {
	c.asked.Store(true)
	return c.Conn.Write(request)
}

func (c *countedConn) Read(reply []byte) (int, error) {
	n, err := c.Conn.Read(reply)
	if c.asked.Swap(false) {
		c.trips.Add(1)
	}
	return n, err
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		check(tb, err)
		return value
	}
}
