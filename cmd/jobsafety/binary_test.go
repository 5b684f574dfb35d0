package main

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/jobsafety/jobsafety/domain/lab/narrate"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// machine is a user with no data yet, and a temporary directory that only their commands use.
type machine struct {
	t           *testing.T
	state, temp string
}

func newMachine(t *testing.T) machine {
	t.Parallel()
	temp := must(os.MkdirTemp("/tmp", "js"))(t) //nolint:usetesting // t.TempDir is too long for a socket
	t.Cleanup(func() { _ = os.RemoveAll(temp) })
	check(t, os.Chmod(temp, 0o755)) // under root, PostgreSQL's account passes through
	check(t, os.Mkdir(filepath.Join(temp, "tmp"), 0o755))
	check(t, os.Chmod(filepath.Join(temp, "tmp"), 0o755))
	return machine{t, filepath.Join(temp, "state"), filepath.Join(temp, "tmp")}
}

func (m machine) spawn(args ...string) *running {
	return spawn(m.t, []string{"XDG_STATE_HOME=" + m.state, "TMPDIR=" + m.temp}, args...)
}

// The directory of the servers' sockets is removed only after the last of their processes has gone.
func (m machine) hasServers() bool { return len(must(os.ReadDir(m.temp))(m.t)) > 0 }

func TestBinaryServesOnItsOwnAndKeepsItsData(t *testing.T) {
	m := newMachine(t)
	first := m.spawn(unsafely("serve", anyPort)...).ready()
	expectPhrases(t, "the run", first.expectStatus(unsafeRun, "", http.StatusOK), "VIOLATED")
	first.expectStatus("GET /unsafe/flow/LEASE_OVERRUN?step=3", "", http.StatusOK) // left parked
	for _, asset := range regexp.MustCompile(`/static/[^"]+`).FindAllString(first.expectStatus("GET /source", "", http.StatusOK), -1) {
		first.expectStatus("GET "+asset, "", http.StatusOK)
	}
	if !m.hasServers() {
		t.Fatal("the servers are not where this test looks for them")
	}
	ended := first.interrupt().expect(0)
	expectPhrases(t, "the progress", ended.stderr, "Starting PostgreSQL", "Starting Redis", "ready")
	if ended.stdout != first.url()+"\n" || strings.Contains(ended.stderr, "level=") || m.hasServers() {
		t.Errorf("after Ctrl-C, servers left: %t; stdout: %q; stderr: %s", m.hasServers(), ended.stdout, ended.stderr)
	}

	m.spawn("migrate", "--data-dir", filepath.Join(m.state, "jobsafety")).wait().expect(0, "up to date")
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGHUP} {
		again := m.spawn(unsafely("serve", anyPort)...).ready()
		expectPhrases(t, "the recent runs", again.expectStatus("GET /flow", "", http.StatusOK), "VIOLATED")
		check(t, again.process.Signal(signal))
		if ended := again.wait(); signal != syscall.SIGKILL {
			ended.expect(0)
		}
		servertest.Eventually(t, "the servers to go after "+signal.String(), func() bool { return !m.hasServers() })
	}
}

func TestSecondCopy(t *testing.T) {
	m := newMachine(t)
	first := m.spawn("serve", anyPort).ready()
	m.spawn("serve", "--listen", strings.TrimPrefix(first.url(), "http://")).wait().expectFailure("is taken")
	m.spawn("serve", anyPort, "--data-dir", filepath.Join(m.state, "jobsafety")).wait().expectFailure("in use", "--data-dir")
	m.spawn("migrate", "--data-dir", filepath.Join(m.state, "jobsafety")).wait().expectFailure("in use", "stop it")

	second := m.spawn("serve", anyPort).ready()
	second.expectStatus(safeRun, "", http.StatusOK)
	expectPhrases(t, "stderr", second.interrupt().expect(0).stderr, "keeps nothing")
	first.expectStatus(safeRun, "", http.StatusOK)
}

func TestRunNeedsNoSetUpAndLeavesNothing(t *testing.T) {
	m := newMachine(t)
	r := m.spawn(unsafely("run", "lease-overrun", "--mode=unsafe", "--json")...).wait().expect(1)
	if final := decode[narrate.Report](r).FinalSummary; final != 41 {
		t.Errorf("the final summary is %d, want 41", final)
	}
	expectPhrases(t, "the progress", r.stderr, "Starting PostgreSQL")
	if _, err := os.Stat(m.state); err == nil || m.hasServers() {
		t.Errorf("data kept: %t; servers left: %t", err == nil, m.hasServers())
	}
}

func TestCtrlCWhileTheServersStart(t *testing.T) {
	m := newMachine(t)
	starting := m.spawn("serve", anyPort)
	servertest.Eventually(t, "progress", func() bool { return starting.stderr.String() != "" })
	if ended := starting.interrupt(); ended.stdout == "" { // else a very busy test was too late, and serve had started
		ended.expectFailure("interrupted")
	}
	if m.hasServers() {
		t.Error("servers were left behind")
	}
	m.spawn("serve", anyPort).ready().expectStatus(safeRun, "", http.StatusOK)
}
