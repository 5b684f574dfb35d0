package sandbox_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/narrate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/lab/stepper"
	"github.com/jobsafety/jobsafety/domain/trace"
)

// causes lists the kinds of event that can break each rule.
var causes = map[invariant.Name][]lab.EventKind{
	invariant.NoStaleWrite:     {lab.CommitEvent},
	invariant.CurrentAuthority: {lab.CommitEvent},
	invariant.OncePerTick:      {lab.CommitEvent},
	invariant.EffectOnce:       {lab.SendEvent, lab.CrashEvent, lab.ReleaseEvent},
	invariant.NoLockOut:        {lab.ClaimEvent, lab.CommitEvent},
	invariant.Progress:         {lab.ClaimEvent, lab.CommitEvent},
}

// checkExplanations holds for any script with any safeguards off.
func checkExplanations(t *testing.T, diff narrate.Diff) {
	t.Helper()
	problems := slices.Concat(markProblems(diff.Safe), markProblems(diff.Unsafe), scoreProblems(diff.Safe), scoreProblems(diff.Unsafe), whyProblems(diff))
	if diff.Safe.Judge().Verdict != invariant.Held {
		problems = append(problems, "SAFE is violated")
	}
	if len(problems) > 0 {
		t.Errorf("%s without %v: %s\n%s%s", diff.Unsafe.Scenario.Name, diff.Unsafe.Without, strings.Join(problems, "; "), transcript(diff.Safe), transcript(diff.Unsafe))
	}
}

// markProblems checks that the crosses are on the events that broke the rules, and nowhere else.
func markProblems(run lab.Run) (problems []string) {
	drawn, marks := narrate.Trace(run), map[[2]int]bool{}
	if err := drawn.Validate(); err != nil {
		problems = append(problems, err.Error())
	}
	for _, v := range run.Judge().Violations {
		index := run.EventIndex(v.Cause)
		event := run.Steps[v.Cause.Step].Events[index]
		refusal := v.Invariant == invariant.NoLockOut || v.Invariant == invariant.Progress
		if !slices.Contains(causes[v.Invariant], event.Kind) || (event.Reason != "") != refusal || !slices.Contains(v.Steps, v.Cause.Step) {
			problems = append(problems, fmt.Sprintf("%q is blamed on %+v", v.Explanation, event))
		}
		if event.Kind == lab.CommitEvent && !refusal && !strings.HasPrefix(v.Explanation, event.Actor+" ") {
			problems = append(problems, fmt.Sprintf("%q is blamed on a commit of %s", v.Explanation, event.Actor))
		}
		marks[[2]int{v.Cause.Step, slices.IndexFunc(narrate.Messages(run, v.Cause.Step), func(m narrate.Message) bool { return m.Covers(index) })}] = true
	}
	for i, step := range drawn.Steps {
		for j, m := range step.Messages {
			if m.Violates != marks[[2]int{i + 1, j}] {
				problems = append(problems, fmt.Sprintf("step %d, %q: marked %t", i+1, m.Text, m.Violates))
			}
			delete(marks, [2]int{i + 1, j})
		}
	}
	if len(marks) > 0 {
		problems = append(problems, fmt.Sprint("no message for the causes at ", marks))
	}
	return problems
}

// scoreProblems compares the score with the stored state.
func scoreProblems(run lab.Run) (problems []string) {
	now, score := run.Last().After, narrate.Verdict(run)
	shows := func(prefix, name string, got int64) bool {
		return slices.ContainsFunc(score.Figures, func(f trace.Figure) bool {
			return (f.Name == prefix || strings.HasPrefix(f.Name, prefix) && strings.HasSuffix(f.Name, " "+name)) && f.Got == fmt.Sprint(got)
		})
	}
	for _, row := range now.Summaries {
		if !run.Scenario.CountsEffects() && !shows("Stored", row.Resource, row.Value) {
			problems = append(problems, "the score lacks "+row.Resource)
		}
	}
	for _, w := range run.Scenario.Workers {
		if w.Effect != "" && !shows("Applied", w.Effect, int64(now.Applied(w.Effect))) {
			problems = append(problems, "the score lacks "+w.Effect)
		}
	}
	for _, row := range now.Resources {
		if !strings.Contains(narrate.Fences(run), scenario.TokenText(row.Fence)) {
			problems = append(problems, "the score lacks the fence of "+row.Resource)
		}
	}
	damaged := slices.ContainsFunc(score.Figures, func(f trace.Figure) bool { return f.Wrong })
	unexplained := slices.ContainsFunc(score.Figures, func(f trace.Figure) bool {
		return f.Expected != "" && f.Expected != f.Got && !f.Wrong && f.Note == ""
	})
	if unexplained || damaged != strings.Contains(score.Summary, "did damage") || (score.Result == trace.Held) != (score.Summary == "") {
		problems = append(problems, fmt.Sprintf("the score contradicts itself: %+v", score))
	}
	return problems
}

