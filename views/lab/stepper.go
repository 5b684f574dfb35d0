package lab

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/narrate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/views/internal/sequence"
	"github.com/jobsafety/jobsafety/views/layout"
)

// StepperID is the element that a step replaces.
const StepperID = "stepper"

// StepperView is a link, and the evidence to show there.
type StepperView struct {
	StepLink
	Runs    narrate.Diff // only the sides that the link shows are used
	Playing bool

	sides      []side
	divergence *narrate.Divergence // nil unless both sides are shown and have parted
}

// side is one run, made ready for the page.
type side struct {
	lab.Run
	lab.Judgement
	diagram sequence.Diagram
	changes []narrate.Change
	other   []narrate.Fact // SAFE's, on the UNSAFE side of a pair
}

// NewStepperView judges and draws the runs.
func NewStepperView(link StepLink, runs narrate.Diff) StepperView {
	view := StepperView{StepLink: link, Runs: runs}
	add := func(run lab.Run) {
		judgement := run.Judge()
		view.sides = append(view.sides, side{Run: run, Judgement: judgement, diagram: sequence.Draw(run, judgement.Violations), changes: narrate.Changes(run)})
	}
	if link.Sides != UnsafeSide {
		add(runs.Safe)
	}
	if link.Sides != SafeSide {
		add(runs.Unsafe)
	}
	if link.Sides == BothSides {
		view.sides[1].other, view.divergence = narrate.Facts(runs.Safe), runs.Divergence()
	}
	return view
}

// StepperPage is the stepper under its scenario's title.
func StepperPage(site Site, view StepperView) layout.Page {
	title := view.Scenario.Title
	if view.Step > 0 {
		title = fmt.Sprintf("%s, step %d", title, view.Step)
	}
	return layout.Page{Title: title, Section: layout.FlowSection, Wide: true, Body: stepperBody(site, view)}
}

func (s StepperView) caption() string {
	if s.Step == 0 {
		return "Nothing has run yet"
	}
	return s.Moves[s.Step-1].Text()
}

// announcement is what a screen reader says after a step.
func (s StepperView) announcement() string {
	sentences := []string{fmt.Sprintf("Step %d of %d", s.Step, len(s.Moves)), s.caption()}
	if s.Step > 0 {
		for _, side := range s.sides {
			sentences = append(sentences, string(side.Mode())+": "+narrate.Story(side.Run, s.Step))
		}
	}
	if s.partsAt(s.Step) {
		sentences = append(sentences, "The paths diverge here")
	}
	return strings.Join(sentences, ". ") + "."
}

func (s StepperView) partsAt(step int) bool { return s.divergence != nil && s.divergence.Step == step }

// layer is that of the side that did most at the current step.
func (s StepperView) layer() lab.Layer {
	busiest := slices.MaxFunc(s.sides, func(a, b side) int { return len(a.Last().Events) - len(b.Last().Events) })
	return narrate.LayerOf(busiest.Run, s.Step)
}

// rowHeight is the same on every side, so that arrows of one step stay level.
func (s StepperView) rowHeight(i int) (height int) {
	for _, side := range s.sides {
		height = max(height, side.diagram.Rows[i].Height)
	}
	return height
}

func (s side) class() string { return strings.ToLower(string(s.Mode())) }

// invariants leaves out progress until a move has put it to the test.
func (s side) invariants() []invariant.Invariant {
	tested := slices.ContainsFunc(s.Steps, func(step lab.Step) bool { return step.Move.Verb == scenario.CheckProgress })
	return slices.DeleteFunc(invariant.All(), func(i invariant.Invariant) bool { return i.Name == invariant.Progress && !tested })
}

func (s side) breaks(name invariant.Name) bool {
	return slices.ContainsFunc(s.Violations, func(v invariant.Violation) bool { return v.Invariant == name })
}

// differs reports whether SAFE has another value for one of UNSAFE's facts.
func (s side) differs(fact narrate.Fact) bool {
	return s.other != nil && narrate.ValueOf(s.other, fact.Name) != fact.Value
}

// facts splits a side's stored state into what deserves a look at this step,
// on either side so that the tables line up, and the rest.
func (s StepperView) facts(of side) (notable, rest []narrate.Change) {
	for _, change := range of.changes {
		matters := func(on side) bool {
			return slices.ContainsFunc(on.changes, func(c narrate.Change) bool {
				return c.Name == change.Name && (c.IsHeadline() || c.Changed() || on.differs(c.Fact))
			})
		}
		if slices.ContainsFunc(s.sides, matters) {
			notable = append(notable, change)
		} else {
			rest = append(rest, change)
		}
	}
	return notable, rest
}

// comparisonGroup is the checks of one transaction.
type comparisonGroup struct {
	during      string
	comparisons []lab.Comparison
}

func (s side) comparisons() (groups []comparisonGroup) {
	for _, c := range s.Last().Comparisons {
		during, n := strings.ToLower(string(c.During)), len(groups)-1
		if n < 0 || groups[n].during != during ||
			slices.ContainsFunc(groups[n].comparisons, func(seen lab.Comparison) bool { return seen.Check == c.Check }) {
			groups, n = append(groups, comparisonGroup{during: during}), n+1
		}
		groups[n].comparisons = append(groups[n].comparisons, c)
	}
	return groups
}
