package source

import (
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/infra/backend"
	worlds "github.com/jobsafety/jobsafety/infra/sandbox"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// playAll plays every built-in scenario in one mode, by name.
func playAll(t *testing.T, mode gate.Mode) map[string]lab.Run {
	servers := servertest.Shared(t)
	b := must(backend.Open(t.Context(), servers.DatabaseURL, servers.RedisURL))(t)
	defer b.Close()
	host := must(worlds.Start(t.Context(), b, worlds.DefaultSweep, slog.Default()))(t)
	defer host.Close()
	runs := map[string]lab.Run{}
	for _, s := range must(scenario.BuiltIn())(t) {
		run := lab.Run{Spec: s.Spec(mode, 0)}
		world := must(host.Open(t.Context(), run.Spec))(t)
		for !run.Finished() {
			if err := run.PlayNext(t.Context(), world); err != nil {
				t.Error(err)
				break
			}
		}
		world.Close(t.Context())
		runs[s.Name] = run
	}
	return runs
}

func TestEachStatementIsShownAsItIsSent(t *testing.T) {
	t.Parallel()
	var ran []Ref
	for _, run := range playAll(t, gate.Safe) {
		for _, step := range run.Steps {
			ran = append(ran, Ran(step)...)
		}
	}
	for _, ref := range shown() {
		if ref.isStatement() && !slices.Contains(ran, ref) {
			t.Errorf("no scenario sent %s as it is shown:\n%s", ref, excerpts()[ref].HTML)
		}
	}
	if i := slices.IndexFunc(ran, func(ref Ref) bool { return ref.Dir == naive }); i >= 0 {
		t.Errorf("a SAFE step lists %s", ran[i])
	}
}

func TestAStepListsTheCodeThatRanAndNoOther(t *testing.T) {
	t.Parallel()
	runs := map[gate.Mode]map[string]lab.Run{gate.Safe: playAll(t, gate.Safe), gate.Unsafe: playAll(t, gate.Unsafe)}
	for _, want := range []struct {
		mode        gate.Mode
		scenario    string
		step        int
		ran, didNot string
	}{
		{gate.Safe, "LEASE_OVERRUN", 1, "lead.lua acquire.lua Leases.Acquire", "release.lua"},
		{gate.Safe, "LEASE_OVERRUN", 8, "rules[CheckFence] Store.commit fenceSQL", "committedSQL"},
		{gate.Unsafe, "LEASE_OVERRUN", 8, "trustTheLease Store.commit committedSQL", "rules[CheckFence] fenceSQL"},
		{gate.Unsafe, "REDIS_DECIDES_COMMIT", 2, "checkedInRedis.Commit renew.lua", "keeper.renew"},
		{gate.Unsafe, "EFFECT_IN_WORK", 1, "chargeWhileWorking Provider.Send", "send Relay.deliver"},
		{gate.Safe, "COUNTER_LOSS", 5, "Coordinator.heal raise.lua", ""},
		{gate.Unsafe, "COUNTER_LOSS", 5, "neverRaised.Raise Coordinator.heal", "raise.lua"},
		{gate.Safe, "BLIND_PROVIDER", 7, "Relay.deliver Relay.unfound", "Provider.Send"},
		{gate.Unsafe, "BLIND_PROVIDER", 7, "assumedIdempotent.Guarantees Relay.deliver Provider.Send", ""},
	} {
		var names []string
		for _, ref := range Ran(runs[want.mode][want.scenario].Steps[want.step]) {
			names = append(names, ref.Name())
		}
		listed := func(name string) bool { return slices.Contains(names, name) }
		if missing := slices.DeleteFunc(strings.Fields(want.ran), listed); len(missing) > 0 || slices.ContainsFunc(strings.Fields(want.didNot), listed) {
			t.Errorf("%s %s step %d lists %v; want %s, and not %s", want.mode, want.scenario, want.step, names, want.ran, want.didNot)
		}
	}
	for name, run := range runs[gate.Unsafe] {
		linked := false
		for _, step := range run.Steps {
			refs := Ran(step)
			if len(step.Events) > 0 && len(refs) == 0 {
				t.Errorf("%s step %d lists no code, though %v ran", name, step.Number, step.Code)
			}
			linked = linked || slices.ContainsFunc(refs, func(ref Ref) bool { return slices.Contains(Pairs[run.Without[0]].Naive, ref) })
		}
		if !linked {
			t.Errorf("no UNSAFE step of %s lists its naive code", name)
		}
	}
}
