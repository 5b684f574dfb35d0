package checkrun

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/infra/harness/clienttest"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

const examplesDir = "../../docs/lab/check"

// examples says in which case each broken example fails, and how.
var examples = []struct{ name, cases, finding string }{
	{"python", "freeze/same", "at INSERT INTO invoices…twice…ALTER TABLE invoices ADD UNIQUE (customer, day)"},
	{"node", "crash/same", "at POST /charges…twice…under another key"},
	{"shell", "crash/same", "at INSERT INTO paid_days…(cents=1000)…in the one transaction"},
	{"go", "freeze/different", "(total=41)…version = version + 1"},
}

// example loads the broken and the fixed job of a language.
func example(t testing.TB, name string) (jobs [2]Job) {
	env, dir := clienttest.Env(t), filepath.Join(examplesDir, name)
	if name == "go" {
		dir = t.TempDir()
		must(0, os.CopyFS(dir, os.DirFS(filepath.Join(examplesDir, name))))(t)
		// It gets the flags of the tests, and so their compiled packages.
		build := exec.CommandContext(t.Context(), "go", "build", "-o", dir+"/bin/", examplesDir+"/go/...")
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	for i, file := range []string{"broken.yaml", "fixed.yaml"} {
		jobs[i] = must(Load(filepath.Join(dir, file)))(t)
		for _, variable := range append(env, "GORACE=atexit_sleep_ms=0") {
			name, value, _ := strings.Cut(variable, "=")
			jobs[i].File.Env = append(jobs[i].File.Env, check.Variable{Name: name, Value: value})
		}
	}
	return jobs
}

// Only the case that breaks each example runs here. BenchmarkExamples checks them in full.
func TestExamplesAreBrokenAndThenFixed(t *testing.T) {
	t.Parallel()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			jobs := example(t, e.name)
			expect(t, outcome(must(run(t, jobs[0], e.cases))(t)), "VIOLATED…"+e.finding)
			expect(t, outcome(must(run(t, jobs[1], e.cases))(t)), "HELD")
		})
	}
}

// BenchmarkExamples reports what a schedule costs, in the median, as a multiple of two plain runs of
// the job. It also reports the heap in use at the tenth schedule and at the last.
func BenchmarkExamples(b *testing.B) {
	for _, e := range examples {
		for i, verdict := range []string{"VIOLATED", "HELD"} {
			b.Run(e.name+"/"+[]string{"broken", "fixed"}[i], func(b *testing.B) {
				job := example(b, e.name)[i]
				for b.Loop() {
					plain := plainRuns(b, job)
					costs, heap := map[check.Mode]servertest.Timings{}, map[string]float64{}
					var last check.Progress
					var began time.Time
					report := must(must(shared())(b).Check(b.Context(), job, check.Options{Progress: func(p check.Progress) {
						if p.Done > 0 {
							costs[last.Case.Mode] = append(costs[last.Case.Mode], time.Since(began))
						}
						if p.Done == 10 {
							heap["KiB-at-10"] = heapInUse()
						} else if p.Done+1 == p.Planned {
							heap["KiB-at-end"] = heapInUse()
						}
						last, began = p, time.Now()
					}}))(b)
					expect(b, outcome(report), verdict)
					plain = append(plain, plainRuns(b, job)...)
					for mode, timings := range costs {
						b.ReportMetric(timings.Over(plain)/2, "cost-"+string(mode))
					}
					for unit, size := range heap {
						b.ReportMetric(size, unit)
					}
					b.ReportMetric(float64(report.Schedules), "schedules")
					b.ReportMetric(report.Duration.Seconds(), "s/check")
				}
			})
		}
	}
}

// plainRuns times the job's first tick, from its start to its exit, without a fault.
func plainRuns(b *testing.B, job Job) (timings servertest.Timings) {
	r := must(openRig(b.Context(), must(shared())(b).local, job))(b)
	defer r.close(b.Context())
	for range 7 {
		must(0, r.Reset(b.Context(), check.Start{}))(b)
		exit := must(r.Run(b.Context(), check.A, job.File.Ticks[0]))(b)
		timings = append(timings, exit.Startup+exit.Active)
	}
	return timings
}

func heapInUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc >> 10)
}
