package sandbox_test

import (
	"runtime"
	"testing"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// threeWorkers has two jobs on one resource, so that both leases are contended.
const threeWorkers = `{name: THREE_WORKERS, safeguard: fence, explore: {faults: 2, switches: any},
	workers: {A: {write: add 1}, B: {write: add 10}, C: {job: backfill, write: add 100}},
	moves: [expire A, expire B, lose-counter]}`

// BenchmarkExplore searches each scenario to its own bounds, and then three workers
// with two faults anywhere. It fails on a violation, or if a search is incomplete.
func BenchmarkExplore(b *testing.B) {
	for _, s := range append(must(scenario.BuiltIn())(b), parse(b, threeWorkers)) {
		b.Run(s.Name, func(b *testing.B) {
			found := newRig(b).explore(b, s.Spec(gate.Safe, 0), s.Bounds)
			if found.Violating > 0 {
				b.Errorf("%d schedules are violating:\n%s", found.Violating, found.Counterexample.Spec.AsScenario().Format())
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)

			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(found.Schedules), "schedules")
			b.ReportMetric(float64(found.Played), "played")
			b.ReportMetric(found.Elapsed.Seconds(), "s")
			b.ReportMetric(float64(memory.HeapSys)/1e6, "peak-heap-MB")
		})
	}
}
