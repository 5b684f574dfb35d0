package peers

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

// heat runs n jobs.
type heat func(n int) result

// result is one heat's. All but the timings are per job.
type result struct {
	seconds, trips, allocations float64
	timings                     servertest.Timings
}

// reading is the counters at one moment.
type reading struct {
	at                 time.Time
	trips, allocations float64
}

func (r *rig) read() reading {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return reading{time.Now(), float64(r.trips.Load()), float64(memory.Mallocs)}
}

// since is the cost of each of the n jobs between two readings.
func (to reading) since(from reading, n int) result {
	jobs := float64(n)
	return result{seconds: to.at.Sub(from.at).Seconds() / jobs, trips: (to.trips - from.trips) / jobs, allocations: (to.allocations - from.allocations) / jobs}
}

// measure runs work, which returns a timing for each job.
func (r *rig) measure(work func() servertest.Timings) result {
	before := r.read()
	timings := work()
	measured := r.read().since(before, len(timings))
	measured.timings = timings
	return measured
}

// inLoops is a heat in which each worker calls job with its own number, without pause.
func (r *rig) inLoops(workers int, job func(ctx context.Context, worker int) error) heat {
	return func(n int) result {
		return r.measure(func() servertest.Timings {
			timings := make(servertest.Timings, n)
			var taken atomic.Int64
			loops, ctx := errgroup.WithContext(r.tb.Context())
			for worker := range workers {
				loops.Go(func() error {
					for i := taken.Add(1); i <= int64(n); i = taken.Add(1) {
						began := time.Now()
						if err := job(ctx, worker); err != nil {
							return err
						}
						timings[i-1] = time.Since(began)
					}
					return nil
				})
			}
			check(r.tb, loops.Wait())
			return timings
		})
	}
}

// results has one entry for each round.
type results []result

// interleave runs each heat once to warm up, and then once a round, with another going first each time.
func interleave(heats []heat, rounds, n int) []results {
	all := make([]results, len(heats))
	for round := range 1 + rounds {
		for turn := range heats {
			i := (round + turn) % len(heats)
			runtime.GC() // nobody pays for another's garbage
			if result := heats[i](n); round > 0 {
				all[i] = append(all[i], result)
			}
		}
	}
	return all
}

func (rs results) median(of func(result) float64) float64 {
	values := make([]float64, len(rs))
	for i, r := range rs {
		values[i] = of(r)
	}
	return median(values)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (rs results) rate() float64  { return 1 / rs.median(func(r result) float64 { return r.seconds }) }
func (rs results) trips() float64 { return rs.median(func(r result) float64 { return r.trips }) }

func (rs results) allocations() float64 {
	return rs.median(func(r result) float64 { return r.allocations })
}

// speedOver compares rates round by round, so that a slow spell of the machine cancels out.
func (rs results) speedOver(other results) float64 {
	ratios := make([]float64, len(rs))
	for i := range rs {
		ratios[i] = other[i].seconds / rs[i].seconds
	}
	return median(ratios)
}

func (rs results) milliseconds(quantile float64) float64 {
	var all servertest.Timings
	for _, r := range rs {
		all = append(all, r.timings...)
	}
	return all.Quantile(quantile).Seconds() * 1000
}
