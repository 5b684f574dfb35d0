package terminal

import (
	"io"
	"strings"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/explore"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// Exploration prints a search's bounds and what it found.
func Exploration(w io.Writer, found explore.Exploration) error {
	p := newPage(w)
	p.line("%s\n%s, %s\n", title(found.Spec.Scenario), found.Spec.Mode(), found.Spec.Safeguarding())
	for _, line := range explore.Describe(found.Spec.AsScenario(), found.Bounds) {
		p.line("  %s.", line)
	}
	p.line("\n%d schedules in %.1f s, %d violating. Runs on the servers that cover them: %d.\n%s.",
		found.Schedules, found.Elapsed.Seconds(), found.Violating, found.Played, found.Conclusion())
	if !found.Complete {
		p.line("To finish it, raise --seconds, or lower --switches, --faults or --workers.")
	}
	if found.Complete && !found.FaultFired && found.Violating == 0 {
		usual := explore.WithUsualFaults(found.Spec).Moves
		if added := usual[min(len(usual), len(found.Spec.Moves)):]; len(added) > 0 {
			p.line("To try the usual faults, add these moves to the file: %s.", strings.ReplaceAll(scenario.JoinMoves(added), ",", ", "))
		}
	}
	if found.Counterexample != nil {
		p.line("\nThe shortest counterexample, which --save FILE keeps as a scenario:\n")
	}
	return p.Flush()
}

// Steps prints a run's steps and violations, without a heading.
func Steps(w io.Writer, run lab.Run) error {
	p := newPage(w)
	for _, step := range run.Steps[1:] {
		p.steps(step, " ", run)
	}
	p.violations(run)
	return p.Flush()
}
