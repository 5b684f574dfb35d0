package lab

import (
	"fmt"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/narrate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/views/diagram"
	"github.com/jobsafety/jobsafety/views/layout"
)

// StepperID is the element that a step replaces.
const StepperID = "stepper"

// StepperView is a link, and the evidence to show there.
type StepperView struct {
	StepLink
	Runs    narrate.Diff // only the sides that the link shows are used
	Playing bool

	board      diagram.Board
	sides      []side              // in the order of the board's
	divergence *narrate.Divergence // nil unless both sides are shown and have parted
}

// side is one run, and its picture.
type side struct {
	lab.Run
	drawn diagram.Side
}

// NewStepperView judges and draws the runs.
func NewStepperView(link StepLink, runs narrate.Diff) StepperView {
	view := StepperView{StepLink: link, Runs: runs}
	view.board = diagram.Board{Step: link.Step, StepURL: func(step int) string { return link.At(step).siblingURL() }}
	add := func(run lab.Run) {
		drawn := diagram.Side{Trace: narrate.Trace(run), ID: strings.ToLower(string(run.Mode())), Suspect: run.Mode() == gate.Unsafe}
		view.sides, view.board.Sides = append(view.sides, side{run, drawn}), append(view.board.Sides, drawn)
	}
	if link.Sides != UnsafeSide {
		add(runs.Safe)
	}
	if link.Sides != SafeSide {
		add(runs.Unsafe)
	}
	if link.Sides == BothSides {
		if view.divergence = runs.Divergence(); view.divergence != nil {
			view.board.Divergence = view.divergence.Step
		}
	}
	return view
}

// StepperPage is the stepper under its scenario's title.
func StepperPage(site Site, view StepperView) layout.Page {
	title := view.title()
	if view.Step > 0 {
		title = fmt.Sprintf("%s, step %d", title, view.Step)
	}
	return layout.Page{Title: title, Section: layout.FlowSection, Wide: true, Body: stepperBody(site, view)}
}

// DiagramFile is the board as an SVG file that needs nothing else.
func DiagramFile(view StepperView) templ.Component {
	return diagram.SVG(view.Scenario.Title, view.board)
}

// title does not promise the script's story for other moves.
func (p StepLink) title() string {
	if p.Free {
		return "Free play: " + p.Scenario.Title
	}
	return p.Scenario.Title
}

// neverDiverges reports whether both sides have played every move, and have not parted.
func (s StepperView) neverDiverges() bool {
	return s.Sides == BothSides && s.divergence == nil && s.Step > 0 && s.Step == len(s.Moves)
}

// layer is that of the side that did most at the current step.
func (s StepperView) layer() lab.Layer {
	busiest := slices.MaxFunc(s.sides, func(a, b side) int { return len(a.Last().Events) - len(b.Last().Events) })
	return narrate.LayerOf(busiest.Run, s.Step)
}

// invariants leaves out progress until a move has put it to the test.
func (s side) invariants() []invariant.Invariant {
	tested := slices.ContainsFunc(s.Steps, func(step lab.Step) bool { return step.Move.Verb == scenario.CheckProgress })
	return slices.DeleteFunc(invariant.All(), func(i invariant.Invariant) bool { return i.Name == invariant.Progress && !tested })
}

func (s side) breaks(name invariant.Name) bool {
	for _, finding := range s.drawn.Verdict.Findings {
		if finding.Rule == string(name) {
			return true
		}
	}
	return false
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
