package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab/explore"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/lab/stepper"
	"github.com/jobsafety/jobsafety/infra/sandbox"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func (r rig) explorer(t testing.TB) *explore.Explorer {
	explorer := explore.New(r.worlds, gate.Gate{Profiles: []gate.Profile{gate.ProfileLabUnsafe}, UnsafeEnabled: true})
	t.Cleanup(explorer.Close)
	return explorer
}

// explore has no time limit to speak of, so that a busy machine changes no result.
func (r rig) explore(t testing.TB, spec scenario.Spec, bounds scenario.Bounds) explore.Exploration {
	explorer := r.explorer(t)
	bounds.Seconds = 3600
	<-must(explorer.Start(t.Context(), spec, bounds))(t)
	found, _ := explorer.Latest(spec)
	if found.Err != nil || !found.Complete {
		t.Fatalf("the search ended with %v after %d schedules", found.Err, found.Schedules)
	}
	return found
}

func TestNoScheduleBreaksTheEngine(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, s := range must(scenario.BuiltIn())(t) {
		t.Run(s.Name, func(t *testing.T) {
			found := r.explore(t, s.Spec(gate.Safe, 0), s.Bounds)
			t.Logf("%d schedules, %d played, in %s", found.Schedules, found.Played, found.Elapsed)
			if s.Name == "LEASE_OVERRUN" && (found.Schedules != 1397 || found.Played > found.Schedules/10 || !found.Passed()) {
				t.Errorf("want 1397 schedules, at most a tenth of them played, and a pass: %+v", found.Report())
			}
			if found.Violating > 0 {
				t.Errorf("%d of %d schedules violate %q:\n%s", found.Violating, found.Schedules,
					found.Counterexample.Invariant, found.Counterexample.Spec.AsScenario().Format())
			}
		})
	}
}

func TestEachMissingSafeguardHasACounterexampleThatReplays(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, s := range must(scenario.BuiltIn())(t) {
		t.Run(s.Name, func(t *testing.T) {
			found := r.explore(t, s.Spec(gate.Unsafe, 0), s.Bounds)
			if found.Counterexample == nil {
				t.Fatalf("none of %d schedules is violating", found.Schedules)
			}
			file := found.Counterexample.Spec.AsScenario().Format()
			diff := must(r.Diff(t.Context(), must(scenario.Parse("saved.yaml", []byte(file)))(t).Spec(gate.Unsafe, 0)))(t)

			breaks := func(v invariant.Violation) bool { return v.Invariant == found.Counterexample.Invariant }
			if !slices.ContainsFunc(diff.Unsafe.Judge().Violations, breaks) || diff.Safe.Judge().Verdict != invariant.Held {
				t.Errorf("the saved file gives UNSAFE %v and SAFE %v:\n%s", diff.Unsafe.Judge(), diff.Safe.Judge(), file)
			}
			if early := diff.Unsafe.Until(len(diff.Unsafe.Moves) - 1).Judge(); early.Verdict != invariant.Held {
				t.Errorf("its last move is not needed: %v\n%s", early, file)
			}
		})
	}
}

func TestTheEnumerationMatchesClosedForms(t *testing.T) {
	t.Parallel()
	const calls = 7 // lead, acquire, claim, read, commit, and two releases
	r := newRig(t)
	for _, test := range []struct {
		name, workers, moves string
		switches, want       int
	}{
		// Refused at the claim, each makes five calls.
		{"every merge of two workers that share nothing", "A: {region: x}, B: {region: y}", "run A", scenario.Unbounded, int(new(big.Int).Binomial(10, 5).Int64())},
		{"either first, and paused once or not at all", "A: {job: a, resource: a}, B: {job: b, resource: b}", "run A", 1, 2 * calls},
		{"the loser tries once, at any point of the winner", "A: {}, B: {}", "run A", scenario.Unbounded, 2 * calls},
		{"a fault at any point, or never", "A: {}", "lose-counter", 0, calls + 2},
		{"an expiry only while a lease is held, or never", "A: {}", "expire A", 0, calls},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := must(scenario.Parse("count.yaml", fmt.Appendf(nil, "{safeguard: fence, workers: {%s}, moves: [%s]}", test.workers, test.moves)))(t)
			s.Bounds.Switches = test.switches
			if found := r.explore(t, s.Spec(gate.Safe, 0), s.Bounds); found.Schedules != test.want || found.Violating != 0 {
				t.Errorf("%d schedules, %d violating; want %d and none", found.Schedules, found.Violating, test.want)
			}
		})
	}
}

func TestProgressIsChecked(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := must(scenario.Parse("p.yaml", []byte("{safeguard: healing, workers: {A: {}}, moves: [run A, move-region region-b, check-progress]}")))(t)
	diff := must(r.Diff(t.Context(), s.Spec(gate.Unsafe, 0)))(t)
	stuck := func(v invariant.Violation) bool { return v.Invariant == invariant.Progress }
	if !slices.ContainsFunc(diff.Unsafe.Judge().Violations, stuck) || diff.Safe.Judge().Verdict != invariant.Held || diff.Safe.Fence() != 2 {
		t.Errorf("a new home with an empty Redis gave:\n%s%s", transcript(diff.Safe), transcript(diff.Unsafe))
	}
}

