package explore

import (
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/infra/backend"
	"github.com/jobsafety/jobsafety/infra/sandbox"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

var everySafeguard = flag.Bool("every-safeguard", false, "compare each scenario without each safeguard, and not only without its own")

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

// findings is what a search amounts to.
type findings struct {
	Schedules, Violating int
	Endings              []string // each stored state in which a schedule ends, with the first rule that is broken there
}

func ending(now lab.Snapshot, breaks string) string {
	return fmt.Sprint(observe(now, nil).texts, " breaks: ", breaks)
}

func TestTheSearchFindsWhatPlayingEveryScheduleFinds(t *testing.T) {
	servers := servertest.Shared(t)
	b := must(backend.Open(t.Context(), servers.DatabaseURL, servers.RedisURL))(t)
	t.Cleanup(b.Close)
	worlds := must(sandbox.Start(t.Context(), b, sandbox.DefaultSweep, slog.Default()))(t)
	t.Cleanup(worlds.Close)

	// No built-in script has two effects, whose order in the outbox matters.
	twoEffects := must(scenario.Parse("two-effects.yaml", []byte(`{safeguard: operation-id, workers: {A: {effect: e}, B: {effect: f}},
  moves: [drop-reply, expire-effects]}`)))(t)
	for _, s := range append(must(scenario.BuiltIn())(t), twoEffects) {
		for _, safeguard := range scenario.Safeguards() {
			// Two switches are out of reach for the full search, and so is one where a script has many faults or actors.
			bounds := scenario.Bounds{Workers: 2, Faults: 1, Switches: 1, Seconds: 3600}
			if safeguard != s.Without[0] || s.Name == "COUNTER_LOSS" || s == twoEffects {
				bounds.Switches = 0
			}
			if safeguard != s.Without[0] && !*everySafeguard {
				continue
			}
			t.Run(s.Name+"/"+string(safeguard), func(t *testing.T) {
				t.Parallel()
				spec := s.Spec(gate.Unsafe, 0)
				spec.Without = []scenario.Safeguard{safeguard}
				full := playEverySchedule(t, worlds, spec, bounds)
				if d := cmp.Diff(full, reducedSearch(t, worlds, spec, bounds)); d != "" {
					t.Errorf("(-full +reduced):\n%s", d)
				}
				t.Logf("%d schedules, %d violating, %d endings", full.Schedules, full.Violating, len(full.Endings))
			})
		}
	}
}

func reducedSearch(t *testing.T, worlds lab.Worlds, spec scenario.Spec, bounds scenario.Bounds) findings {
	s := newSearch(worlds, spec, bounds)
	if s.run(t.Context()); !s.found.Complete {
		t.Fatalf("the search is incomplete: %v", s.found.Err)
	}
	endings := map[string]bool{}
	for _, n := range s.graph.nodes {
		if n.position.ended {
			endings[ending(s.graph.known.snapshot(n.state), string(n.breaks))] = true
		}
	}
	return findings{s.graph.root.tally.schedules, s.graph.root.tally.violating, slices.Sorted(maps.Keys(endings))}
}

// playEverySchedule remembers nothing: each schedule runs to its end in a sandbox of its own, and is judged at every step.
func playEverySchedule(t *testing.T, worlds lab.Worlds, spec scenario.Spec, bounds scenario.Bounds) (found findings) {
	type branch struct {
		shared []lab.Step // with the schedule that it branches off
		option option
	}
	plan, endings := newPlan(spec.AsScenario(), bounds), map[string]bool{}
	for branches := []branch{{}}; len(branches) > 0; found.Schedules++ {
		from := branches[len(branches)-1]
		branches = branches[:len(branches)-1]
		run := lab.Run{Spec: spec.Fork(0), Steps: slices.Clone(from.shared)}
		run.Brief = true
		world := must(worlds.Open(t.Context(), run.Spec))(t)
		for _, step := range from.shared[min(1, len(from.shared)):] {
			must(world.Play(t.Context(), step.Move))(t)
			run.Moves = append(run.Moves, step.Move)
		}
		for options := []option{from.option}; len(options) > 0; {
			for _, other := range options[1:] {
				branches = append(branches, branch{run.Steps, other})
			}
			if len(run.Steps) > 0 {
				run.Moves = append(run.Moves, options[0].move)
			}
			if err := run.PlayNext(t.Context(), world); err != nil {
				t.Fatal(err)
			}
			options = slices.DeleteFunc(plan.options(worlds, run.Last().After, options[0].next), func(o option) bool { return o.wholeAcquire })
		}
		world.Close(t.Context())

		violating, breaks := false, ""
		for step := range run.Steps {
			if violations := run.Until(step).Judge().Violations; len(violations) > 0 {
				violating, breaks = true, string(violations[0].Invariant)
			} else {
				breaks = ""
			}
		}
		if violating {
			found.Violating++
		}
		endings[ending(run.Last().After, breaks)] = true
	}
	found.Endings = slices.Sorted(maps.Keys(endings))
	return found
}
