package sandbox_test

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// BenchmarkExplore searches each scenario to its own bounds, and fails on any violation.
func BenchmarkExplore(b *testing.B) {
	for _, s := range must(scenario.BuiltIn())(b) {
		b.Run(s.Name, func(b *testing.B) {
			r := newRig(b)
			alone, together := bareRate(b, 1), bareRate(b, 8)
			found := r.explore(b, s.Spec(gate.Safe, 0), s.Bounds)
			alone, together = (alone+bareRate(b, 1))/2, (together+bareRate(b, 8))/2
			if found.Violating > 0 {
				b.Errorf("%d schedules are violating:\n%s", found.Violating, found.Counterexample.Spec.AsScenario().Format())
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)

			rate := float64(found.Schedules) / found.Elapsed.Seconds()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(found.Schedules), "schedules")
			b.ReportMetric(found.Elapsed.Seconds(), "s")
			b.ReportMetric(rate, "schedules/s")
			b.ReportMetric(rate/alone, "×bare-1")
			b.ReportMetric(rate/together, "×bare-8")
			b.ReportMetric(float64(memory.HeapSys)/1e6, "peak-heap-MB")
		})
	}
}

// bareRate is bare transactions a second, from clients that each have a row of their own.
func bareRate(b *testing.B, clients int) float64 {
	const each = 250
	baselines := make([]*servertest.Baseline, clients)
	for i := range baselines {
		baselines[i] = servertest.NewBaseline(b, servertest.Shared(b).DatabaseURL)
	}
	var group sync.WaitGroup
	began := time.Now()
	for _, baseline := range baselines {
		group.Go(func() {
			for range each {
				baseline.Time()
			}
		})
	}
	group.Wait()
	return float64(clients*each) / time.Since(began).Seconds()
}
