// Package load is the work that a drill's workers do, whatever protects it: add one to a counter, carelessly.
package load

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/drillrun/internal/wire"
)

// poolSize is small because faults keep ending connections, and each new one costs PostgreSQL as much as many commits.
const poolSize = 3

// Worker is one process's connections, and its line to the drill.
type Worker struct {
	wire.Setup
	Pool      *pgxpool.Pool
	Redis     *redis.Client
	Transport *http.Transport
	// Upgrade is called for each new version.
	Upgrade func(version int)

	attempts atomic.Int64
	working  sync.WaitGroup

	mu      sync.Mutex
	resting bool
	reports *json.Encoder
	traps   map[int]*trap
}

// Connect reaches no server yet. Nothing is ever closed: a worker ends with its process.
func Connect(ctx context.Context, setup wire.Setup, reports io.Writer) (*Worker, error) {
	config, err := pgxpool.ParseConfig(setup.DatabaseURL)
	if err != nil {
		return nil, fmt.Errorf("the worker's database: %w", err)
	}
	config.MaxConns, config.ConnConfig.DialFunc = poolSize, through(setup.PostgresSocket)
	pool, err := pgxpool.NewWithConfig(ctx, config)
	return &Worker{
		Setup: setup, Pool: pool,
		Redis: redis.NewClient(&redis.Options{Network: "unix", Addr: setup.RedisSocket}),
		Transport: &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return through(map[string]string{Careful + ":80": setup.CarefulSocket, Blind + ":80": setup.BlindSocket}[address])(ctx, network, address)
		}},
		reports: json.NewEncoder(reports), traps: map[int]*trap{},
	}, err
}

func through(socket string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
}

// Obey follows orders until the drill hangs up.
func (w *Worker) Obey(orders *json.Decoder) {
	w.report(wire.Report{News: wire.Ready, PID: os.Getpid()})
	for {
		var order wire.Order
		switch err := orders.Decode(&order); {
		case err != nil:
			return
		case order.Set != nil:
			w.set(*order.Set)
		case order.Upgrade != 0:
			w.Upgrade(order.Upgrade)
		case order.Rest:
			go w.rest()
		default:
			w.release(order.Release)
		}
	}
}

// Begin reports whether an attempt may begin. If so, End must follow it.
func (w *Worker) Begin() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.resting {
		w.working.Add(1)
	}
	return !w.resting
}

// End follows an attempt, and anything that it does after its commit.
func (w *Worker) End() { w.working.Done() }

func (w *Worker) rest() {
	w.mu.Lock()
	w.resting = true
	w.mu.Unlock()
	w.working.Wait()
	w.report(wire.Report{News: wire.Resting})
}

func (w *Worker) report(report wire.Report) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.reports.Encode(report) // if the drill has gone, Obey is about to return
}
