package explore

import (
	"fmt"

	"github.com/jobsafety/jobsafety/domain/input"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// Describe says in words which schedules of a scenario lie within the bounds.
func Describe(s *scenario.Scenario, b scenario.Bounds) []string {
	plan := newPlan(s, b)
	lines := []string{"Actors: " + input.Join(plan.actors, ", ") + ", in every order of their calls"}
	if b.Switches < scenario.Unbounded {
		lines[0] += fmt.Sprintf(" with at most %d switches away from one that could go on", b.Switches)
	}
	faults, followUps := plan.ofClass(scenario.Fault), plan.ofClass(scenario.FollowUp)
	if len(faults) == 0 || b.Faults == 0 {
		lines = append(lines, "Faults: none")
	} else {
		lines = append(lines, fmt.Sprintf("Faults: up to %d of these, each at any point: %s", min(b.Faults, len(faults)), listed(faults)))
	}
	if len(followUps) > 0 {
		lines = append(lines, "Also, wherever possible: "+listed(followUps))
	}
	return append(lines, fmt.Sprintf("The script itself is played too. The Progress rule is checked wherever a run can end. The search stops after %d s", b.Seconds))
}

func listed(moves []scenario.Move) string {
	texts := make([]string, len(moves))
	for i, m := range moves {
		m.To = ""
		texts[i] = m.String()
	}
	return input.Join(texts, ", ")
}
