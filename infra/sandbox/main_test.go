package sandbox_test

import (
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/lab/stepper"
	"github.com/jobsafety/jobsafety/infra/backend"
	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/sandbox"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

// rig is a lab with its gate open, wired as the command wires it.
type rig struct {
	*stepper.Stepper
	worlds  *sandbox.Lab
	backend *backend.Backend
}

func newRig(t testing.TB) rig {
	return startRig(t, servertest.Shared(t), stepper.DefaultLimits(), sandbox.DefaultSweep)
}

func startRig(t testing.TB, servers *localserver.Servers, limits stepper.Limits, sweep time.Duration) rig {
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	b := must(backend.Open(t.Context(), servers.DatabaseURL, servers.RedisURL))(t)
	t.Cleanup(b.Close)
	worlds := must(sandbox.Start(t.Context(), b, sweep, log))(t)
	t.Cleanup(worlds.Close)
	stepper := stepper.New(worlds, worlds, gate.Gate{Profiles: []gate.Profile{gate.ProfileLabUnsafe}, UnsafeEnabled: true}, limits, log)
	t.Cleanup(stepper.Close)
	return rig{stepper, worlds, b}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func builtIn(t testing.TB, name string) *scenario.Scenario {
	return must(must(scenario.BuiltIn())(t).Find(name))(t)
}
