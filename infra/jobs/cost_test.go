package jobs_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

const (
	historySQL = `WITH n AS (SELECT $1::text AS namespace, $2 || i AS name FROM generate_series(1, 5000) i),
a AS (INSERT INTO jobsafety.ticks (namespace, owner, job, tenant, key, conflict_key, tick, outcome, execution_id, keep_until)
      SELECT namespace, name, 'job', '', name, 'ledger', now(), 'COMMITTED', nextval('jobsafety.execution_ids'), 'infinity' FROM n),
u AS (INSERT INTO jobsafety.other_executions (namespace, owner, job, tenant, trigger_key, conflict_key, state)
      SELECT namespace, 'failed ' || name, 'job', '', name, 'ledger', 'FAILED' FROM n),
c AS (INSERT INTO jobsafety.resources (namespace, conflict_key, claimed_token, idle) SELECT namespace, name, 1, true FROM n),
d AS (INSERT INTO jobsafety.effect_records (namespace, operation_id, owner, tenant, source, provider, route, effect_key, body, created_at, outcome)
      SELECT namespace, name, name, '', '', 'sink', '', name, '', now(), nullif($3, 'PENDING') FROM n RETURNING *),
q AS (INSERT INTO jobsafety.effect_queue (id, namespace, operation_id, provider, route, due_at, scheduled_at)
      SELECT id, namespace, operation_id, provider, (SELECT max(id) FROM jobsafety.routes), now() + interval '1 day', now() FROM d WHERE outcome IS NULL)
SELECT`

	rowsReadSQL = `SELECT coalesce(string_agg(format('%s: %s', name, n), ', '), '') FROM (
  SELECT indexrelname, idx_tup_read FROM pg_stat_user_indexes UNION ALL SELECT relname, seq_tup_read FROM pg_stat_user_tables
) read (name, n) WHERE n >= 5000 AND $1 <> ''`
)

// A connection keeps the plans that it made while the tables were small, or while the outbox was
// empty. Those plans must find a row by its key, however much has been written since.
func TestPlansMadeEarlyDoNotReadWhatComesLater(t *testing.T) {
	for name, age := range map[string]func(*et.World){
		"a new database": func(*et.World) {},
		"an outbox with nothing open": func(w *et.World) {
			w.Exec(historySQL, "old", "CONFIRMED")
			_, err := w.Pool.Exec(t.Context(), `ANALYZE`)
			et.Must(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := world{World: et.On(t, servertest.Private(t)), t: t, polls: &polls{}}
			w.exec(`ALTER SYSTEM SET autovacuum = off`) // it would have the plans made again
			w.exec(`SELECT pg_reload_conf()`)
			w.rdb = w.Redis
			w = w.withPool(func(c *pgxpool.Config) { c.MaxConns = 1 })
			age(w.World)

			var confirmed atomic.Int64
			config := only(jobs.Job{Work: func(ctx context.Context, run *jobs.Run) error {
				return run.Commit(ctx, func(tx jobs.Tx) error {
					if run.Key == engine.TriggerKey("fails") {
						return errors.New("so that it is settled and recorded")
					}
					return tx.Enqueue(ctx, jobs.Effect{Provider: "sink", Key: run.Key, Body: 1})
				})
			}})
			config.Providers = map[string]jobs.Provider{"sink": sink{}}
			config.OnReceipt = func(context.Context, jobs.Tx, jobs.Receipt) error {
				confirmed.Add(1)
				return nil
			}
			w.start(config)
			client := w.client(config)
			work := func() {
				for range 10 { // PostgreSQL settles on a plan after five
					n := confirmed.Load()
					_, err := client.Trigger(t.Context(), "job", strconv.FormatInt(n, 10))
					et.Must(t, err)
					_, err = client.Trigger(t.Context(), "job", "fails")
					et.WantError(t, err, jobs.DomainFailure)
					servertest.Eventually(t, "the receipt", func() bool { return confirmed.Load() > n })
				}
			}
			onItsConnection := func(sql string, args ...any) {
				_, err := w.pool.Exec(t.Context(), sql, args...)
				et.Must(t, err)
			}
			flush := func() {
				onItsConnection(`SELECT pg_stat_force_next_flush()`)
				onItsConnection(`SELECT`) // answered only after the flush
			}

			work()
			onItsConnection(historySQL, w.Store.Namespace, "new", "PENDING")
			flush()
			w.exec(`SELECT pg_stat_reset()`)
			work()
			flush()
			et.Want(t, "tables and indexes that were read through", et.Value[string](w.World, rowsReadSQL), "")
			et.Want(t, "statistics have arrived", et.Value[bool](w.World,
				`SELECT idx_scan >= 10 FROM pg_stat_user_indexes WHERE indexrelname = 'effect_queue_pkey' AND $1 <> ''`), true)
		})
	}
}

func TestANewJobNameReadsNoneOfTheHistory(t *testing.T) {
	t.Parallel()
	w := et.Metered(t)
	for _, size := range []int{2_000, 20_000} {
		w.Exec(`INSERT INTO jobsafety.ticks (namespace, job, tenant, key, tick, outcome, finished_at, keep_until)
SELECT $1, 'old', '', 'trigger:' || n, now(), 'COMMITTED', now(), 'infinity' FROM generate_series(1, ` + strconv.Itoa(size) + `) n ON CONFLICT DO NOTHING`)
		_, err := w.Pool.Exec(t.Context(), `ANALYZE`)
		et.Must(t, err)
		cost := w.Measure(func() {
			et.Must(t, w.Store.StoredNames(t.Context(), []postgres.Definition{{Name: "new" + strconv.Itoa(size)}, {Name: "old"}}))
		})
		if cost.Read > 50 {
			t.Errorf("beside %d ticks it read %d rows", size, cost.Read)
		}
	}
}

func TestTriggersThatFindTheirResourceTakenCostPostgreSQLNothing(t *testing.T) {
	t.Parallel()
	w, busy := et.Metered(t), newGate(t)
	wait := func(context.Context, *jobs.Run) error {
		busy.pass()
		return nil
	}
	client, err := jobs.New(w.Pool, w.Redis, jobs.Config{Namespace: w.Store.Namespace, LeaseTTL: time.Hour, Jobs: []jobs.Job{
		{Name: "0", Resource: "ledger", Work: wait}, {Name: "1", Resource: "ledger", Work: wait},
	}})
	et.Must(t, err)
	winner := async(func() (jobs.Result, error) { return client.Trigger(t.Context(), "0", "winner") })
	busy.await()
	for _, size := range []int{20, 200} {
		et.Want(t, "the losers' cost", w.Measure(func() {
			var losers sync.WaitGroup
			for i := range size {
				losers.Go(func() {
					_, err := client.Trigger(t.Context(), strconv.Itoa(i%2), strconv.Itoa(i))
					if !errors.Is(err, jobs.LeaderContended) && !errors.Is(err, jobs.FenceContended) {
						t.Errorf("a loser got %v", err)
					}
				})
			}
			losers.Wait()
		}), et.Cost{})
	}
	busy.open()
	_, err = winner()
	et.Must(t, err)
}

// sink applies everything.
type sink struct{ jobs.Provider }

func (sink) Guarantees() jobs.Guarantees { return jobs.Guarantees{} }

func (sink) Send(context.Context, string, []byte) (jobs.Reply, error) {
	return jobs.Reply{Answer: jobs.Applied}, nil
}
