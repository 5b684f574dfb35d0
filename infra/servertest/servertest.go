// Package servertest gives tests a real PostgreSQL and Redis. It is for this
// module's tests only.
//
// The servers are always private ones. JOBSAFETY_DATABASE_URL and
// JOBSAFETY_REDIS_URL are ignored, so a test cannot touch anyone's data, and
// a server that cannot be had fails the test instead of skipping it.
package servertest

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/infra/localserver"
)

const (
	eventuallyLimit = 3 * time.Minute // only a test that fails waits this long
	pollInterval    = 5 * time.Millisecond
)

var shared struct {
	once    sync.Once
	servers *localserver.Servers
	err     error
}

// Main runs a package's tests and then stops the shared servers:
//
//	func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }
func Main(m *testing.M) int {
	// Nor may a program that a test starts inherit someone's servers.
	for _, name := range []string{"JOBSAFETY_DATABASE_URL", "JOBSAFETY_REDIS_URL"} {
		_ = os.Unsetenv(name)
	}
	code := m.Run()
	if shared.servers != nil {
		if err := shared.servers.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "stopping the shared servers:", err)
			return max(code, 1)
		}
	}
	return code
}

// Shared returns the servers that all tests of this binary share, starting
// them on first use. A test must not stop them, and keeps to its own namespace.
func Shared(t testing.TB) *localserver.Servers {
	t.Helper()
	shared.once.Do(func() {
		// Not the test's context or output: the servers outlive the test.
		shared.servers, shared.err = localserver.Start(context.Background(), options(t, os.Stderr))
	})
	if shared.err != nil {
		t.Fatalf("starting the shared servers: %v", shared.err)
	}
	return shared.servers
}

// Private returns servers that the test may stop, start and break. They are
// closed when it ends.
func Private(t testing.TB) *localserver.Servers {
	t.Helper()
	servers, err := localserver.Start(t.Context(), options(t, t.Output()))
	if err != nil {
		t.Fatalf("starting private servers: %v", err)
	}
	t.Cleanup(func() {
		if err := servers.Close(); err != nil {
			t.Errorf("stopping private servers: %v", err)
		}
	})
	return servers
}

// options leaves fsync on for a benchmark, which measures durable commits.
func options(t testing.TB, progress io.Writer) localserver.Options {
	_, benchmark := t.(*testing.B)
	return localserver.Options{ForTests: !benchmark, Progress: progress}
}

// Eventually polls cond until it holds, and fails the test after 3 minutes.
// what completes the sentence "waiting for …".
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.After(eventuallyLimit)
	for !cond() {
		select {
		case <-deadline:
			t.Fatalf("still waiting for %s after %s", what, eventuallyLimit)
		case <-time.After(pollInterval):
		}
	}
}
