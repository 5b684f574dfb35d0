package frozen

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

// A world is one trial's schema, as the test sees it.
type world struct {
	t    *testing.T
	pool *pgxpool.Pool
	base order
}

// An outcome is what PostgreSQL shows of a trial.
type outcome struct {
	counter int
	twice   bool // task A committed more than once
	stale   bool // a commit was computed from a value that another had replaced
	blocked bool // the successor was waiting for the frozen holder's lock at the thaw
}

var worlds atomic.Int64

func newWorld(t *testing.T, index int) *world {
	servers, trial := servertest.Shared(t), trials[index]
	name := fmt.Sprint("frozen_", worlds.Add(1))
	base := order{Trial: index, DatabaseURL: servers.DatabaseURL, RedisURL: servers.RedisURL, World: name}
	pool, err := connect(t.Context(), base, nil)
	check(t, err)
	t.Cleanup(pool.Close)

	_, err = pool.Exec(t.Context(), "CREATE SCHEMA "+name+";"+counterSchema)
	check(t, err)
	if trial.guards.has(uniqueKey) {
		_, err = pool.Exec(t.Context(), `CREATE UNIQUE INDEX ON journal (task)`)
		check(t, err)
	}
	if migrate := trial.contender.migrate; migrate != nil {
		check(t, migrate(t.Context(), pool))
	}
	return &world{t, pool, base}
}

func connect(ctx context.Context, o order, settings map[string]string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(o.DatabaseURL)
	if err != nil {
		return nil, err
	}
	config.MaxConns = 4
	config.ConnConfig.RuntimeParams["search_path"] = o.World
	config.ConnConfig.RuntimeParams["application_name"] = o.World
	maps.Copy(config.ConnConfig.RuntimeParams, settings)
	return pgxpool.NewWithConfig(ctx, config)
}

func (w *world) order(lease time.Duration, pauseAt point, tasks ...task) order {
	o := w.base
	o.Lease, o.PauseAt, o.Tasks = lease, pauseAt, tasks
	return o
}

// blocked reports whether a session waits for a transaction that has sat idle for a
// whole lease, which only the frozen holder's does.
func (w *world) blocked() bool {
	return holds(w.t, w.pool, `
		SELECT EXISTS (
			SELECT FROM pg_stat_activity waiter, pg_stat_activity holder
			WHERE waiter.application_name = current_schema() AND holder.pid = ANY (pg_blocking_pids(waiter.pid))
			  AND holder.state = 'idle in transaction' AND holder.state_change < now() - `+holderLeaseSQL+`)`)
}

// judge reads the outcome from the business tables alone.
func (w *world) judge() outcome {
	type commit struct {
		Task        task
		Read, Wrote int
	}
	rows, _ := w.pool.Query(w.t.Context(), `SELECT task, read, wrote FROM journal ORDER BY id`)
	journal, err := pgx.CollectRows(rows, pgx.RowToStructByPos[commit])
	check(w.t, err)

	var got outcome
	check(w.t, w.pool.QueryRow(w.t.Context(), `SELECT value FROM counter`).Scan(&got.counter))
	value, commits := 0, map[task]int{}
	for _, c := range journal {
		got.stale = got.stale || c.Read != value
		value = c.Wrote
		commits[c.Task]++
	}
	if commits[taskA] == 0 || commits[taskB] != 1 || value != got.counter {
		w.t.Fatalf("no trial should end with the counter at %d and the journal %+v", got.counter, journal)
	}
	got.twice = commits[taskA] > 1
	return got
}

func holds(t *testing.T, pool *pgxpool.Pool, query string) (yes bool) {
	t.Helper()
	check(t, pool.QueryRow(t.Context(), query).Scan(&yes))
	return yes
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
