// Command invoicing is an example service: a nightly job that invoices and charges each tenant's
// customers once, on any number of replicas. docs/library/example.md walks through it.
//
// It reads DATABASE_URL, REDIS_URL, BILLING_URL, BILLING_SECRET, CONSOLE_OPERATOR and CONSOLE_VIEWER.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/jobsafety/jobsafety/infra/jobs"
)

//go:embed schema.sql
var schema string

// version goes up when a release writes checkpoints or rows that the one before cannot read.
const version = 1

var (
	migrate  = flag.Bool("migrate", false, "create the tables and exit")
	tenant   = flag.String("add-tenant", "", "make this tenant active and exit")
	attempts = flag.Int("attempts", 20, "the tries at a charge that is in doubt, after which a person must review it")
	listen   = flag.String("listen", "127.0.0.1:9090", "where to serve /metrics and the console")
	cron     = flag.String("cron", "0 2 * * *", "when to invoice, in UTC")
	period   = flag.Duration("period", 24*time.Hour, "the time that one invoice covers")
	timeout  = flag.Duration("timeout", 15*time.Second, "the limit on a lease, a commit and a call to the billing system")
)

func main() {
	flag.Parse()
	log := slog.Default().With("pid", os.Getpid())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal does not wait for the drain
	if err := run(ctx, log); err != nil {
		log.Error("stopped", "error", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, log *slog.Logger) error {
	databaseURL := os.Getenv("DATABASE_URL")
	if databaseURL == "" || *period <= 0 || *timeout <= 0 {
		return errors.New("it needs DATABASE_URL, and a positive -period and -timeout")
	}
	pool, err := pgxpool.New(ctx, databaseURL)
	if err != nil {
		return fmt.Errorf("DATABASE_URL: %w", err)
	}
	defer pool.Close()
	db := sqlx.NewDb(stdlib.OpenDBFromPool(pool), "pgx") // one pool serves sqlx and the jobs
	defer db.Close()

	if *migrate {
		if _, err := db.ExecContext(ctx, schema); err != nil {
			return err
		}
		return jobs.Migrate(ctx, pool)
	}

	options, err := redis.ParseURL(os.Getenv("REDIS_URL"))
	if err != nil {
		return errors.New("REDIS_URL must be like redis://host:6379") // the parser's error may quote a password
	}
	rdb := redis.NewClient(options)
	defer rdb.Close()

	billing := payments{os.Getenv("BILLING_URL"), os.Getenv("BILLING_SECRET"), &http.Client{Timeout: *timeout}}
	invoicer := invoicer{db: db, log: log, period: *period, usage: billing.usage}
	client, err := jobs.New(pool, rdb, jobs.Config{
		Version:   version,
		Jobs:      []jobs.Job{invoicer.job(*cron)},
		Providers: map[string]jobs.Provider{"billing": billing},
		OnReceipt: markPaid, OnDeclined: markDeclined, EffectRetry: jobs.Retry{MaxAttempts: *attempts},
		LeaseTTL: *timeout, CommitTimeout: *timeout, ProviderTimeout: *timeout,
		Logger: log, Metrics: prometheus.DefaultRegisterer,
	})
	switch {
	case err != nil:
		return err
	case *tenant != "": // a real service does this in the transaction of its sign-up
		return client.Authority(pool).SetTenant(ctx, *tenant, true)
	case billing.url == "":
		return errors.New("it needs BILLING_URL")
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return client.Run(ctx) }) // returns once running work has drained
	group.Go(func() error { return serve(ctx, pool, rdb) })
	return group.Wait()
}
