package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/health"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/lab/stepper"
	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/sandbox"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

const quickSweep = 50 * time.Millisecond

// count runs a query that yields one number.
func (r rig) count(t *testing.T, sql string) (n int) {
	pool := must(r.backend.NewPool(t.Context(), nil))(t)
	defer pool.Close()
	if err := pool.QueryRow(t.Context(), sql).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

// leftovers counts Redis's keys, and the rows of every table that has a namespace.
func (r rig) leftovers(t *testing.T) int {
	pool := must(r.backend.NewPool(t.Context(), nil))(t)
	defer pool.Close()
	rows := must(pool.Query(t.Context(), `SELECT format('(SELECT count(*) FROM jobsafety_lab.%I)', table_name)
		FROM information_schema.columns WHERE table_schema = 'jobsafety_lab' AND column_name = 'namespace'`))(t)
	counts := must(pgx.CollectRows(rows, pgx.RowTo[string]))(t)

	client := r.backend.NewRedis()
	defer client.Close()
	return r.count(t, "SELECT "+strings.Join(counts, " + ")) + int(must(client.DBSize(t.Context()).Result())(t))
}

func parkedActors() int {
	stacks := make([]byte, 16<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "(*actor).pause(")
}

func TestAHundredParkedVisitorsHoldNoConnections(t *testing.T) {
	r, spec := startRig(t, servertest.Private(t), stepper.DefaultLimits(), sandbox.DefaultSweep), builtIn(t, "LEASE_OVERRUN").Spec(gate.Unsafe, 0)
	for i := range 100 {
		must(r.DiffAt(t.Context(), stepper.Visitor(fmt.Sprint(i)), spec, 6))(t)
	}
	if parked := parkedActors(); parked != 400 {
		t.Errorf("%d workers are parked, want two on each side of each visitor", parked)
	}
	if n := r.count(t, `SELECT count(*) FROM pg_stat_activity WHERE application_name = 'jobsafety'`); n > 15 {
		t.Errorf("%d connections are open", n)
	}
	if n := r.count(t, `SELECT count(*) FROM pg_stat_activity WHERE state LIKE 'idle in transaction%'`); n != 0 {
		t.Errorf("%d transactions are open", n)
	}

	r.Close()
	if n := r.leftovers(t); n != 0 {
		t.Errorf("%d rows and keys outlived the stepper", n)
	}
	servertest.Eventually(t, "the workers to end", func() bool { return parkedActors() == 0 })
}

// The race detector sees most of what can go wrong here.
func TestAWorldClosesUnderAMoveThatWasAbandoned(t *testing.T) {
	r, spec := newRig(t), builtIn(t, "LEASE_OVERRUN").Spec(gate.Safe, 0)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	for last, abandoned := range spec.Moves {
		world := must(r.worlds.Open(t.Context(), spec))(t)
		for _, move := range spec.Moves[:last] {
			must(world.Play(t.Context(), move))(t)
		}
		_, _ = world.Play(gone, abandoned) // it may or may not be quick enough to count
		world.Close(t.Context())
	}
	servertest.Eventually(t, "the workers to end", func() bool { return parkedActors() == 0 })
}

func TestAnIdleRunIsReapedAndReplayed(t *testing.T) {
	limits := stepper.Limits{Runs: 10, Idle: 50 * time.Millisecond, Age: time.Hour}
	r, spec := startRig(t, servertest.Private(t), limits, sandbox.DefaultSweep), builtIn(t, "NON_FENCEABLE_EFFECT").Spec(gate.Unsafe, 0)
	before := must(r.At(t.Context(), "v", spec, 7))(t)

	servertest.Eventually(t, "nothing to be left", func() bool { return r.Live() == 0 && r.leftovers(t) == 0 && parkedActors() == 0 })
	if after := must(r.At(t.Context(), "v", spec, 8))(t); transcript(after.Until(7)) != transcript(before) {
		t.Errorf("the replay differs:\n%s\nfrom:\n%s", transcript(after), transcript(before))
	}
}

func TestTheOldestParkedRunMakesWay(t *testing.T) {
	limits := stepper.DefaultLimits()
	limits.Runs = 3
	r, spec := startRig(t, servertest.Private(t), limits, sandbox.DefaultSweep), builtIn(t, "LEASE_OVERRUN").Spec(gate.Safe, 0)
	for i := range 10 {
		must(r.At(t.Context(), stepper.Visitor(fmt.Sprint(i)), spec, 3))(t)
	}
	if n := r.count(t, `SELECT count(*) FROM jobsafety_lab.sandboxes`); n != 3 || r.Live() != 3 {
		t.Errorf("%d sandboxes and %d runs are live, want 3", n, r.Live())
	}
	if got := must(r.At(t.Context(), "0", spec, 9))(t).Summary(); got != 42 {
		t.Errorf("the evicted visitor ended with %d", got)
	}
}

func TestACrowdWaitsForSlotsAndStaysWithinItsMemory(t *testing.T) {
	limits := stepper.DefaultLimits()
	limits.Runs, limits.Bytes = 4, 150<<10
	r, spec := startRig(t, servertest.Shared(t), limits, sandbox.DefaultSweep), builtIn(t, "LEASE_OVERRUN").Spec(gate.Unsafe, 0)
	var crowd errgroup.Group
	for i := range 12 {
		crowd.Go(func() error { _, err := r.DiffAt(t.Context(), stepper.Visitor(fmt.Sprint(i)), spec, 8); return err })
	}
	if err := crowd.Wait(); err != nil {
		t.Fatal(err)
	}
	if live := r.Live(); live < 1 || live > 2 {
		t.Errorf("%d runs of 8 steps are kept in 150 KiB", live)
	}
}

func TestAnotherLabClearsUpAfterACrashedOne(t *testing.T) {
	servers, spec := servertest.Private(t), builtIn(t, "LEASE_OVERRUN").Spec(gate.Safe, 0)
	survivor := startRig(t, servers, stepper.DefaultLimits(), quickSweep)

	// A lab that goes without closing its world leaves what a killed one would.
	crashed := must(sandbox.Start(t.Context(), survivor.backend, 250*time.Millisecond, slog.Default()))(t)
	world := must(crashed.Open(t.Context(), spec))(t)
	must(world.Play(t.Context(), scenario.Move{Verb: scenario.RunTo, Actor: "A", To: scenario.Done}))(t)
	if survivor.leftovers(t) == 0 {
		t.Fatal("the run stored nothing")
	}
	crashed.Close()
	servertest.Eventually(t, "its rows and keys to go", func() bool { return survivor.leftovers(t) == 0 })
}

func TestRecentRunsAreBounded(t *testing.T) {
	r := startRig(t, servertest.Private(t), stepper.DefaultLimits(), sandbox.DefaultSweep)
	for i := range int64(sandbox.KeptRuns + 20) {
		if err := r.worlds.Keep(t.Context(), stepper.RecentRun{Mode: gate.Unsafe, Final: i}); err != nil {
			t.Fatal(err)
		}
	}
	must(r.Run(t.Context(), builtIn(t, "LEASE_OVERRUN").Spec(gate.Safe, 7)))(t)

	if all := must(r.worlds.Recent(t.Context(), 1000, gate.Safe, gate.Unsafe))(t); len(all) != sandbox.KeptRuns || all[0].Final != 8 {
		t.Errorf("%d runs are kept, the newest being %+v", len(all), all[0])
	}
	if safe := must(r.worlds.Recent(t.Context(), 1000, gate.Safe))(t); len(safe) != 1 {
		t.Errorf("%d runs are listed as SAFE, want 1", len(safe))
	}
	if n := r.count(t, `SELECT count(*) FROM pg_namespace WHERE nspname = 'jobsafety'`); n != 0 {
		t.Error("the lab created the production schema")
	}
}

func TestAnOutageIsAnErrorAndNeverAResult(t *testing.T) {
	servers, spec := servertest.Private(t), builtIn(t, "LEASE_OVERRUN").Spec(gate.Safe, 0)
	r := startRig(t, servers, stepper.DefaultLimits(), time.Second)
	for name, server := range map[string]*localserver.Process{"PostgreSQL": servers.Postgres, "Redis": servers.Redis} {
		visitor := stepper.Visitor(name)
		must(r.At(t.Context(), visitor, spec, 4))(t)
		if err := server.Stop(); err != nil {
			t.Fatal(err)
		}
		_, err := r.At(t.Context(), visitor, spec, 8)
		if down, _ := errors.AsType[health.DownError](err); len(down) != 1 || down[0].Name != name {
			t.Errorf("with %s stopped, the step gave %v", name, err)
		}
		if err := server.Start(t.Context()); err != nil {
			t.Fatal(err)
		}
		if got := outcomeOf(must(r.At(t.Context(), visitor, spec, 9))(t)); got != outcomes[1].safe {
			t.Errorf("with %s back, the run gave %+v", name, got)
		}
	}
	servertest.Eventually(t, "the broken sandboxes to go", func() bool { return r.leftovers(t) == 0 })
}

func TestARedisThatCannotSaveIsNotCalledSilent(t *testing.T) {
	r := startRig(t, servertest.Private(t), stepper.DefaultLimits(), sandbox.DefaultSweep)
	client := r.backend.NewRedis()
	defer client.Close()
	must(client.ConfigSet(t.Context(), "save", "3600 1").Result())(t)
	setting := func(name string) string { return must(client.ConfigGet(t.Context(), name).Result())(t)[name] }
	// With a folder in the place of its file, saving fails as it does on a full disk.
	if err := os.Mkdir(filepath.Join(setting("dir"), setting("dbfilename")), 0o700); err != nil {
		t.Fatal(err)
	}
	must(client.BgSave(t.Context()).Result())(t)
	servertest.Eventually(t, "the save to fail", func() bool { return client.Ping(t.Context()).Err() != nil })

	_, err := r.Run(t.Context(), builtIn(t, "LEASE_OVERRUN").Spec(gate.Safe, 0))
	if err == nil || !strings.Contains(err.Error(), "Redis is refusing commands because it cannot save") {
		t.Errorf("the run gave %v", err)
	}
	must(client.ConfigSet(t.Context(), "save", "").Result())(t) // or it would refuse to shut down
}

// Without the canaries B would draw token 1, or A's claim could be gone, and the page would tell another story.
func TestALossBetweenTwoStepsChangesNoResult(t *testing.T) {
	servers, spec := servertest.Private(t), builtIn(t, "LEASE_OVERRUN").Spec(gate.Unsafe, 0)
	r := startRig(t, servers, stepper.DefaultLimits(), sandbox.DefaultSweep)
	want := transcript(must(r.Run(t.Context(), spec))(t))

	for name, lose := range map[string]func(context.Context) error{
		"Redis is flushed": func(ctx context.Context) error {
			client := r.backend.NewRedis()
			defer client.Close()
			return client.FlushAll(ctx).Err()
		},
		"PostgreSQL crashes": func(ctx context.Context) error {
			return errors.Join(syscall.Kill(servers.Postgres.PID(), syscall.SIGQUIT), servers.Postgres.Stop(), servers.Postgres.Start(ctx))
		},
	} {
		must(r.At(t.Context(), stepper.Visitor(name), spec, 4))(t)
		if err := lose(t.Context()); err != nil {
			t.Fatal(err)
		}
		if got := transcript(must(r.At(t.Context(), stepper.Visitor(name), spec, 9))(t)); got != want {
			t.Errorf("when %s, the run becomes:\n%s", name, got)
		}
	}
}
