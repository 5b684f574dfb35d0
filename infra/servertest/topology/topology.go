// Package topology gives tests real servers on loopback TCP, arranged as they are in production:
// Sentinels, a cluster, standbys, a pooler, TLS. It is for this module's tests only.
//
// Every server has a password that is new in each run, and ends with its test.
package topology

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// startTries allows for a free port that another process takes first.
const startTries = 3

// newPassword begins with a word that a test can search output for, and needs escaping in a URL.
func newPassword() string { return "s3cret/@&" + rand.Text() }

func openExtras(t testing.TB) *localserver.Extras {
	t.Helper()
	extras, err := localserver.OpenExtras(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, extras.Close()) })
	return extras
}

// optional finds a program that localserver does not install. Without it the test is skipped, except in CI.
func optional(t testing.TB, advice string, candidates ...string) localserver.Toolkit {
	t.Helper()
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			kit, err := openExtras(t).In(filepath.Dir(path))
			must(t, err)
			return kit
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("found no %s; %s", candidates[0], advice)
	}
	t.Skipf("found no %s; %s", candidates[0], advice)
	return localserver.Toolkit{}
}

// server is a program that listens on loopback.
type server struct {
	Addr    string
	t       testing.TB
	process *localserver.Extra
}

// start runs launch with a free port, and waits until answers holds.
func (s *server) start(t testing.TB, launch func(port string) (*localserver.Extra, error), answers func(context.Context) bool) {
	t.Helper()
	s.t = t
	t.Cleanup(func() {
		if t.Failed() && s.process != nil {
			t.Logf("the server at %s said:%s", s.Addr, s.process.LogTail())
		}
	})
	for range startTries {
		var err error
		s.Addr = "127.0.0.1:" + freePort(t)
		s.process, err = launch(s.port())
		must(t, err)
		servertest.Eventually(t, "a server at "+s.Addr, func() bool { return !s.process.Running() || s.listens() && answers(t.Context()) })
		if s.process.Running() {
			return
		}
	}
	t.Fatalf("the server ended %d times as it started", startTries)
}

func (s *server) listens() bool {
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.Addr)
	return err == nil && conn.Close() == nil
}

func (s *server) port() string {
	_, port, _ := net.SplitHostPort(s.Addr)
	return port
}

func (s *server) end(signal os.Signal) {
	s.t.Helper()
	must(s.t, s.process.Signal(signal))
	servertest.Eventually(s.t, "the server at "+s.Addr+" to end", func() bool { return !s.process.Running() })
}

func freePort(t testing.TB) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