// whyProblems checks the divergence against both runs.
func whyProblems(diff narrate.Diff) (problems []string) {
	why := diff.Divergence()
	if (why == nil) == (diff.Agreement() == "") {
		problems = append(problems, "the sides both agree and diverge")
	}
	violations := diff.Unsafe.Judge().Violations
	if why == nil {
		if len(violations) > 0 || len(diff.Safe.Last().After.Ledger) != len(diff.Unsafe.Last().After.Ledger) {
			problems = append(problems, "the results differ without a divergence")
		}
		return problems
	}
	if (why.Violation != nil) != (len(violations) > 0) || why.Violation != nil && why.Violation.Cause.Step < why.Step {
		problems = append(problems, fmt.Sprintf("it diverges at %d, with the violation %+v", why.Step, why.Violation))
	}
	if !strings.HasPrefix(why.Result, fmt.Sprint("After step ", why.Step)) || strings.Contains(why.Result, " is ") {
		problems = append(problems, "not said of its own step: "+why.Result)
	}
	notInForce := func(s scenario.Safeguard) bool {
		return !slices.Contains(diff.Unsafe.Without, s) || s.OverriddenBy(diff.Unsafe.Without) != ""
	}
	if len(why.Safeguards) == 0 || slices.ContainsFunc(why.Safeguards, notInForce) {
		problems = append(problems, fmt.Sprint("the divergence is blamed on ", why.Safeguards))
	}
	return problems
}

// Each scenario is played without each safeguard, which is its row of the matrix, and
// without its own and each other one. So every pair is played in the scenarios of both.
func TestEveryRunOfTheMatrixAndOfEachPairIsExplained(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, s := range must(scenario.BuiltIn())(t) {
		safe, own := must(r.Run(t.Context(), s.Spec(gate.Safe, 0)))(t), s.Without[0]
		without := func(safeguards ...scenario.Safeguard) narrate.Diff {
			spec := s.Spec(gate.Unsafe, 0)
			spec.Without = must(scenario.ParseSafeguards(scenario.JoinSafeguards(safeguards)))(t)
			diff := narrate.Diff{Safe: safe, Unsafe: must(r.Run(t.Context(), spec))(t)}
			checkExplanations(t, diff)
			return diff
		}
		for _, other := range scenario.Safeguards() {
			alone := without(other)
			if other == own {
				continue
			}
			pair := without(own, other)
			acted := slices.ContainsFunc(pair.Unsafe.Steps, func(step lab.Step) bool { return slices.Contains(step.Naive, own) })
			if overridden := strings.Contains(pair.Unsafe.Safeguarding(), string(own)+" makes no difference"); acted == overridden {
				t.Errorf("%s, %s: the code in place of %s acted: %t", s.Name, pair.Unsafe.Safeguarding(), own, acted)
			}
			if why := pair.Divergence(); why != nil && alone.DivergesAt() == 0 && acted && !slices.Contains(why.Safeguards, own) {
				t.Errorf("%s, %s: the divergence is blamed on %v", s.Name, pair.Unsafe.Safeguarding(), why.Safeguards)
			}
		}
	}
}

