package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/lab/stepper"
	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/sandbox"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// The bounds of docs/internals/performance.md. Times are reported and never asserted, because they depend on the neighbours.
const (
	memoryBoundMB = 150
	rowsPerRun    = 12
	keysPerRun    = 4
)

func BenchmarkSideBySideStep(b *testing.B) {
	bench := newBench(b)
	v := bench.visitor()
	bench.tour(v, func(time.Duration) {}) // opens connections and prepares statements
	var steps, bare servertest.Timings
	for b.Loop() {
		for range 50 {
			bench.tour(v, func(step time.Duration) { steps, bare = append(steps, step), append(bare, bench.baseline.Time()) })
		}
	}
	report(b, "step", steps, bare)
}

func BenchmarkHundredVisitors(b *testing.B) {
	bench := newBench(b)
	var steps, bare servertest.Timings
	for b.Loop() {
		timed := make(chan time.Duration, 100)
		var visitors sync.WaitGroup
		for range 100 {
			v := bench.visitor()
			visitors.Go(func() { bench.tour(v, func(step time.Duration) { timed <- step }) })
		}
		go func() { visitors.Wait(); close(timed) }()
		for step := range timed {
			if steps = append(steps, step); len(steps)%20 == 0 {
				bare = append(bare, bench.baseline.Time())
			}
		}
	}
	report(b, "step", steps, bare)
	b.ReportMetric(float64(len(steps))/b.Elapsed().Seconds(), "steps/s")
	bench.reportPeakMemory()
}

func BenchmarkTenThousandRuns(b *testing.B) {
	bench := newBench(b)
	v := bench.visitor()
	thousand := func() (runs, bare servertest.Timings) {
		for i := range 1000 {
			script := bench.scenarios[i%len(bench.scenarios)]
			path := "/api/job-safety/" + []string{"", "unsafe/"}[i/len(bench.scenarios)%2] + "scenarios/" + script.Name + "/run"
			runs, bare = append(runs, v.time(http.MethodPost, path)), append(bare, bench.baseline.Time())
			if i%7 == 0 { // someone leaves a side-by-side run just before its end
				stranger := v
				stranger.client = &http.Client{Transport: v.client.Transport}
				stranger.time(http.MethodGet, stepPath(script, len(script.Moves)-1))
			}
		}
		return runs, bare
	}
	for b.Loop() {
		for n := 1; n <= 10; n++ {
			runs, bare := thousand()
			rows, keys := bench.stored()
			if live := stepper.DefaultLimits().Runs; rows > sandbox.KeptRuns+live*rowsPerRun || keys > live*keysPerRun {
				b.Errorf("after %d runs there are %d rows and %d keys", n*1000, rows, keys)
			}
			if name, ok := map[int]string{2: "early", 10: "late"}[n]; ok { // the first thousand fill the lab
				report(b, name+"-run", runs, bare)
				b.ReportMetric(float64(rows), name+"-rows")
				b.ReportMetric(float64(keys), name+"-keys")
				b.ReportMetric(bench.memory("VmRSS"), name+"-MB")
			}
		}
	}
	bench.reportPeakMemory()
}

func report(b *testing.B, name string, work, bare servertest.Timings) {
	b.ReportMetric(0, "ns/op") // hides it: an op is the whole benchmark
	b.ReportMetric(work.Median().Seconds()*1000, name+"-ms")
	b.ReportMetric(work.Quantile(0.99).Seconds()*1000, name+"-p99-ms")
	b.ReportMetric(bare.Median().Seconds()*1000, name+"-bare-ms")
	b.ReportMetric(work.Over(bare), name+"/bare")
}

// bench is the real binary, with its gate open, on servers that nothing else uses.
type bench struct {
	*testing.B
	servers   *localserver.Servers
	server    *running
	baseline  *servertest.Baseline
	scenarios scenario.Catalog
}

func newBench(b *testing.B) bench {
	servers := servertest.Private(b)
	server := spawn(b, nil, unsafely("serve", anyPort, "--database-url", servers.DatabaseURL, "--redis-url", servers.RedisURL)...).ready()
	b.Cleanup(func() {
		if log := server.stderr.String(); strings.Contains(log, "level=") {
			b.Errorf("the server had trouble:\n%s", log)
		}
	})
	return bench{b, servers, server, servertest.NewBaseline(b, servers.DatabaseURL), must(scenario.BuiltIn())(b)[:scenario.CoreScenarios]}
}

func stepPath(script *scenario.Scenario, step int) string {
	return fmt.Sprintf("/unsafe/flow/%s?step=%d", script.Name, step)
}

// tour presses Next through the six scenarios. It restarts each, or its steps would come from the recording.
func (b bench) tour(v benchVisitor, stepped func(time.Duration)) {
	for _, script := range b.scenarios {
		v.time(http.MethodPost, "/unsafe/flow/"+script.Name+"/restart")
		for step := range len(script.Moves) {
			stepped(v.time(http.MethodGet, stepPath(script, step+1)))
		}
	}
}

type benchVisitor struct {
	b      *testing.B
	base   string
	client *http.Client
}

func (b bench) visitor() benchVisitor {
	transport := &http.Transport{}
	b.Cleanup(transport.CloseIdleConnections)
	return benchVisitor{b.B, b.server.url(), &http.Client{Transport: transport, Jar: must(cookiejar.New(nil))(b)}}
}

// time asks as htmx does, and lasts until the last compressed byte. Any goroutine may call it.
func (v benchVisitor) time(method, path string) time.Duration {
	began := time.Now()
	if err := v.send(method, path); err != nil {
		v.b.Errorf("%s %s: %v", method, path, err)
	}
	return time.Since(began)
}

func (v benchVisitor) send(method, path string) error {
	request, err := http.NewRequestWithContext(v.b.Context(), method, v.base+path, http.NoBody)
	if err != nil {
		return err
	}
	request.Header = http.Header{"Hx-Request": {"true"}, "Hx-Target": {"stepper"}, "Accept-Encoding": {"gzip"}}
	response, err := v.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d", response.StatusCode)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// memory reads a field of the server's /proc status, in MB. Other systems have none, and get 0.
func (b bench) memory(field string) float64 {
	if runtime.GOOS != "linux" {
		return 0
	}
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", b.server.process.Pid)))(b)
	kib := regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(status)[1]
	return must(strconv.ParseFloat(string(kib), 64))(b) * 1024 / 1e6
}

func (b bench) reportPeakMemory() {
	peak := b.memory("VmHWM")
	if b.ReportMetric(peak, "peak-MB"); peak >= memoryBoundMB {
		b.Errorf("the server took %.0f MB", peak)
	}
}

// stored counts the rows in all of the lab's tables, and all of Redis's keys.
func (b bench) stored() (rows, keys int) {
	ctx := b.Context()
	conn := must(pgx.Connect(ctx, b.servers.DatabaseURL))(b)
	defer conn.Close(ctx)
	var count string
	check(b, conn.QueryRow(ctx, `SELECT 'SELECT ' || string_agg(format('(SELECT count(*) FROM %I.%I)', schemaname, tablename), ' + ')
		FROM pg_tables WHERE schemaname = 'jobsafety_lab'`).Scan(&count))
	check(b, conn.QueryRow(ctx, count).Scan(&rows))
	client := redis.NewClient(must(redis.ParseURL(b.servers.RedisURL))(b))
	defer client.Close()
	return rows, int(must(client.DBSize(ctx).Result())(b))
}
