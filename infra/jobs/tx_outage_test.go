package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/faultnet"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

const (
	spentAttempts = `SELECT coalesce(sum(failures), 0) FROM jobsafety.ticks WHERE namespace = $1`
	terminateSQL  = `SELECT pg_terminate_backend(pg_backend_pid())` // 57P01, as in a restart
)

func TestAConnectionThatPostgreSQLEndsIsAnOutage(t *testing.T) {
	w := newWorld(t)
	for place, do := range map[string]work{
		"the job's own read": func(ctx context.Context, _ *jobs.Run) error {
			_, err := w.pool.Exec(ctx, terminateSQL)
			return fmt.Errorf("read the ledger: %w", err)
		},
		"a statement whose error the job replaces": committing(func(ctx context.Context, tx jobs.Tx) error {
			_, _ = tx.Exec(ctx, terminateSQL)
			return errBroken
		}),
		"a statement kept back": committing(func(_ context.Context, tx jobs.Tx) error { return tx.ExecAtCommit(terminateSQL) }),
		"database/sql": committing(func(ctx context.Context, tx jobs.Tx) error {
			_, err := tx.SQL().ExecContext(ctx, terminateSQL)
			return err
		}),
		"between two statements": committing(func(ctx context.Context, tx jobs.Tx) error {
			var pid int
			err := tx.QueryRow(ctx, `SELECT pg_backend_pid()`).Scan(&pid)
			w.exec(fmt.Sprintf(`SELECT pg_terminate_backend(%d, 60000)`, pid))
			return err
		}),
	} {
		result, _ := w.trigger(place, do)
		et.Want(t, place, result.Reason, jobs.FenceBackendFailure)
	}
	w.want(spentAttempts, "0")
}

func TestAJobThatEndsItsConnectionEveryTimeIsNotRetriedForEver(t *testing.T) {
	w := newWorld(t)
	client := w.client(only(jobs.Job{Work: committing(func(ctx context.Context, tx jobs.Tx) error { return execAll(ctx, tx, terminateSQL) })}))
	for _, want := range []jobs.Reason{jobs.FenceBackendFailure, jobs.FenceBackendFailure, jobs.FenceBackendFailure, jobs.DomainFailure} {
		result, _ := client.Trigger(t.Context(), "job", "k")
		et.Want(t, "reason", result.Reason, want)
	}
}

func TestALostLeaseIsNamedToTheJobAndToItsCaller(t *testing.T) {
	w := newWorld(t)
	var cause error
	config := only(jobs.Job{Work: func(ctx context.Context, _ *jobs.Run) error {
		w.expireLeases()
		<-ctx.Done()
		cause = context.Cause(ctx)
		return errBroken
	}})
	config.LeaseTTL = time.Second
	_, err := w.client(config).Trigger(t.Context(), "job", "k")
	et.WantError(t, cause, jobs.ErrLeaseLost)
	et.WantError(t, err, jobs.ErrLeaseLost)
	et.WantError(t, err, jobs.FenceBackendFailure)
}

// leak takes all of the pool's connections until ctx ends.
func (w world) leak(ctx context.Context, sql string) {
	for range w.pool.Stat().MaxConns() {
		conn, err := w.pool.Acquire(ctx)
		et.Must(w.t, err)
		context.AfterFunc(ctx, conn.Release)
		_, err = conn.Exec(ctx, sql)
		et.Must(w.t, err)
	}
}

// The job's Timeout is an hour, and the sick replica's call is still under way when its leases lapse.
func TestAReplicaThatCannotUsePostgreSQLLetsAnotherCommit(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ when, leak string }{
		"a silent proxy in the job's read":      {when: "read"},
		"a silent proxy in write":               {when: "write"},
		"a silent proxy at COMMIT":              {when: "COMMIT"},
		"leaked transactions in the job's read": {when: "read", leak: "BEGIN"},
		"leaked connections before Commit":      {when: "Commit", leak: "SELECT 1"},
	} {
		t.Run(name, func(t *testing.T) {
			healthy := newWorld(t)
			network := faultnet.New(t)
			sick := healthy.withPool(func(c *pgxpool.Config) {
				c.ConnConfig.DialFunc = func(ctx context.Context, kind, address string) (net.Conn, error) {
					conn, err := network.Dial(ctx, kind, address)
					if err == nil { // or pgx takes 15 seconds to close one that was silent
						context.AfterFunc(t.Context(), func() { _ = conn.Close() })
					}
					return conn, err
				}
			})
			leaking, stopLeaking := context.WithCancel(t.Context())
			defer stopLeaking()
			var struck atomic.Bool
			at := func(moment string) {
				switch {
				case moment != c.when:
					return
				case c.leak != "":
					sick.leak(leaking, c.leak)
				default:
					network.BlackHole()
				}
				struck.Store(true)
			}
			config := only(jobs.Job{Work: func(ctx context.Context, run *jobs.Run) error {
				at("read")
				if err := sick.pool.Ping(ctx); err != nil {
					return err
				}
				at("Commit")
				return run.Commit(ctx, func(tx jobs.Tx) error {
					defer at("COMMIT")
					err := execAll(ctx, tx, `LOCK commits`)
					at("write")
					return errors.Join(err, sick.note(ctx, "sick")(tx))
				})
			}})
			config.LeaseTTL, config.CommitTimeout = time.Second, time.Second
			client := sick.client(config)
			var returned atomic.Bool
			wait := async(func() (jobs.Result, error) {
				defer returned.Store(true)
				return client.Trigger(t.Context(), "job", "k")
			})
			eventually(t, "the fault", struck.Load)
			eventually(t, "the leases to lapse", func() bool { return healthy.heldLeases() == 0 })
			if c.when != "read" { // after a read it gives up on PostgreSQL at about the same moment, and may be first
				et.Want(t, "the sick replica had released them", returned.Load(), false)
			}
			et.Must(t, healthy.commit(func(ctx context.Context, tx jobs.Tx) error { return healthy.note(ctx, "healthy")(tx) }))

			network.Heal()
			stopLeaking()
			_, err := wait()
			et.Want(t, fmt.Sprintf("%v is the job's failure", err), err == nil || errors.Is(err, jobs.DomainFailure), false)
			healthy.want(healthy.commits(), "healthy")
			healthy.want(spentAttempts, "0")
		})
	}
}

