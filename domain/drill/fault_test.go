package drill_test

import (
	"slices"
	"testing"

	"github.com/jobsafety/jobsafety/domain/drill"
)

func plan(seed int64, length int) (faults []drill.Fault) {
	for fault := range drill.Plan(seed, 4) {
		if faults = append(faults, fault); len(faults) == length {
			break
		}
	}
	return faults
}

func TestASeedDecidesThePlan(t *testing.T) {
	if first := plan(7, 100); !slices.Equal(first, plan(7, 100)) || slices.Equal(first, plan(8, 100)) {
		t.Error("the plan is not a function of its seed")
	}
}

func TestThePlanBeginsWithEveryKind(t *testing.T) {
	for seed := range int64(50) {
		kinds := map[drill.Kind]bool{}
		for _, fault := range plan(seed, len(drill.Kinds())) {
			kinds[fault.Kind] = true
			if fault.Worker < 1 || fault.Worker > 4 || fault.Counter < 1 || fault.Counter > drill.Counters {
				t.Errorf("seed %d aims at nothing: %+v", seed, fault)
			}
			if fault.Kind == drill.FreezeHolding && fault.For <= drill.LeaseTTL {
				t.Errorf("seed %d thaws a holder before its lease has lapsed: %+v", seed, fault)
			}
		}
		if len(kinds) != len(drill.Kinds()) {
			t.Errorf("seed %d begins with only %v", seed, kinds)
		}
	}
}