func TestACancelledSearchIsIncompleteAndLeavesNothing(t *testing.T) {
	r := startRig(t, servertest.Private(t), stepper.DefaultLimits(), sandbox.DefaultSweep)
	explorer, spec := r.explorer(t), builtIn(t, "COUNTER_LOSS").Spec(gate.Safe, 0)
	endless := scenario.Bounds{Workers: 3, Faults: scenario.Unbounded, Switches: scenario.Unbounded, Seconds: 3600}
	ended := must(explorer.Start(t.Context(), spec, endless))(t)
	servertest.Eventually(t, "some schedules", func() bool { found, _ := explorer.Latest(spec); return found.Schedules > 20 })
	if _, err := explorer.Start(t.Context(), spec.Fork(1), endless); !errors.Is(err, explore.ErrBusy) {
		t.Errorf("a search of something else gave %v", err)
	}
	again := must(explorer.Start(t.Context(), spec, endless))(t) // takes the place of the first
	<-ended
	explorer.Cancel(spec)
	<-again
	if found, _ := explorer.Latest(spec); found.Complete || found.Running || found.Err != nil || !strings.HasPrefix(found.Conclusion(), "Cancelled") {
		t.Errorf("it ended as %+v", found.Report())
	}
	if n := r.leftovers(t); n != 0 {
		t.Errorf("%d rows and keys are left", n)
	}
}

func TestTheMatrixTellsNeededSafeguardsFromOthers(t *testing.T) {
	t.Parallel()
	catalog, explorer := must(scenario.BuiltIn())(t)[:2], newRig(t).explorer(t)
	gone, hangUp := context.WithCancel(t.Context())
	matrix := must(explorer.Matrix(gone, catalog))(t)
	if hangUp(); !matrix.Running || matrix.Played != 0 || matrix.Total != 2*len(scenario.Safeguards()) {
		t.Errorf("at first it has %d of %d cells, running: %t", matrix.Played, matrix.Total, matrix.Running)
	}
	servertest.Eventually(t, "the matrix", func() bool { matrix = must(explorer.Matrix(t.Context(), catalog))(t); return !matrix.Running })
	if matrix.Err != nil || matrix.Played != matrix.Total {
		t.Fatalf("it ended with %d of %d cells: %v", matrix.Played, matrix.Total, matrix.Err)
	}
	for i, row := range matrix.Rows {
		held := 0
		for _, cell := range row {
			if len(cell.Violations) == 0 {
				held++
			}
			if slices.Equal(cell.Spec.Without, catalog[i].Without) && len(cell.Violations) == 0 {
				t.Errorf("%s holds without its own safeguard", catalog[i].Name)
			}
		}
		if held < len(row)/2 {
			t.Errorf("%s holds without only %d of %d safeguards", catalog[i].Name, held, len(row))
		}
	}
}

func TestASearchIsNeverGreenWithoutAFaultOrAgainstItsOwnScript(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	search := func(spec scenario.Spec) explore.Exploration { return r.explore(t, spec, spec.Scenario.Bounds) }
	const workers = "safeguard: fence, workers: {A: {write: add 1}, B: {write: add 2}}"

	faultless := parse(t, "{"+workers+", moves: [run A, run B], explore: {faults: 1, switches: 1}}").Spec(gate.Unsafe, 0)
	if found := search(faultless); found.Passed() || !strings.HasPrefix(found.Conclusion(), "No fault was tried") {
		t.Errorf("without a fault: %s", found.Conclusion())
	}
	if found := search(explore.WithUsualFaults(faultless)); found.Violating == 0 {
		t.Errorf("with the usual faults, and no fence: %s", found.Conclusion())
	}
	unspent := parse(t, "{safeguard: fence, workers: {A: {}}, moves: [drop-reply, run A]}").Spec(gate.Safe, 0)
	if found := search(unspent); found.Passed() {
		t.Errorf("with a fault that finds no reply to drop: %s", found.Conclusion())
	}
	for _, rest := range []string{
		"moves: [run A to read, check-progress, run A], explore: {workers: 1}",
		"moves: [run A to read, expire A, run B, run A], explore: {switches: 0, faults: 0}", // the bounds exclude the script
	} {
		found := search(parse(t, "{"+workers+", "+rest+"}").Spec(gate.Unsafe, 0))
		if found.Violating == 0 || must(r.Run(t.Context(), found.Counterexample.Spec))(t).Judge().Verdict != invariant.Violated {
			t.Errorf("%s: %+v", rest, found.Report())
		}
	}
}

func TestTheJudgeIsNeitherTooStrictNorTooLenient(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for name, test := range map[string]struct {
		file string
		mode gate.Mode
		want invariant.Verdict
	}{
		"a crash while healing is no lock-out": {
			"{safeguard: healing, workers: {A: {}, B: {}}, moves: [run A, lose-counter, run B to behind, crash B]}", gate.Safe, invariant.Held},
		"an effect that a finished worker never sent is lost": {
			"{safeguard: [outbox, settlement], workers: {A: {effect: e}}, moves: [drop-commit-reply, run A]}", gate.Unsafe, invariant.Violated},
		"the check of progress retries an open effect": {
			"{safeguard: operation-id, workers: {A: {effect: e}}, moves: [run A, drop-reply, run relay, check-progress]}", gate.Unsafe, invariant.Violated},
		"and takes over from a frozen relay": {
			"{safeguard: outbox, workers: {A: {effect: e}}, moves: [run A, run relay to claimed, check-progress, run relay]}", gate.Safe, invariant.Held},
	} {
		run := must(r.Run(t.Context(), must(scenario.Parse("judged.yaml", []byte(test.file)))(t).Spec(test.mode, 0)))(t)
		if run.Judge().Verdict != test.want {
			t.Errorf("%s, but:\n%s", name, transcript(run))
		}
	}
}
