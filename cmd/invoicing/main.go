// Command invoicing is an example service: a nightly job that invoices and charges each
// customer once, on any number of replicas. docs/library/example.md walks through it.
//
// It reads DATABASE_URL, REDIS_URL, BILLING_URL and, to sign charges, BILLING_SECRET.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/jobsafety/jobsafety/infra/jobs"
)

//go:embed schema.sql
var schema string

var (
	migrate = flag.Bool("migrate", false, "create the tables and exit")
	listen  = flag.String("listen", "127.0.0.1:9090", "where to serve /metrics")
	cron    = flag.String("cron", "0 2 * * *", "when to invoice, in UTC")
	period  = flag.Duration("period", 24*time.Hour, "the time that one invoice covers")
	timeout = flag.Duration("timeout", 15*time.Second, "the limit on a lease, a commit and a call to the billing system")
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
	databaseURL, billingURL := os.Getenv("DATABASE_URL"), os.Getenv("BILLING_URL")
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

	invoicer := invoicer{db: db, log: log, period: *period, billingURL: billingURL, http: &http.Client{Timeout: *timeout}}
	client, err := jobs.New(pool, rdb, jobs.Config{
		Jobs: []jobs.Job{{
			Name: "invoice-customers", Cron: *cron, Resource: "invoices", Work: invoicer.work,
			CatchUp: 7, // each night has its own invoices, so an outage must not skip one
		}},
		Providers: map[string]jobs.Provider{"billing": jobs.Webhook{
			URL: billingURL + "/charges", LookupURL: billingURL + "/charges/{id}",
			DeduplicatesFor: 24 * time.Hour, Secret: os.Getenv("BILLING_SECRET"),
		}},
		OnReceipt: markPaid,
		LeaseTTL:  *timeout, CommitTimeout: *timeout, ProviderTimeout: *timeout,
		Logger: log, Metrics: prometheus.DefaultRegisterer,
	})
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return client.Run(ctx) }) // returns once running work has drained
	group.Go(func() error { return serveMetrics(ctx, log) })
	return group.Wait()
}

func serveMetrics(ctx context.Context, log *slog.Logger) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *listen)
	if err != nil {
		return err
	}
	log.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.Handler())
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
