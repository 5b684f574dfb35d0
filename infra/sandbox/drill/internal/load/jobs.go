package load

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"
)

const (
	// streak is how many keys a worker triggers before it lets others in.
	streak = 50
	// knock is the mean time between the whole fleet's tries at a counter that is taken.
	knock = 100 * time.Millisecond
)

// Job is one of those that write a counter.
type Job struct {
	Name      string
	Counter   int
	Scheduled bool // it ticks every second; otherwise it is triggered
}

// Resource names the job's counter.
func (j Job) Resource() string { return fmt.Sprint("counter-", j.Counter) }

// Request is what may commit once.
func (j Job) Request(key string) string { return j.Name + "/" + key }

// Jobs gives each counter a scheduled job, and all but the last two triggered ones as well.
func (w *Worker) Jobs() (jobs []Job) {
	for counter := 1; counter <= w.Counters; counter++ {
		jobs = append(jobs, Job{fmt.Sprint("tick-", counter), counter, true})
		if counter < w.Counters {
			jobs = append(jobs, triggered(counter)...)
		}
	}
	return jobs
}

func triggered(counter int) []Job {
	return []Job{{fmt.Sprint("add-", counter), counter, false}, {fmt.Sprint("backfill-", counter), counter, false}}
}

// Trigger tries a key once, and reports whether it has committed, now or before.
type Trigger func(job Job, key string) bool

// Drive starts a loop of triggers for each counter that has them.
func (w *Worker) Drive(ctx context.Context, trigger Trigger) {
	for counter := 1; counter < w.Counters; counter++ {
		go w.drive(ctx, triggered(counter), trigger)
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
		for key := max(0, version-1); err == nil && key < version+streak; key++ {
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
