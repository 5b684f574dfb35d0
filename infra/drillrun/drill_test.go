package drillrun_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/input"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/infra/drillrun"
)

func TestMain(m *testing.M) {
	drillrun.WorkIfAsked()
	logging.Disable() // go-redis reports each dial to a server that is down
	os.Exit(m.Run())
}

// patience leaves a busy machine several rounds of faults.
const patience = 3 * time.Minute

type drilling struct {
	*drillrun.Runner
	t *testing.T
}

// start returns a drill that runs until the test stops it. A worker prints only a panic or a data race.
func start(t *testing.T, options drill.Options) drilling {
	d := drilling{drillrun.NewRunner(gate.Gate{Profiles: []gate.Profile{gate.ProfileLabUnsafe}, UnsafeEnabled: true}, t.Output()), t}
	t.Cleanup(d.Close)
	options.Duration = drill.MaxDuration
	d.check(d.Start(options))
	d.until("the workers", func(s drill.Status) bool { return s.Phase == drill.Running })
	return d
}

func (d drilling) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d drilling) until(what string, holds func(drill.Status) bool) drill.Status {
	d.t.Helper()
	for deadline := time.Now().Add(patience); ; <-time.After(10 * time.Millisecond) {
		status := d.Status()
		if holds(status) {
			return status
		}
		if !status.Active() || time.Now().After(deadline) {
			d.t.Fatalf("still waiting for %s: %+v", what, status)
		}
	}
}

func (d drilling) verdict() drill.Report {
	d.t.Helper()
	d.Stop()
	status := d.until("the verdict", func(s drill.Status) bool { return !s.Active() })
	d.check(status.Err)
	d.t.Logf("%+v", *status.Report)
	return *status.Report
}

func TestSafeHoldsThroughEveryKindOfFault(t *testing.T) {
	d := start(t, drill.Options{Mode: gate.Safe, Workers: 4, Seed: 1})
	excluded := false
	seen := d.until("every kind of fault, and a refusal of each sort", func(s drill.Status) bool {
		excluded = excluded || slices.ContainsFunc(s.Log, func(e drill.Event) bool { return strings.Contains(e.Text, "lost its authority") })
		return len(s.Faults) == len(drill.Kinds()) && s.StaleRejected > 0 && excluded
	})
	r := d.verdict()
	if r.Verdict != invariant.Held || slices.ContainsFunc(r.Harm(), func(f drill.Figure) bool { return f.Count != 0 }) {
		t.Errorf("%s, with %v", r.Verdict, r.Harm())
	}
	if r.Commits < seen.Commits || seen.Commits == 0 || r.Effects == 0 || r.AuthorityRejected == 0 {
		t.Errorf("the judge saw %d commits and %d effects, and the workers reported %d commits", r.Commits, r.Effects, seen.Commits)
	}
	aimed := r.Faults[drill.FreezeHolding] + r.Faults[drill.FreezeInTransaction] + r.Faults[drill.KillHolding]
	if all := r.Takeover[0]; all.N != aimed || all.Never != 0 {
		t.Errorf("%d holders were frozen or killed, and the takeovers are %+v", aimed, all)
	}
}

func TestUnsafeLosesUpdates(t *testing.T) {
	d := start(t, drill.Options{Mode: gate.Unsafe, Workers: 4, Seed: 1})
	seen := d.until("a lost update", func(s drill.Status) bool { return s.LostUpdates() > 0 })
	if r := d.verdict(); r.Verdict != invariant.Violated || r.LostUpdates == 0 || r.StaleWrites == 0 || r.StaleRejected != 0 {
		t.Errorf("%s with %v, after %d lost updates were on show", r.Verdict, r.Harm(), seen.LostUpdates())
	}
}

func TestByHand(t *testing.T) {
	d := start(t, drill.Options{Mode: gate.Safe, Workers: 2, ByHand: true})
	act := func(action drill.Action, want drill.WorkerState) drill.Worker {
		t.Helper()
		d.check(d.Act(t.Context(), 1, action))
		w := d.Status().Workers[0]
		if w.State != want {
			t.Fatalf("after %s the worker is %s", action, w.State)
		}
		return w
	}
	if err := d.Start(drill.Options{}); !errors.Is(err, drill.ErrRunning) {
		t.Errorf("a second drill: %v", err)
	}
	if _, bad := errors.AsType[input.Error](d.Act(t.Context(), 3, drill.Kill)); !bad {
		t.Error("there is a worker 3")
	}

	first := act(drill.Thaw, drill.Working)
	holder := act(drill.Freeze, drill.Frozen)
	for holder.Holding == 0 { // it took no lease in time
		act(drill.Thaw, drill.Working)
		holder = act(drill.Freeze, drill.Frozen)
	}
	act(drill.Freeze, drill.Frozen)
	d.until("a takeover", func(s drill.Status) bool {
		return slices.ContainsFunc(s.Log, func(e drill.Event) bool { return strings.Contains(e.Text, "took over") })
	})
	act(drill.Thaw, drill.Working)
	d.until("the stale commit's refusal", func(s drill.Status) bool {
		return s.Workers[0].StaleRejected > 0 && slices.ContainsFunc(s.ByHand, func(e drill.Event) bool { return e.Tone == drill.Refused })
	})

	for _, text := range []string{"by hand: frozen", "took over", "was thawed", "refused worker 1"} {
		if own := d.Status().ByHand; !slices.ContainsFunc(own, func(e drill.Event) bool { return strings.Contains(e.Text, text) }) {
			t.Errorf("the log of one's own faults lacks %q: %v", text, own)
		}
	}

	act(drill.Freeze, drill.Frozen)
	act(drill.Kill, drill.Down)
	act(drill.Freeze, drill.Down)
	d.until("a replacement", func(s drill.Status) bool { return s.Workers[0].State == drill.Working && s.Workers[0].PID != first.PID })

	act(drill.Freeze, drill.Frozen) // for the drill to thaw
	if r := d.verdict(); r.Verdict != invariant.Held || r.Faults[drill.KillAnywhere] != 1 || r.Faults[drill.FreezeHolding] == 0 {
		t.Errorf("%s after %v", r.Verdict, r.Faults)
	}
	if err := d.Act(t.Context(), 1, drill.Freeze); !errors.Is(err, drill.ErrNotRunning) {
		t.Errorf("after the end: %v", err)
	}
}

func TestTheRunnerKeepsTheGateToo(t *testing.T) {
	runner := drillrun.NewRunner(gate.Gate{}, t.Output())
	defer runner.Close()
	if err := runner.Start(drill.Options{Mode: gate.Unsafe}); !errors.Is(err, gate.ErrClosed) || runner.Status().Active() {
		t.Errorf("an UNSAFE drill behind a closed gate: %v", err)
	}
}
