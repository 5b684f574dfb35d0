package peers

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jobsafety/jobsafety/infra/jobs"
)

// ticking is a heat of scheduled ticks. Every job is behind, so the replicas never idle.
// They share a process and its pools, and have 16 executions going between them.
func ticking(r *rig, jobCount, replicaCount int) heat {
	var (
		current *stretch
		joined  sync.Map // the replicas that have started; the stretch waits for all of them
		absent  atomic.Int64
	)
	replicas := make([]*jobs.Client, replicaCount)
	for i := range replicas {
		defined := r.jobs(jobCount, "@every 1s", func(ctx context.Context, tx jobs.Tx, update string, row int) error {
			if _, again := joined.LoadOrStore(i, true); !again {
				absent.Add(-1)
			} else if absent.Load() == 0 {
				current.count()
			}
			return atCommit(ctx, tx, update, row)
		})
		for j := range defined {
			defined[j].CatchUp = 200
		}
		replicas[i] = r.client(jobs.Config{Jobs: defined, MaxJobs: 16 / replicaCount})
	}
	run := func(n int, replicas ...*jobs.Client) result {
		must(r.pool.Exec(r.tb.Context(), `UPDATE jobsafety.tick_queue SET next_tick = next_tick - interval '200 s', due_at = now()`))(r.tb)
		must(r.pool.Exec(r.tb.Context(), `TRUNCATE jobsafety.ticks`))(r.tb) // so that those ticks can run again
		current = r.newStretch(n)
		joined.Clear()
		absent.Store(int64(len(replicas)))
		return current.run(replicas...)
	}
	run(1, replicas[0]) // registers the jobs
	return func(n int) result { return run(n, replicas...) }
}

func BenchmarkScale(b *testing.B) {
	sizes := []struct{ jobs, replicas int }{{100, 2}, {10_000, 2}, {100, 16}, {10_000, 16}}
	var heats []heat
	for _, size := range sizes { // each has servers to itself, so that none meets another's rows
		heats = append(heats, ticking(newRig(b, startServers(b), 24, size.jobs), size.jobs, size.replicas))
	}
	all := interleave(heats, 3, 4000)
	rows := [][]string{{"jobs", "replicas", "ticks a second", "round trips", "allocations", "cost over the first"}}
	for i, rs := range all {
		rows = append(rows, strings.Fields(fmt.Sprintf("%d %d %.0f %.1f %.0f %.2f",
			sizes[i].jobs, sizes[i].replicas, rs.rate(), rs.trips(), rs.allocations(), all[0].speedOver(rs))))
	}
	printTable(b, rows)
}
