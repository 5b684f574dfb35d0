package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestDrillRefusesBeforeAnyServerStarts(t *testing.T) {
	for line, cause := range map[string]string{
		"--workers 1":                        "from 2 to 12",
		"--duration forever":                 `such as 30s or 2m, not "forever"`,
		"--seed 1.5":                         "the seed must be a whole number",
		"--mode risky":                       "valid: SAFE, UNSAFE",
		"--mode UNSAFE":                      "add --profile lab-unsafe --unsafe-enabled",
		"--mode unsafe --profile lab-unsafe": "add --unsafe-enabled",
		"--mode unsafe --unsafe-enabled":     "add --profile lab-unsafe",
		"--profile prod":                     "prod turns the lab off",
		"--mode unsafe --unsafe-enabled --profile lab-unsafe,prod": "remove prod",
	} {
		if r := jobsafety(t, strings.Fields("drill "+line)...).expectFailure(cause); strings.Contains(r.stderr, "Starting") {
			t.Errorf("%q started a server before it failed", line)
		}
	}
	jobsafety(t, "drill", "--help").expect(0,
		fmt.Sprintf("from %d to %d (default %d)", drill.MinWorkers, drill.MaxWorkers, drill.DefaultWorkers), drill.DurationText(drill.MaxDuration))
}

func TestDrillLeavesConfiguredServersAlone(t *testing.T) {
	m := newMachine(t)
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	var calls atomic.Int32
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			calls.Add(1)
			_ = conn.Close()
		}
	}()
	address, data := listener.Addr().String(), filepath.Join(m.state, "data")
	r := spawn(t, []string{"TMPDIR=" + m.temp, "JOBSAFETY_REDIS_URL=redis://" + address},
		"drill", "--database-url", "postgres://"+address+"/db", "--data-dir", data, "--workers=2", "--duration=1", "--seed=5", "--json").wait()

	expectPhrases(t, "stderr", r.stderr, "starts its own", "with seed 5")
	if _, err := os.Stat(data); err == nil || calls.Load() > 0 || m.hasServers() {
		t.Errorf("data directory made: %t; connections: %d; servers left: %t", err == nil, calls.Load(), m.hasServers())
	}
	var fields map[string]json.RawMessage
	check(t, json.Unmarshal([]byte(r.stdout), &fields))
	for name := range strings.FieldsSeq("commits staleRejected lostUpdates duplicateTicks duplicateEffects lostEffects faults verdict") {
		if fields[name] == nil {
			t.Errorf("no %q in %s", name, r.stdout)
		}
	}
	report := decode[drill.Report](r)
	if report.Commits == 0 || report.StoppedEarly || report.Seed != 5 || len(report.Faults) != len(drill.Kinds()) {
		t.Errorf("the report is %s", r.stdout)
	}
}

func TestCtrlCJudgesTheDrillSoFar(t *testing.T) {
	m := newMachine(t)
	drilling := m.spawn(unsafely("drill", "--mode=UNSAFE", "--duration=15m", "--seed=1")...)
	lost := regexp.MustCompile(`updates lost [1-9]`)
	servertest.Eventually(t, "a lost update", func() bool { return lost.MatchString(drilling.stderr.String()) || drilling.ended() })
	drilling.interrupt().expect(1, "UNSAFE drill: 6 workers", "stopped early", "No stale write: Counter", "VIOLATED: ")
	if m.hasServers() {
		t.Error("servers were left behind")
	}
}

func TestAnInterruptedDrillDoesNotPassEvenIfItHeld(t *testing.T) {
	drilling := newMachine(t).spawn("drill", "--workers=4", "--duration=15m", "--seed=1", "--json")
	refused := regexp.MustCompile(`stale commits refused [1-9]`)
	servertest.Eventually(t, "a refusal", func() bool { return refused.MatchString(drilling.stderr.String()) || drilling.ended() })
	r := drilling.interrupt().expect(2)
	expectPhrases(t, "stderr", r.stderr, "jobsafety: interrupted")
	if report := decode[drill.Report](r); report.Verdict != invariant.Held || !report.StoppedEarly {
		t.Errorf("the report is %s", r.stdout)
	}
}

func TestADrillThatTestedNoFenceIsInconclusive(t *testing.T) {
	m := newMachine(t)
	var r result
	// No fault of this seed costs a worker its lease. A machine that stalls for a whole TTL can, and then it runs again.
	servertest.Eventually(t, "a drill without a refusal", func() bool {
		r = m.spawn("drill", "--workers=2", "--duration=1", fmt.Sprint("--seed=", seedThatSparesLeases()), "--json").wait()
		return decode[drill.Report](r).StaleRejected == 0
	})
	expectPhrases(t, "stderr", r.expect(2, string(drill.Inconclusive)).stderr, "the drill is inconclusive", "No stale commit was refused")
}

// seedThatSparesLeases plans only faults of the provider for the shortest drill.
func seedThatSparesLeases() int64 {
	for seed := int64(0); ; seed++ {
		var at time.Duration
		for fault := range drill.Plan(seed, drill.MinWorkers) {
			if at += fault.After; at > drill.MinDuration*5/4 {
				return seed
			}
			if fault.Kind != drill.CutProvider && fault.Kind != drill.LoseProviderReply {
				break
			}
		}
	}
}

func TestNoWorkerOutlivesServeEvenFrozen(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			m := newMachine(t)
			server := m.spawn(unsafely("serve", anyPort)...).ready()
			server.submit("/unsafe/drill", "faults=by-hand&workers=2&duration=15m")
			servertest.Eventually(t, "the drill", func() bool {
				return strings.Contains(server.expectStatus("GET /unsafe/drill", "", http.StatusOK), ">Running<")
			})
			page := server.submit("/unsafe/drill/worker", "worker=1&do=freeze")
			expectPhrases(t, "the page", page, "process-frozen")
			frozen := must(strconv.Atoi(regexp.MustCompile(`class="pid">\s*(\d+)`).FindStringSubmatch(page)[1]))(t)

			check(t, server.process.Signal(signal))
			server.wait()
			servertest.Eventually(t, "the frozen worker to go", func() bool { return syscall.Kill(frozen, 0) != nil })
			servertest.Eventually(t, "the servers to go", func() bool { return !m.hasServers() })
		})
	}
}

// submit posts a form, and returns the page that it leads to.
func (c *running) submit(path, form string) string {
	r := must(http.NewRequestWithContext(c.t.Context(), http.MethodPost, c.url()+path, strings.NewReader(form)))(c.t)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(r)
	check(c.t, err)
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body))(c.t))
}

func TestSafeWorkersHaveOnlyThePublicPackage(t *testing.T) {
	const internal = "infra/drillrun/internal/"
	allowed := []string{"infra/jobs", internal + "fenced", internal + "load", internal + "wire"}
	for _, dir := range allowed[1:] {
		for name, source := range productFiles(t, dir) {
			for _, imported := range imports(t, name, source) {
				if within(imported, "cmd", "domain", "infra", "migrations") && !within(imported, allowed...) {
					t.Errorf("%s imports %s", name, imported)
				}
			}
		}
	}
}