// Random free play reaches mixtures of faults that no script has. It also tries
// moves that are not offered, and then replays everything with safeguards off.
func TestFreePlayOffersExactlyTheMovesThatHaveAnEffect(t *testing.T) {
	t.Parallel()
	r, catalog := newRig(t), must(scenario.BuiltIn())(t)
	catalog = append(catalog, parse(t, `{safeguard: fence, moves: [run A], workers: {
		A: {write: add 1, effect: e}, B: {job: b, write: add 2, effect: f}, C: {resource: other, region: region-b, write: set 0, effect: e}}}`))
	idle := slices.DeleteFunc(scenario.Verbs(), func(v scenario.Verb) bool { return v == scenario.Freeze })
	for seed := range uint64(40) {
		random, s := rand.New(rand.NewPCG(seed, 0)), catalog[min(int(seed)%20, len(catalog)-1)]
		spec, visitor := s.Spec(gate.Safe, 0).Fork(0), stepper.Visitor(fmt.Sprint(seed))
		run := must(r.At(t.Context(), visitor, spec, 0))(t)
		for step := range 20 {
			before, possible := run.Last(), run.Possible()
			moves := possible
			if step%4 == 3 {
				moves = s.Candidates(before.After.Authority, func(actor string) scenario.Point { return before.After.Actor(actor).At })
				moves = slices.DeleteFunc(moves, func(m scenario.Move) bool { // no link can hold these
					return m.Verb == scenario.RaiseWriter && m.Version > before.After.Authority.CheckpointSchema
				})
				random.Shuffle(len(moves), reflect.Swapper(moves))
			}
			move := moves[random.IntN(1+random.IntN(len(moves)))] // workers' moves come first, and should be likelier
			spec = spec.Fork(step, move)
			run = must(r.At(t.Context(), visitor, spec, step+1))(t)

			offered, changed := slices.Contains(possible, move), !reflect.DeepEqual(before.After, run.Last().After)
			mayFindNothing := move.Verb == scenario.CheckProgress || move.Verb == scenario.LoseCounter
			if offered != changed && (changed || !mayFindNothing) {
				t.Fatalf("seed %d: the last move was offered: %t, and changed something: %t\n%s", seed, offered, changed, transcript(run))
			}
			idle = slices.DeleteFunc(idle, func(v scenario.Verb) bool { return changed && v == move.Verb })
		}
		for range 1 + random.IntN(4) {
			spec.Without = append(spec.Without, scenario.Safeguards()[random.IntN(len(scenario.Safeguards()))])
		}
		spec.Without = must(scenario.ParseSafeguards(scenario.JoinSafeguards(spec.Without)))(t)
		checkExplanations(t, narrate.Diff{Safe: run, Unsafe: must(r.Run(t.Context(), spec))(t)})
	}
	if len(idle) > 0 {
		t.Errorf("no move of %v had an effect", idle)
	}
}

func parse(t testing.TB, file string) *scenario.Scenario {
	return must(scenario.Parse("test.yaml", []byte(strings.ReplaceAll(file, "\t", " "))))(t)
}

func TestWhatIsSaidOfParticularRuns(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	overrun := "workers: {A: {write: token}, B: {write: token}}, moves: [run A to read, expire A, run B, run A]"
	for file, wants := range map[string][]string{
		"safeguard: ordered-token, " + overrun:                                          {"After step 4,"},
		"safeguard: [fence, region, healing], " + overrun:                               {"blames [fence]", "did damage"},
		"safeguard: fence, " + strings.ReplaceAll(overrun, "token", "set 7"):            {"no data was harmed"},
		"safeguard: fence, workers: {A: {write: set 0}}, moves: [run A]":                {"write 0 (token 1)", "never diverge"},
		"safeguard: outbox, workers: {A: {effect: e}}, moves: [run A]":                  {"Applied 1 0 false waiting in the outbox", "put e in the outbox", "put nothing in"},
		"safeguard: resource-key, workers: {A: {}, B: {job: b}}, moves: [run A, run B]": {"1 for monthly-summary, 1 for b (each job has its own)"},

		"safeguard: operation-id, workers: {A: {write: add 10, effect: pay}}, moves: [run A, drop-reply, run relay, expire-effects, run relay]": {
			"Stored 10 10 false", "Applied: pay 1 2 true", "pay was 1 under SAFE and 2 under UNSAFE", "✕ send op_"},
		"safeguard: [effect-after-commit, outbox], workers: {A: {effect: e}}, moves: [run A]": {
			"VIOLATED", "outbox makes no difference once effect-after-commit is off"},
		"safeguard: region, workers: {A: {region: region-b, write: add 5}}, moves: [move-region region-b, run A]":  {"never diverge", "Stored 5 5"},
		"safeguard: once-per-tick, workers: {A: {job: a b, key: c}, B: {job: a, key: b c}}, moves: [run A, run B]": {"never diverge"},
	} {
		diff := must(r.Diff(t.Context(), parse(t, "{"+file+"}").Spec(gate.Unsafe, 0)))(t)
		checkExplanations(t, diff)
		said := fmt.Sprintln(transcript(diff.Unsafe), diff.Unsafe.Safeguarding(), narrate.Verdict(diff.Safe), narrate.Verdict(diff.Unsafe), diff.Agreement())
		if why := diff.Divergence(); why != nil {
			said += fmt.Sprintln(why.Safe, why.Unsafe, why.Result, "blames", why.Safeguards, "✕", narrate.Decisive(diff.Unsafe, why.Step).Text)
		}
		for _, want := range wants {
			if !strings.Contains(said, want) {
				t.Errorf("{%s} lacks %q in:\n%s", file, want, said)
			}
		}
	}
}
