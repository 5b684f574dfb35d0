package drill

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/sandbox/drill/internal/load"
	"github.com/jobsafety/jobsafety/infra/sandbox/drill/internal/proxy"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/provider"
)

// ground is one drill's servers, and its own direct connections to them.
type ground struct {
	servers        *localserver.Servers
	pool           *pgxpool.Pool
	provider       *provider.Server
	careful, blind *provider.Account
	sockets        string
	closers        []func()
}

// open leaves what it has opened to close, even if it fails.
func (g *ground) open(ctx context.Context, progress io.Writer) (err error) {
	if g.servers, err = localserver.Start(ctx, localserver.Options{Progress: progress}); err != nil {
		return err
	}
	if g.sockets, err = g.servers.SocketDir(); err != nil {
		return err
	}
	if g.provider, err = provider.Start(ctx); err != nil {
		return err
	}
	g.closers = append(g.closers, g.provider.Close)
	g.careful, g.blind = g.provider.Open(rand.Text(), scenario.CarefulProvider), g.provider.Open(rand.Text(), scenario.BlindProvider)

	if g.pool, err = pgxpool.New(ctx, g.servers.DatabaseURL); err != nil {
		return err
	}
	g.closers = append(g.closers, g.pool.Close)
	if err := jobs.Migrate(ctx, g.pool); err != nil {
		return err
	}
	if _, err := g.pool.Exec(ctx, load.Schema); err != nil {
		return err
	}
	_, err = g.pool.Exec(ctx, `INSERT INTO counters (number) SELECT generate_series(1, $1::integer)`, drill.Counters)
	return err
}

func (g *ground) close() error {
	for _, closer := range slices.Backward(g.closers) {
		closer()
	}
	if g.servers == nil {
		return nil
	}
	return g.servers.Close()
}

// lines are one worker's ways to the servers.
type lines struct{ postgres, redis, provider *proxy.Proxy }

func (g *ground) connect(ctx context.Context, worker int) (lines, error) {
	var errs []error
	listen := func(name, network, address string) *proxy.Proxy {
		p, err := proxy.Listen(ctx, filepath.Join(g.sockets, fmt.Sprint(name, worker)), network, address)
		if errs = append(errs, err); err == nil {
			g.closers = append(g.closers, p.Close)
		}
		return p
	}
	database := g.pool.Config().ConnConfig
	_, socket := pgconn.NetworkAddress(database.Host, database.Port)
	l := lines{listen("pg", "unix", socket), listen("redis", "unix", g.redisSocket()), listen("http", "tcp", g.provider.Address())}
	return l, errors.Join(errs...)
}

func (g *ground) redisSocket() string { return strings.TrimPrefix(g.servers.RedisURL, "unix://") }

func (g *ground) flushRedis(ctx context.Context) error {
	client := redis.NewClient(&redis.Options{Network: "unix", Addr: g.redisSocket()})
	defer client.Close()
	return client.FlushAll(ctx).Err()
}
