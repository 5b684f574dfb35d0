package explore

import (
	"strings"
	"time"

	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// Exploration is the state of a search, finished or not.
type Exploration struct {
	Spec   scenario.Spec
	Bounds scenario.Bounds

	Schedules, Violating int // the orderings covered
	Played               int // the runs in a sandbox that cover them, the script's own among them
	Elapsed              time.Duration
	FaultFired           bool // in at least one schedule
	Counterexample       *Counterexample

	Running   bool
	Complete  bool // every schedule within the bounds is covered
	Cancelled bool
	TooLarge  bool // it stopped at the limit on states
	Err       error
}

// ExplorationReport is an exploration as JSON.
type ExplorationReport struct {
	Scenario       string                `json:"scenario"`
	Without        []scenario.Safeguard  `json:"without"`
	Bounds         scenario.Bounds       `json:"bounds"`
	Schedules      int                   `json:"schedules"`
	Played         int                   `json:"played"`
	Violating      int                   `json:"violating"`
	Complete       bool                  `json:"complete"`
	FaultFired     bool                  `json:"faultFired"`
	Seconds        float64               `json:"seconds"`
	Counterexample *CounterexampleReport `json:"counterexample"`
}

// CounterexampleReport is the shortest violating schedule, and a scenario file that plays it.
type CounterexampleReport struct {
	Invariant invariant.Name `json:"invariant"`
	Moves     []string       `json:"moves"`
	File      string         `json:"file"`
}

// Report describes the search so far.
func (e Exploration) Report() ExplorationReport {
	report := ExplorationReport{
		Scenario: e.Spec.Scenario.Name, Without: append([]scenario.Safeguard{}, e.Spec.Without...), Bounds: e.Bounds,
		Schedules: e.Schedules, Played: e.Played, Violating: e.Violating, Complete: e.Complete, FaultFired: e.FaultFired,
		Seconds: float64(e.Elapsed.Milliseconds()) / 1000,
	}
	if c := e.Counterexample; c != nil {
		report.Counterexample = &CounterexampleReport{c.Invariant, strings.Split(scenario.JoinMoves(c.Spec.Moves), ","), c.Spec.AsScenario().Format()}
	}
	return report
}

// Passed reports whether the search is evidence for the design: it is complete, faults fired, and no rule broke.
func (e Exploration) Passed() bool { return e.Complete && e.FaultFired && e.Violating == 0 }

// Conclusion says what the search has shown. One that was cut short, or had no fault, never calls a scenario safe.
func (e Exploration) Conclusion() string {
	switch {
	case e.Running:
		return "Searching"
	case e.Violating > 0 && e.Complete:
		return "Violated"
	case e.Violating > 0 && e.Cancelled:
		return "Violated, and the search was cancelled"
	case e.Violating > 0:
		return "Violated, and the search is incomplete"
	case e.Passed():
		return "No violation within these bounds"
	case e.Complete:
		return "No fault was tried. Without faults, no order of the calls breaks a rule"
	case e.Cancelled:
		return "Cancelled. Incomplete: no violation so far, which proves nothing"
	case e.TooLarge:
		return "Too many states to keep. Incomplete: no violation so far, which proves nothing"
	}
	return "Incomplete: no violation so far, which proves nothing"
}
