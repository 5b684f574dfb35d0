package explore

import (
	"strings"

	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// ExplorationReport is an exploration as JSON.
type ExplorationReport struct {
	Scenario       string                `json:"scenario"`
	Without        []scenario.Safeguard  `json:"without"`
	Bounds         scenario.Bounds       `json:"bounds"`
	Schedules      int                   `json:"schedules"`
	Violating      int                   `json:"violating"`
	Complete       bool                  `json:"complete"`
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
		Schedules: e.Schedules, Violating: e.Violating, Complete: e.Complete, Seconds: float64(e.Elapsed.Milliseconds()) / 1000,
	}
	if c := e.Counterexample; c != nil {
		report.Counterexample = &CounterexampleReport{c.Invariant, strings.Split(scenario.JoinMoves(c.Spec.Moves), ","), c.Spec.AsScenario().Format()}
	}
	return report
}

// Conclusion says what the search has shown. One that was cut short never calls a scenario safe.
func (e Exploration) Conclusion() string {
	switch {
	case e.Running:
		return "Searching"
	case e.Violating > 0:
		if e.Complete {
			return "Violated"
		}
		return "Violated, and the search is incomplete"
	case e.Complete:
		return "No violation within these bounds"
	}
	return "Incomplete: no violation so far, which proves nothing"
}
