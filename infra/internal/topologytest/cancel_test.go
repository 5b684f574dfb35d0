package topologytest

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgxpool"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
	"github.com/jobsafety/jobsafety/infra/servertest/topology"
)

// PostgreSQL answers a cancelled wait for a synchronous standby with success, and a warning.
func TestACancelledWaitForTheStandbyLeavesTheOutcomeUnknown(t *testing.T) {
	t.Parallel()
	primary := topology.StartPostgres(t, nil)
	s := newService(t, primary.URL(), plainRedis(t))
	config := s.pool.Config()
	config.ConnConfig.RuntimeParams["client_min_messages"] = "error"
	config.ConnConfig.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: forever}
	}
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	et.Must(t, err)
	defer pool.Close()
	rdb := s.newRedis()
	defer rdb.Close()
	client, err := jobs.New(pool, rdb, jobs.Config{Namespace: t.Name(), Jobs: []jobs.Job{{
		Name: "close", Resource: "ledger", Work: func(ctx context.Context, run *jobs.Run) error {
			return run.Commit(ctx, func(tx jobs.Tx) error { return tx.ExecAtCommit(`INSERT INTO commits (key) VALUES ($1)`, run.Key) })
		},
	}}})
	et.Must(t, err)
	_, err = client.Trigger(t.Context(), "close", "warm")
	et.Must(t, err)
	primary.Exec(`ALTER SYSTEM SET synchronous_standby_names = 'absent'`, `SELECT pg_reload_conf()`)
	primary.Await(`SELECT current_setting('synchronous_standby_names') <> ''`)
	primary.Exec(`CHECKPOINT`) // backends learn of the setting from the checkpointer

	const waiting = ` FROM pg_stat_activity WHERE wait_event = 'SyncRep'`
	for _, by := range []string{"the caller", "an operator"} {
		ctx, cancel := context.WithCancel(t.Context())
		returned := make(chan error, 1)
		go func() {
			_, err := client.Trigger(ctx, "close", by)
			returned <- err
		}()
		s.await(`SELECT EXISTS (SELECT` + waiting + `)`)
		if by == "the caller" {
			cancel()
			s.await(`SELECT count(*) = 2 FROM commits`) // others see it once its wait has ended
		}
		servertest.Eventually(t, "the trigger to return", func() bool {
			s.number(`SELECT count(pg_cancel_backend(pid))` + waiting) // also the calls that ask what became of it
			return len(returned) > 0
		})
		cancel()
		et.WantError(t, <-returned, jobs.ErrOutcomeUnknown)
	}
}
