package terminal

import (
	"io"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/explore"
)

// Exploration prints a search's bounds and what it found.
func Exploration(w io.Writer, found explore.Exploration) error {
	p := newPage(w)
	p.line("%s\n%s, %s\n", title(found.Spec.Scenario), found.Spec.Mode(), found.Spec.Safeguarding())
	for _, line := range explore.Describe(found.Spec.AsScenario(), found.Bounds) {
		p.line("  %s.", line)
	}
	p.line("\n%d schedules in %.1f s, %d violating.\n%s.", found.Schedules, found.Elapsed.Seconds(), found.Violating, found.Conclusion())
	if !found.Complete {
		p.line("To finish it, raise --seconds, or lower --switches, --faults or --workers.")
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
