package load

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path"
	"strconv"
	"time"
)

const (
	// streak is how many keys a worker triggers before it lets others in.
	streak = 50
	// knock is the mean time between the whole fleet's tries at a counter that is taken.
	knock = 100 * time.Millisecond
)

// Job is one of those that write a counter. The tenants' counters share their jobs.
type Job struct {
	Name, Resource string
	Tenant         string
	Counter        int
	Parts          int  // the commits of one key; each adds one
	Scheduled      bool // it ticks every second; otherwise it is triggered
}

// Request is what may commit once.
func (j Job) Request(key string) string { return path.Join(j.Name, j.Tenant, key) }

// Jobs gives each counter a scheduled job, and all but the last two triggered ones as well.
func (w *Worker) Jobs() (jobs []Job) {
	for counter := 1; counter <= w.Counters; counter++ {
		tick := w.job("tick", counter)
		tick.Scheduled = true
		if jobs = append(jobs, tick); counter < w.Counters {
			jobs = append(jobs, w.triggered(counter)...)
		}
	}
	return jobs
}

func (w *Worker) triggered(counter int) []Job {
	return []Job{w.job("add", counter), w.job("backfill", counter)}
}

func (w *Worker) job(verb string, counter int) Job {
	j := Job{Resource: fmt.Sprint("counter-", counter), Tenant: w.Tenants[counter], Counter: counter, Parts: 1}
	if j.Tenant != "" {
		j.Resource = "tenant-counter"
	}
	if counter == w.BatchCounter {
		j.Parts = 3
	}
	j.Name = verb + "-" + j.Resource
	return j
}

// Trigger tries a key once, and reports whether it has committed, now or before.
type Trigger func(job Job, key string) bool

// Drive starts a loop of triggers for each counter that has them.
func (w *Worker) Drive(ctx context.Context, trigger Trigger) {
	for counter := 1; counter < w.Counters; counter++ {
		go w.drive(ctx, w.triggered(counter), trigger)
	}
}

// drive takes its keys from the counter's version, so every worker goes for the same ones. It
// starts one back, as a redelivered message would. A successor picks the same job as a frozen
// holder only half of the time; otherwise "once per key" would mask a missing fence.
//
//nolint:gosec // the randomness only spreads the load
func (w *Worker) drive(ctx context.Context, jobs []Job, trigger Trigger) {
	turn := knock * time.Duration(w.Workers)
	for Pause(ctx, turn/2+rand.N(turn)) && w.Begin() {
		job := jobs[rand.N(len(jobs))]
		var version int
		err := w.Pool.QueryRow(ctx, `SELECT version FROM counters WHERE number = $1`, job.Counter).Scan(&version)
		for key := max(0, version/job.Parts-1); err == nil && key < (version+streak)/job.Parts; key++ {
			if !trigger(job, strconv.Itoa(key)) {
				break
			}
		}
		w.End()
	}
}

// Pause reports whether d passed before ctx ended.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
