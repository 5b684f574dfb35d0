package narrate

import (
	"fmt"
	"slices"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// Diff is one script in both modes, played to the same step.
type Diff struct{ Safe, Unsafe lab.Run }

// DivergesAt is the first step after which the sides differ in a stored value,
// the provider's ledger, a worker's state or the verdict. It is 0 if they never have.
func (d Diff) DivergesAt() int {
	for step := range d.Safe.Steps {
		if d.difference(step) != "" {
			return step
		}
	}
	return 0
}

// difference is in the past tense, because later steps show it too.
func (d Diff) difference(step int) string {
	safe, unsafe := d.Safe.Until(step), d.Unsafe.Until(step)
	for _, differ := range []func(safe, unsafe lab.Run) string{valuesDiffer, ledgersDiffer, statesDiffer, verdictsDiffer} {
		if text := differ(safe, unsafe); text != "" {
			return fmt.Sprintf("After step %d, %s.", step, text)
		}
	}
	return ""
}

func valuesDiffer(safe, unsafe lab.Run) string {
	rows := safe.Last().After.Summaries
	for i, row := range rows {
		other := unsafe.Last().After.Summaries[i]
		sameWriters := slices.EqualFunc(row.Writers, other.Writers, func(a, b engine.Owner) bool { return safe.WorkerOf(a) == unsafe.WorkerOf(b) })
		if row.Value == other.Value || sameWriters && storesTokens(safe.Scenario) { // the sides may number their tokens differently
			continue
		}
		name := "the stored value"
		if len(rows) > 1 {
			name = "the value of " + row.Resource
		}
		return fmt.Sprintf("%s was %d under SAFE and %d under UNSAFE", name, row.Value, other.Value)
	}
	return ""
}

func ledgersDiffer(safe, unsafe lab.Run) string {
	for _, w := range safe.Scenario.Workers {
		if a, b := safe.Last().After.Applied(w.Effect), unsafe.Last().After.Applied(w.Effect); a != b {
			return fmt.Sprintf("the provider's count of %s was %d under SAFE and %d under UNSAFE", w.Effect, a, b)
		}
	}
	return ""
}

func statesDiffer(safe, unsafe lab.Run) string {
	for _, name := range safe.WorkerNames() {
		safeState, _ := safe.State(name)
		if unsafeState, _ := unsafe.State(name); safeState != unsafeState {
			return fmt.Sprintf("%s was %s under SAFE and %s under UNSAFE", name, safeState, unsafeState)
		}
	}
	return ""
}

func verdictsDiffer(safe, unsafe lab.Run) string {
	if a, b := safe.Judge().Verdict, unsafe.Judge().Verdict; a != b {
		return fmt.Sprintf("the verdict was %s under SAFE and %s under UNSAFE", a, b)
	}
	return ""
}

// Divergence explains the step at which the sides part.
type Divergence struct {
	Step         int
	Safe, Unsafe string               // what each side did
	Safeguards   []scenario.Safeguard // the missing ones that made the difference
	Unchecked    *lab.Comparison      // the first that was false under UNSAFE, and was left out; or nil
	PassedFence  *lab.Comparison      // the token comparison that UNSAFE passed although its claim was gone; or nil
	Result       string
	Violation    *invariant.Violation // the first rule that UNSAFE has broken, at this step or later; or nil
}

// Divergence returns nil while the sides agree.
func (d Diff) Divergence() *Divergence {
	step := d.DivergesAt()
	if step == 0 {
		return nil
	}
	found := &Divergence{Step: step, Safe: storyWithOutbox(d.Safe, step), Unsafe: storyWithOutbox(d.Unsafe, step), Result: d.difference(step)}
	found.Unchecked = firstComparison(d.Unsafe.Steps[step], func(c lab.Comparison) bool { return !c.Holds && !c.Enforced })
	if found.Unchecked != nil && found.Unchecked.Check == engine.CheckClaimant {
		found.PassedFence = firstComparison(d.Unsafe.Steps[step], func(c lab.Comparison) bool { return c.IsFence() && c.Holds && c.Enforced })
	}
	for earlier := step; earlier > 0 && len(found.Safeguards) == 0; earlier-- { // a difference may show some steps after its cause
		found.Safeguards = d.Unsafe.Steps[earlier].Naive
	}
	if violations := d.Unsafe.Judge().Violations; len(violations) > 0 {
		first := slices.MinFunc(violations, func(a, b invariant.Violation) int { return a.Cause.Order - b.Cause.Order })
		found.Violation = &first
	}
	return found
}

func firstComparison(step lab.Step, matches func(lab.Comparison) bool) *lab.Comparison {
	if i := slices.IndexFunc(step.Comparisons, matches); i >= 0 {
		return &step.Comparisons[i]
	}
	return nil
}

// storyWithOutbox adds what the diagram leaves out: whether a commit carried an effect.
func storyWithOutbox(r lab.Run, step int) string {
	commit := find(r.Steps[step].Events, func(e lab.Event) bool { return e.Kind == lab.CommitEvent && e.Reason == "" })
	switch worker, _ := r.Scenario.Worker(commit.Actor); {
	case worker.Effect == "":
		return Story(r, step)
	case commit.Effect == "":
		return Story(r, step) + "; the commit put nothing in the outbox"
	}
	return Story(r, step) + "; the commit put " + commit.Effect + " in the outbox"
}

// Agreement says that the sides have not differed. It is "" if they have.
func (d Diff) Agreement() string {
	if d.DivergesAt() != 0 {
		return ""
	}
	const same = "the stored values, the provider's ledger, the workers' states and the verdicts"
	if d.Safe.Last().Number < len(d.Safe.Moves) {
		return "The sides have not diverged so far: " + same + " agree."
	}
	return "The sides never diverge in these moves: " + same + " agree at every step. Another order of moves may still tell them apart."
}
