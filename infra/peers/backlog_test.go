package peers

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// backlog is the jobs of a contender that fetches its own work.
type backlog struct {
	rig   *rig
	rows  chan int // so that no two jobs wait for one row
	ended chan error
}

func (r *rig) newBacklog(workers int) *backlog {
	b := &backlog{r, make(chan int, workers), make(chan error, 1<<16)}
	for row := range workers {
		b.rows <- row
	}
	return b
}

// work lends job a row.
func (b *backlog) work(job func(row int) error) error {
	row := <-b.rows
	err := job(row)
	b.rows <- row
	b.ended <- err
	return err
}

// drain measures n jobs from the end of the first, which leaves out starting up and waiting for the first poll.
func (b *backlog) drain(n int) result {
	await := func() {
		select {
		case err := <-b.ended:
			check(b.rig.tb, err)
		case <-time.After(stallLimit):
			b.rig.tb.Fatal("the backlog stalled")
		}
	}
	await()
	return b.rig.measure(func() servertest.Timings {
		for range n - 1 {
			await()
		}
		return make(servertest.Timings, n-1)
	})
}

// scheduled is one replica working through a tick that has fallen due for n tenants.
func scheduled(r *rig, workers int) heat {
	work := r.newBacklog(workers)
	client := r.client(jobs.Config{MaxJobs: workers, Jobs: []jobs.Job{{
		Name: "update", Resource: "rows", Cron: "@yearly", PerTenant: true,
		Work: func(ctx context.Context, run *jobs.Run) error {
			return work.work(func(row int) error {
				return run.Commit(ctx, func(tx jobs.Tx) error { return tx.ExecAtCommit(r.update, row) })
			})
		},
	}}})
	var year atomic.Int64
	return func(n int) result {
		ctx, stop := context.WithCancel(r.tb.Context())
		returned := make(chan error)
		go func() { returned <- client.Run(ctx) }()
		defer func() {
			stop()
			check(r.tb, <-returned)
		}()
		servertest.Eventually(r.tb, "the tenants' schedules", func() bool {
			must(r.pool.Exec(ctx, `INSERT INTO jobsafety.tenants (namespace, tenant, active)
SELECT namespace, generate_series(1, $2::int), true FROM jobsafety.namespaces WHERE namespace = $1 ON CONFLICT DO NOTHING`, r.name, n))(r.tb)
			return must(r.pool.Exec(ctx, `UPDATE jobsafety.tick_queue SET carried = ARRAY[make_date(2000 - $3, 1, 1)::timestamptz], due_at = now()
 WHERE namespace = $1 AND (SELECT count(*) FROM jobsafety.tick_queue WHERE namespace = $1) = $2`, r.name, n, year.Add(1)))(r.tb).RowsAffected() > 0
		})
		return work.drain(n)
	}
}

// durableQueue is DBOS working a queue. At its default of a second between polls, this would measure the polling.
func durableQueue(r *rig, workers int) heat {
	work := r.newBacklog(workers)
	app, _ := r.dbosApp(func(_ int, step func(int) error) error { return work.work(step) })
	must(dbos.RegisterQueue(app, "updates", dbos.WithWorkerConcurrency(workers), dbos.WithQueueBasePollingInterval(time.Millisecond)))(r.tb)
	return func(n int) result {
		tx := must(r.pool.Begin(r.tb.Context()))(r.tb) // so that the whole backlog appears at once
		var last dbos.WorkflowHandle[bool]
		for range n {
			last = must(dbos.Enqueue[bool](app, "updates", "update", 0, dbos.WithEnqueueTransaction(tx)))(r.tb)
		}
		check(r.tb, tx.Commit(r.tb.Context()))
		defer func() { must(last.GetResult())(r.tb) }()
		return work.drain(n)
	}
}

var fetching = []contender{{"river", queued}, {"dbos", durableQueue}, {"jobsafety", scheduled}}

func BenchmarkBacklog(b *testing.B) {
	for _, workers := range []int{8, 64} {
		b.Run(fmt.Sprintf("workers=%d", workers), func(b *testing.B) {
			all := race(b, startServers(b), fetching, workers, 5, 1500)
			rows := [][]string{{"", "a second", "round trips", "× River", "× DBOS"}}
			for _, c := range fetching {
				rs := all[c.name]
				rows = append(rows, strings.Fields(fmt.Sprintf("%s %.0f %.1f %.2f %.2f",
					c.name, rs.rate(), rs.trips(), rs.speedOver(all["river"]), rs.speedOver(all["dbos"]))))
			}
			printTable(b, rows)
		})
	}
}
