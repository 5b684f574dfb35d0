package simulation_test

import (
	"slices"
	"testing"

	"github.com/jobsafety/jobsafety/infra/internal/simulation"
)

func TestASeedDecidesThePlan(t *testing.T) {
	t.Parallel()
	if first := simulation.Draw(7, 30).Events; !slices.Equal(first, simulation.Draw(7, 30).Events) || slices.Equal(first, simulation.Draw(8, 30).Events) {
		t.Error("the plan is not a function of its seed")
	}
}

func TestShorteningKeepsOnlyTheEventsThatAreNeeded(t *testing.T) {
	t.Parallel()
	plan := simulation.Draw(1, 25)
	needed, runs := []simulation.Event{plan.Events[9], plan.Events[40]}, 0
	fails := func(p simulation.Plan) bool {
		runs++
		return slices.Contains(p.Events, needed[0]) && slices.Contains(p.Events, needed[1])
	}
	if short := simulation.Shorten(plan, 40, fails); !slices.Equal(short.Events, needed) {
		t.Errorf("%d of %d events are left after %d runs", len(short.Events), len(plan.Events), runs)
	}
	runs = 0
	if short := simulation.Shorten(plan, 3, fails); runs != 3 || !fails(short) {
		t.Errorf("3 tries took %d runs, and left %v", runs, short.Events)
	}
}
