package wellknown

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/checkrun"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

// worker is what a design gets for one tick. It has a pool if the design asks for one, and otherwise one connection.
type worker struct {
	day                      string
	databaseURL, providerURL string
	db                       *pgx.Conn
	pool                     *pgxpool.Pool
	redis                    *redis.Client
}

// querier is a connection or a transaction.
type querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	Begin(ctx context.Context) (pgx.Tx, error)
}

type work func(context.Context, *worker) error

func program(run work, pooled bool) checkrun.Func {
	return func(ctx context.Context, getenv func(string) string) (err error) {
		w := &worker{day: getenv("JOBSAFETY_TICK"), databaseURL: getenv("DATABASE_URL"), providerURL: getenv("PROVIDER_URL")}
		w.redis = redis.NewClient(&redis.Options{Addr: getenv("REDIS_HOST") + ":" + getenv("REDIS_PORT"), Protocol: 2, DisableIdentity: true, DialerRetries: 1})
		defer w.redis.Close()
		defer context.AfterFunc(ctx, func() { _ = w.redis.Close() })() // a killed worker retries nothing
		if pooled {
			if w.pool, err = pgxpool.New(ctx, w.databaseURL); err != nil {
				return err
			}
			defer w.pool.Close()
		} else {
			if w.db, err = pgx.Connect(ctx, w.databaseURL); err != nil {
				return err
			}
			defer w.db.Close(ctx)
		}
		return run(ctx, w)
	}
}

// deleteIfOwner may fail, since the lock then runs out by itself.
func (w *worker) deleteIfOwner(ctx context.Context, key, owner string) {
	w.redis.Eval(ctx, `if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end return 0`, []string{key}, owner)
}

// direct keeps no connection, and uses no proxy of the environment.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func (w *worker) charge(ctx context.Context, invoice, idempotencyKey string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.providerURL+"/charges", strings.NewReader(`{"invoice":"`+invoice+`","cents":500}`))
	if err != nil {
		return err
	}
	request.Header.Set("Idempotency-Key", idempotencyKey)
	response, err := direct.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the provider answered %s", response.Status)
	}
	return nil
}

func (w *worker) runTick(ctx context.Context, job jobs.Job) error {
	tick, err := time.Parse(time.DateOnly, w.day)
	if err != nil {
		return err
	}
	client, err := jobs.New(w.pool, w.redis, jobs.Config{Jobs: []jobs.Job{job}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	_, err = client.RunTick(ctx, job.Name, "", tick)
	return err
}
