// Package goose_test is in this module so that goose is not a requirement of the library.
package goose_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"testing"
	"testing/fstest"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/backend"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/upgradetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

func TestRunAcceptsWhatGooseAppliedOfThePrintedSQL(t *testing.T) {
	for from, open := range map[int]func(testing.TB) *pgxpool.Pool{0: upgradetest.EmptyDatabase, 7: upgradetest.Restore} {
		pool := open(t)
		script, err := backend.MigrationScript(from)
		et.Must(t, err)
		provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), fstest.MapFS{
			"00001_jobsafety.sql": {Data: []byte(script)},
			"00002_orders.sql":    {Data: []byte("-- +goose Up\nCREATE TABLE orders ();\n")},
		})
		et.Must(t, err)
		_, err = provider.Up(t.Context())
		et.Must(t, errors.Join(err, provider.Close()))
		_, err = pool.Exec(t.Context(), `TABLE public.orders`) // the service's next migration is in its usual schema
		et.Must(t, err)
		runOneTick(t, pool)
	}
}

func runOneTick(t *testing.T, pool *pgxpool.Pool) {
	options, err := redis.ParseURL(servertest.Shared(t).RedisURL)
	et.Must(t, err)
	rdb := redis.NewClient(options)
	defer rdb.Close()

	ctx, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	committed := errors.New("a tick committed")
	client, err := jobs.New(pool, rdb, jobs.Config{Logger: slog.New(slog.DiscardHandler), Jobs: []jobs.Job{{
		Name: "pulse", Resource: "pulse", Cron: "@every 1s",
		Work: func(ctx context.Context, run *jobs.Run) error {
			stop(errors.Join(committed, run.Commit(ctx, func(jobs.Tx) error { return nil })))
			return nil
		},
	}}})
	et.Must(t, err)
	et.Must(t, client.Run(ctx))
	et.Want(t, "why Run ended", context.Cause(ctx).Error(), committed.Error())
}