func TestAJobWhoseSlowReadFillsThePoolKeepsItsLease(t *testing.T) {
	w := newWorld(t).withPool(onOneConnection)
	config := only(jobs.Job{Work: func(ctx context.Context, _ *jobs.Run) error {
		_, err := w.pool.Exec(ctx, `SELECT pg_sleep(4)`)
		return err
	}})
	config.LeaseTTL, config.CommitTimeout = 3*time.Second, 2*time.Second
	_, err := w.client(config).Trigger(t.Context(), "job", "k")
	et.Must(t, err)
}

func TestMoreCommitsThanConnectionsMayAllReadThePool(t *testing.T) {
	const tenants = 8
	w := newWorld(t)
	var calling, inside atomic.Int32
	client := w.client(only(jobs.Job{PerTenant: true, Work: func(ctx context.Context, run *jobs.Run) error {
		calling.Add(1)
		eventually(t, "every tenant to have claimed", func() bool { return calling.Load() == tenants })
		return run.Commit(ctx, func(tx jobs.Tx) error {
			inside.Add(1)
			eventually(t, "the pool to be nearly full", func() bool { return inside.Load() >= 3 })
			return errors.Join(w.note(ctx, "read")(tx), w.pool.Ping(ctx))
		})
	}}))
	for i := range tenants {
		et.Must(t, w.Operator.SetTenant(t.Context(), fmt.Sprint(i), true))
	}
	var all sync.WaitGroup
	for i := range tenants {
		all.Go(func() {
			_, err := client.TriggerTenant(t.Context(), "job", fmt.Sprint(i), "k")
			et.WantError(t, err, nil)
		})
	}
	all.Wait()
	w.want(`SELECT count(*) FROM `+w.schema()+`.commits`, fmt.Sprint(tenants))
}

func TestCommitTimeoutFreesAWriteThatWaitsForItsOwnConnection(t *testing.T) {
	w := newWorld(t).withPool(onOneConnection)
	config := only(jobs.Job{Work: committing(func(ctx context.Context, _ jobs.Tx) error { return w.pool.Ping(ctx) })})
	config.CommitTimeout = time.Second
	_, err := w.client(config).Trigger(t.Context(), "job", "k")
	et.WantError(t, err, jobs.DomainFailure)
	et.WantText(t, err, "outlasted CommitTimeout")
}

func TestAConnectionThatANewOneWouldCureIsDiscarded(t *testing.T) {
	for _, spoil := range []string{`SET default_transaction_read_only = on`, `DEALLOCATE ALL`, `SET ROLE pg_monitor`} {
		t.Run(spoil, func(t *testing.T) {
			w := newWorld(t).withPool(onOneConnection)
			client := w.client(only(jobs.Job{Work: func(ctx context.Context, run *jobs.Run) error {
				if run.Key == "trigger:spoiled" {
					_, err := w.pool.Exec(ctx, spoil)
					et.Must(t, err)
				}
				return run.Commit(ctx, func(tx jobs.Tx) error { return execAll(ctx, tx, `SELECT 1`) })
			}}))
			for _, step := range []struct {
				key  string
				want jobs.Reason
			}{{"before", ""}, {"spoiled", jobs.FenceBackendFailure}, {"after", ""}} {
				result, err := client.Trigger(t.Context(), "job", step.key)
				et.Want(t, fmt.Sprintf("%s (%v)", step.key, err), result.Reason, step.want)
			}
		})
	}
}
