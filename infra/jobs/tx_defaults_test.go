package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/faultnet"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

// withDefault is the world on a pool whose sessions start with a setting, as under ALTER DATABASE.
func (w world) withDefault(name, value string) world {
	return w.withPool(func(c *pgxpool.Config) { c.ConnConfig.RuntimeParams[name] = value })
}

func TestCommitTimeoutHoldsWhateverTheDatabaseAllows(t *testing.T) {
	w := newWorld(t)
	if w.read(`SELECT current_setting('transaction_timeout', true) IS NULL`) == "true" {
		t.Skip("transaction_timeout came with PostgreSQL 17")
	}
	network := faultnet.New(t)
	w = w.withPool(func(c *pgxpool.Config) {
		c.ConnConfig.RuntimeParams["transaction_timeout"], c.ConnConfig.DialFunc = "10min", network.Dial
	})
	config := only(jobs.Job{Work: committing(func(ctx context.Context, tx jobs.Tx) error {
		var pid string
		err := tx.QueryRow(ctx, `SELECT pg_backend_pid()::text`).Scan(&pid)
		network.HoldRequest("held") // the server's end stays open, so only its own timer can end the transaction
		_ = execAll(ctx, tx, `SELECT 'held'`)
		w.await(`SELECT count(*) FROM pg_stat_activity WHERE pid = `+pid, "0")
		return err
	})})
	config.CommitTimeout = time.Second
	_, err := w.client(config).Trigger(t.Context(), "job", "k")
	et.WantError(t, err, jobs.FenceBackendFailure)
}

func TestIdlingPastTheDatabasesLimitCostsAnAttempt(t *testing.T) {
	w := newWorld(t).withDefault("idle_in_transaction_session_timeout", "300ms")
	for _, next := range [][]string{nil, {`SELECT 1`}} {
		err := w.commit(func(ctx context.Context, tx jobs.Tx) error {
			var pid string
			err := tx.QueryRow(ctx, `SELECT pg_backend_pid()::text`).Scan(&pid)
			answered := time.Now()
			w.await(`SELECT count(*) FROM pg_stat_activity WHERE pid = `+pid, "0")
			// The server began to count before its answer was read, and a job on the edge is excused.
			eventually(t, "the limit to pass for the client too", func() bool { return time.Since(answered) >= 300*time.Millisecond })
			return errors.Join(err, execAll(ctx, tx, next...))
		})
		et.WantError(t, err, jobs.DomainFailure)
		et.WantText(t, err, "idle_in_transaction_session_timeout")
	}
	w.want(spentAttempts, "2")
}

func TestWaitingForAnOperatorCostsNoAttemptWhateverTheTimeouts(t *testing.T) {
	for _, setting := range []string{"lock_timeout", "statement_timeout"} {
		t.Run(setting, func(t *testing.T) {
			w := newWorld(t).withDefault(setting, "500ms")
			operator := w.Begin()
			et.Must(t, w.Store.Authority(operator).SetTenant(t.Context(), "newcomer", true))
			config := only(jobs.Job{Work: committing(func(ctx context.Context, tx jobs.Tx) error { return w.note(ctx, "done")(tx) })})
			config.CommitTimeout = time.Second
			result, _ := w.client(config).Trigger(t.Context(), "job", "k")
			et.Want(t, "past CommitTimeout", result.Reason, jobs.FenceBackendFailure)
			w.want(spentAttempts, "0")

			committed := async(func() (jobs.Result, error) { return w.trigger("k", config.Jobs[0].Work) })
			w.await(`SELECT count(*) FROM pg_stat_activity WHERE application_name = $1 AND wait_event = 'advisory' AND query_start < now() - interval '600ms'`, "1")
			et.Must(t, operator.Commit(t.Context()))
			_, err := committed()
			et.Must(t, err)
			w.want(w.commits(), "done")
		})
	}
}

func TestTheEngineWorksWithAnyTextFormats(t *testing.T) {
	t.Parallel()
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		t.Run(mode.String(), func(t *testing.T) {
			w := newWorld(t).withPool(func(c *pgxpool.Config) {
				c.ConnConfig.DefaultQueryExecMode = mode
				for setting := range strings.SplitSeq("DateStyle=SQL, DMY;IntervalStyle=iso_8601;bytea_output=escape;TimeZone=Asia/Kolkata", ";") {
					name, value, _ := strings.Cut(setting, "=")
					c.ConnConfig.RuntimeParams[name] = value
				}
			})
			config := only(jobs.Job{Cron: "@yearly", Retry: jobs.Retry{Backoff: time.Millisecond}, Work: func(ctx context.Context, run *jobs.Run) error {
				if run.Checkpoint() == nil {
					return errors.Join(run.CommitBatch(ctx, []byte{0, 255}, func(tx jobs.Tx) error {
						return tx.ExecAtCommit(`INSERT INTO commits (entry) VALUES (date '2026-02-01')`)
					}), errBroken)
				}
				return run.Commit(ctx, func(tx jobs.Tx) error {
					return tx.Enqueue(ctx, jobs.Effect{Provider: "billing", Key: fmt.Sprintf("%s %d", run.Tick.Format("01-02 15:04"), run.Checkpoint()), Body: 1})
				})
			}})
			config.Providers = map[string]jobs.Provider{"billing": newReceiver(t).hook()}
			w.start(config)
			w.makeDue()
			w.await(effects, "01-01 00:00 [0 255] CONFIRMED")
			w.want(w.commits(), "01/02/2026") // the job keeps the database's own
		})
	}
}
