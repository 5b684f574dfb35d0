package jobs_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func onOneConnection(c *pgxpool.Config) { c.MaxConns = 1 }

// useEverything sends every kind of statement that a replica has.
func (w world) useEverything() {
	t, registry := w.t, prometheus.NewRegistry()
	config := only(jobs.Job{Cron: "@yearly", PerTenant: true, Retry: jobs.Retry{Backoff: 1e6}, Work: func(ctx context.Context, run *jobs.Run) error {
		if run.Checkpoint() == nil {
			return cmp.Or(run.CommitBatch(ctx, []byte{0, 1}, func(tx jobs.Tx) error { return readsTypes(ctx, t, tx) }), errBroken)
		}
		return run.Commit(ctx, func(tx jobs.Tx) error {
			return tx.Enqueue(ctx, jobs.Effect{Provider: "billing", Key: "a", Body: 1})
		})
	}})
	config.Region, config.Version, config.Metrics = et.Region, 1, registry
	config.Providers = map[string]jobs.Provider{"billing": newReceiver(t).hook()}
	config.OnReceipt = func(ctx context.Context, tx jobs.Tx, r jobs.Receipt) error { return w.note(ctx, r.Text)(tx) }
	w.start(config)
	w.Exec(`UPDATE jobsafety.tick_queue SET next_tick = '2020-01-01Z', due_at = now() WHERE namespace = $1`)
	w.await(w.commits(), "reply 1")
	w.await(lastOutcome, "COMMITTED")
	et.Must(t, w.Store.Operator(w.pool).RequestRun(t.Context(), "job", ""))
	w.await(requests, "0")
	w.want(executions, "FAILED DOMAIN_FAILURE,COMMITTED,FAILED DOMAIN_FAILURE")
	et.Want(t, "gauges read", gather(t, registry)["jobsafety_database_up"], 1)

	w.Exec(`UPDATE jobsafety.effect_records SET keep_until = '2000-01-01Z' WHERE namespace = $1`)
	store := *w.Store
	store.Pool = w.pool
	et.Must(t, store.Prune(t.Context(), 0))
	et.Must(t, store.PruneEffects(t.Context()))
	w.want(effects, "")
}

func TestEveryExecModeWorksOnOneConnection(t *testing.T) {
	for _, mode := range []pgx.QueryExecMode{
		pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeDescribeExec,
		pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
	} {
		t.Run(mode.String(), func(t *testing.T) {
			newWorld(t).withPool(func(c *pgxpool.Config) { c.MaxConns, c.ConnConfig.DefaultQueryExecMode = 1, mode }).useEverything()
		})
	}
}

func TestFieldPgBouncerInTransactionMode(t *testing.T) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			if os.Getenv("CI") != "" {
				t.Fatal("PgBouncer is not installed")
			}
			t.Skip("PgBouncer is not installed; install it to run this test")
		}
	}
	w := newWorld(t)
	dir, err := os.MkdirTemp("", "bouncer") //nolint:usetesting // a short path for a socket, which another account can enter
	et.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	et.Must(t, os.Chmod(dir, 0o777))

	server, file := w.Pool.Config().ConnConfig, filepath.Join(dir, "pgbouncer.ini")
	args := []string{"-q", file}
	if os.Geteuid() == 0 { // PgBouncer refuses root, and the test's server knows its clients by their account
		w.exec(`CREATE ROLE nobody LOGIN IN ROLE pg_read_all_data, pg_write_all_data`)
		defer w.exec(`DROP ROLE nobody`)
		server.User, args = "nobody", append(args, "-u", "nobody")
	}
	// The reset after each transaction wipes whatever a client might hope to find again.
	et.Must(t, os.WriteFile(file, fmt.Appendf(nil, `[databases]
* = host=%s port=%d user=%s
[pgbouncer]
unix_socket_dir = %s
listen_port = %[2]d
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
server_reset_query_always = 1
`, server.Host, server.Port, server.User, dir), 0o644))
	ctx, kill := context.WithCancel(context.Background())
	bouncer := exec.CommandContext(ctx, program, args...)
	bouncer.Stderr = t.Output()
	et.Must(t, bouncer.Start())
	t.Cleanup(func() {
		kill()
		_ = bouncer.Wait()
	})

	w = w.withPool(func(c *pgxpool.Config) {
		c.ConnConfig.Host, c.ConnConfig.DefaultQueryExecMode = dir, pgx.QueryExecModeExec
		delete(c.ConnConfig.RuntimeParams, "search_path")
	})
	servertest.Eventually(t, "PgBouncer to answer", func() bool { return w.pool.Ping(t.Context()) == nil })
	preparing := w.withPool(func(c *pgxpool.Config) {
		c.ConnConfig = w.pool.Config().ConnConfig
		c.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheStatement
	})
	et.WantText(t, preparing.client(only(jobs.Job{Work: w.noteTick})).Run(t.Context()), "default_query_exec_mode=exec")
	w.useEverything()
}
