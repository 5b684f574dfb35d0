package sandbox_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/narrate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/lab/stepper"
)

func TestLeaseOverrunKeepsTheNewerResult(t *testing.T) {
	diff := must(newRig(t).Diff(t.Context(), builtIn(t, "LEASE_OVERRUN").Spec(gate.Unsafe, 0)))(t)

	if _, reason := diff.Safe.State("A"); reason != engine.StaleFence {
		t.Errorf("SAFE: A's token 41 ended with %q, want STALE_FENCE", reason)
	}
	// The claim would refuse A too, so the token comparison is asked for by name.
	byToken := lab.Comparison{During: lab.CommitEvent, Check: engine.CheckFence, Values: "41 > 42", Enforced: true}
	if compared := diff.Safe.Steps[8].Comparisons; !slices.Contains(compared, byToken) {
		t.Errorf("SAFE: PostgreSQL did not find 41 > 42 false: %+v", compared)
	}
	if got := diff.Safe.Summary(); got != 42 {
		t.Errorf("SAFE: stored %d, want B's 42", got)
	}
	if got := diff.Unsafe.Summary(); got != 41 {
		t.Errorf("UNSAFE: stored %d, want A's stale 41", got)
	}
}

// outcome is a run's final summary, its fence, and the reason of a rejection.
type outcome struct {
	final  int64
	fence  engine.Token
	reason engine.Reason
}

func outcomeOf(run lab.Run) outcome {
	o := outcome{final: run.Summary(), fence: run.Fence()}
	for _, row := range run.Last().After.Executions {
		if row.State == engine.Rejected && o.reason == "" {
			o.reason = row.Reason
		}
	}
	return o
}

// The first six have the figures of the bluetape4k lab.
var outcomes = []struct {
	name         string
	expected     int64
	safe, unsafe outcome
	breaks       invariant.Name
}{
	{"CROSS_JOB_COLLISION", 30, outcome{30, 42, ""}, outcome{20, 0, ""}, invariant.NoStaleWrite},
	{"LEASE_OVERRUN", 42, outcome{42, 42, engine.StaleFence}, outcome{41, 41, ""}, invariant.NoStaleWrite},
	{"DYNAMIC_TENANT", 0, outcome{0, 0, engine.StaleMembership}, outcome{7, 7, ""}, invariant.CurrentAuthority},
	{"REGION_PARTITION", 0, outcome{0, 0, engine.WrongRegion}, outcome{100, 100, ""}, invariant.CurrentAuthority},
	{"MIXED_VERSION_ROLLOUT", 0, outcome{0, 0, engine.IncompatibleVersion}, outcome{1, 1, ""}, invariant.CurrentAuthority},
	{"NON_FENCEABLE_EFFECT", 1, outcome{1, 42, ""}, outcome{2, 42, ""}, invariant.EffectOnce},
	{"OWNER_TOKEN_AS_FENCE", 20, outcome{20, 42, engine.StaleFence}, outcome{10, 0x8813, ""}, invariant.NoStaleWrite},
	{"REDIS_DECIDES_COMMIT", 42, outcome{42, 42, engine.StaleFence}, outcome{41, 41, ""}, invariant.NoStaleWrite},
	{"STALE_READ", 30, outcome{30, 43, engine.StaleFence}, outcome{20, 42, ""}, invariant.NoStaleWrite},
	{"COUNTER_LOSS", 30, outcome{30, 44, engine.StaleFence}, outcome{10, 41, engine.StaleFence}, invariant.NoLockOut},
	{"BLIND_PROVIDER", 1, outcome{1, 42, ""}, outcome{2, 42, ""}, invariant.EffectOnce},
	{"EFFECT_IN_WORK", 1, outcome{1, 42, engine.StaleFence}, outcome{2, 42, engine.StaleFence}, invariant.EffectOnce},
	{"DUPLICATE_TICK", 10, outcome{10, 41, ""}, outcome{20, 42, ""}, invariant.OncePerTick},
	{"LOST_COMMIT_REPLY", 10, outcome{10, 41, ""}, outcome{20, 42, ""}, invariant.OncePerTick},
	{"DUAL_WRITE", 1, outcome{1, 41, ""}, outcome{0, 41, ""}, invariant.EffectOnce},
}

func TestEachScenarioHoldsOnlyWithItsSafeguard(t *testing.T) {
	r := newRig(t)
	if catalog := must(scenario.BuiltIn())(t); len(catalog) != len(outcomes) {
		t.Fatalf("%d scenarios, and %d expected outcomes", len(catalog), len(outcomes))
	}
	for _, want := range outcomes {
		t.Run(want.name, func(t *testing.T) {
			diff := must(r.Diff(t.Context(), builtIn(t, want.name).Spec(gate.Unsafe, 0)))(t)
			safe, unsafe := diff.Safe.Judge(), diff.Unsafe.Judge()
			if got := outcomeOf(diff.Safe); got != want.safe || safe.Expected != want.expected || safe.Verdict != invariant.Held {
				t.Errorf("SAFE gave %+v and %+v; want %+v, expected %d, HELD", got, safe, want.safe, want.expected)
			}
			broken := slices.ContainsFunc(unsafe.Violations, func(v invariant.Violation) bool { return v.Invariant == want.breaks })
			if got := outcomeOf(diff.Unsafe); got != want.unsafe || !broken {
				t.Errorf("UNSAFE gave %+v and %+v; want %+v and a violation of %q", got, unsafe, want.unsafe, want.breaks)
			}
		})
	}
}

