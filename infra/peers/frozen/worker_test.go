package frozen

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
)

const (
	orderVariable = "JOBSAFETY_FROZEN_ORDER"

	// holderLease is long enough for a holder on a loaded machine to reach its point.
	holderLease = 3 * time.Second
	// successorLease outlasts any trial, so that only the holder loses anything.
	successorLease = time.Minute
	retryInterval  = 50 * time.Millisecond
)

var holderLeaseSQL = fmt.Sprintf("interval '%d ms'", holderLease.Milliseconds())

// A contender is one way to have replicas share tasks.
type contender struct {
	name string
	// open returns a function that reports whether a task has committed, having tried it if not.
	open               func(context.Context, *worker) (try, error)
	limitsTransactions bool

	// These are optional.
	migrate func(context.Context, *pgxpool.Pool) error
	overdue func(*testing.T, *pgxpool.Pool) bool // the successor may start
	settled func(*testing.T, *pgxpool.Pool) bool // the thawed holder has done all that it will
}

type try func(context.Context, task) (committed bool)

// An order tells a worker process what to do.
type order struct {
	Trial                 int
	DatabaseURL, RedisURL string
	World                 string // the schema, and the prefix in Redis
	Lease                 time.Duration
	PauseAt               point
	Tasks                 []task
}

// A status is what a worker has reported on its standard output.
type status struct {
	Paused  bool   `json:",omitempty"`
	Attempt string `json:",omitempty"` // how the attempt that paused ended
	Done    bool   `json:",omitempty"`
}

// A worker is the inside of a worker process. Holder and successor run the same code.
type worker struct {
	order
	guards guard
	pool   *pgxpool.Pool
	redis  *redis.Client

	paused, reported atomic.Bool
	proceed          chan struct{} // gets a value for each line that the test writes
}

func workerMain(encoded string) int {
	if err := work(context.Background(), encoded); err != nil {
		fmt.Fprintln(os.Stderr, "worker:", err)
		return 1
	}
	return 0
}

func work(ctx context.Context, encoded string) error {
	w := &worker{proceed: make(chan struct{})}
	if err := json.Unmarshal([]byte(encoded), &w.order); err != nil {
		return err
	}
	trial := trials[w.Trial]
	w.guards = trial.guards

	settings := map[string]string{}
	if w.guards.has(idleLimit) {
		settings["idle_in_transaction_session_timeout"] = strconv.FormatInt(w.transactionLimit().Milliseconds(), 10)
	}
	options, err := redis.ParseURL(w.RedisURL)
	if err != nil {
		return err
	}
	w.redis = redis.NewClient(options)
	if w.pool, err = connect(ctx, w.order, settings); err != nil {
		return err
	}
	try, err := trial.contender.open(ctx, w)
	if err != nil {
		return err
	}
	go w.doTasks(ctx, try)

	// The worker stays after its tasks, as a replica would. Its tasks can be done by
	// another worker while an attempt of its own is still held.
	input := bufio.NewScanner(os.Stdin)
	for input.Scan() {
		w.proceed <- struct{}{}
	}
	return input.Err()
}

func (w *worker) doTasks(ctx context.Context, try try) {
	retry := time.Tick(retryInterval)
	for _, task := range w.Tasks {
		for !try(ctx, task) {
			<-retry
		}
	}
	report(status{Done: true})
}

// transactionLimit is twice the lease, as in the defaults of infra/jobs.
func (w *worker) transactionLimit() time.Duration { return 2 * w.Lease }

// reach holds the worker at its point, the first time, until the test lets it go.
func (w *worker) reach(ctx context.Context, p point) {
	if p != w.PauseAt || w.paused.Swap(true) {
		return
	}
	report(status{Paused: true})
	<-w.proceed
	// The timer of a deadline that passed meanwhile races with this goroutine. Let it win.
	if deadline, ok := ctx.Deadline(); ok && time.Now().After(deadline) {
		<-ctx.Done()
	}
}

// ended reports how the attempt that paused has ended, and ignores every other.
func (w *worker) ended(how string) {
	if w.paused.Load() && !w.reported.Swap(true) {
		report(status{Attempt: how})
	}
}

// context is the one that the job passes to its statements.
func (w *worker) context(ctx context.Context) context.Context {
	if w.guards.has(ignoreCtx) {
		return context.WithoutCancel(ctx)
	}
	return ctx
}

func report(s status) {
	if json.NewEncoder(os.Stdout).Encode(s) != nil {
		os.Exit(1) // the test is gone
	}
}