// Were a verdict taken from the mode, this run would be called violated.
func TestRemovingAnUnneededSafeguardBreaksNothing(t *testing.T) {
	spec := builtIn(t, "LEASE_OVERRUN").Spec(gate.Unsafe, 0)
	spec.Without = []scenario.Safeguard{scenario.Region}
	diff := must(newRig(t).Diff(t.Context(), spec))(t)
	if verdict := diff.Unsafe.Judge().Verdict; verdict != invariant.Held || diff.DivergesAt() != 0 {
		t.Errorf("verdict %s, diverges at %d; want HELD and no divergence", verdict, diff.DivergesAt())
	}
}

func TestBlindProviderStopsAtManualReview(t *testing.T) {
	run := must(newRig(t).Run(t.Context(), builtIn(t, "BLIND_PROVIDER").Spec(gate.Safe, 0)))(t)
	if state, _ := run.State("A"); state != engine.ManualReview {
		t.Errorf("A ended at %s", state)
	}
}

func TestEvidenceShowsWhatWasSentAndAnswered(t *testing.T) {
	r := newRig(t)
	fence := must(r.Diff(t.Context(), builtIn(t, "LEASE_OVERRUN").Spec(gate.Unsafe, 0)))(t)
	effect := must(r.Run(t.Context(), builtIn(t, "NON_FENCEABLE_EFFECT").Spec(gate.Safe, 0)))(t)
	for _, want := range []struct {
		step           lab.Step
		command, reply string
	}{
		{fence.Safe.Steps[1], "<acquire.lua>", `"41"`},
		{fence.Safe.Steps[2], "SELECT value", "SELECT 1: 0"},
		{fence.Safe.Steps[8], "(41, 1) > (r.fence", "STALE_FENCE"},
		{fence.Safe.Steps[8], "COMMIT", "not run"},
		{fence.Safe.Steps[8], "ROLLBACK", "ROLLBACK"},
		{fence.Unsafe.Steps[8], "COMMIT", "COMMIT"},
		{effect.Steps[4], "Idempotency-Key: op_", "no reply"},
		{effect.Steps[7], "GET /", "200 OK receipt-1"},
	} {
		if !slices.ContainsFunc(want.step.Traffic, func(e lab.Exchange) bool {
			return strings.Contains(e.Command, want.command) && strings.Contains(e.Reply, want.reply)
		}) {
			t.Errorf("step %d has no %q answered by %q in %+v", want.step.Number, want.command, want.reply, want.step.Traffic)
		}
	}
}

func TestAStaleCommitIsStoredOnceBesideItsSuccessor(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		scenario string
		step     int // at which A commits, though B has claimed
		want     string
	}{{"STALE_READ", 5, "[41 COMMITTED 42 RUNNING]"}, {"LEASE_OVERRUN", 8, "[41 COMMITTED 42 COMMITTED]"}} {
		var stored []string
		for _, e := range must(r.Run(t.Context(), builtIn(t, c.scenario).Spec(gate.Unsafe, 0)))(t).Steps[c.step].After.Executions {
			stored = append(stored, fmt.Sprint(e.Token, " ", e.State))
		}
		if got := fmt.Sprint(stored); got != c.want {
			t.Errorf("%s stores %s, want %s", c.scenario, got, c.want)
		}
	}
}

func TestAHundredSimultaneousRunsFollowTheirOwnTokens(t *testing.T) {
	r, overrun := newRig(t), builtIn(t, "LEASE_OVERRUN")
	var runs errgroup.Group
	for i := range int64(100) {
		first := scenario.MaxFirstToken - i*1000
		runs.Go(func() (err error) {
			var diff narrate.Diff
			spec := overrun.Spec(gate.Unsafe, engine.Token(first))
			for step := 0; step <= len(spec.Moves) && err == nil; step++ { // as visitors do, so that no request nears its time limit
				diff, err = r.DiffAt(t.Context(), stepper.Visitor(fmt.Sprint(i)), spec, step)
			}
			if err == nil && (diff.Safe.Summary() != first+1 || diff.Unsafe.Summary() != first) {
				err = fmt.Errorf("first token %d gave SAFE %d and UNSAFE %d", first, diff.Safe.Summary(), diff.Unsafe.Summary())
			}
			return err
		})
	}
	if err := runs.Wait(); err != nil {
		t.Fatal(err)
	}
}
