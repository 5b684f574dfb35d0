package invariant

import (
	"fmt"
	"slices"
	"testing"

	"github.com/jobsafety/jobsafety/domain/engine"
)

func at(n int) Moment { return Moment{Order: n, Step: n} }

// commit is a sound execution that begins and reads at one moment, and commits at another.
func commit(worker string, read, committed int, changes ...func(*Execution)) Execution {
	e := Execution{
		Worker: worker, Request: "tick of " + worker, Resource: "r", Epoch: 1, LeaseHeld: true,
		Began: at(read), Acquired: at(read), Claimed: at(read), Read: at(read), Committed: at(committed),
		Believed: engine.Authority{Tenant: "t", Revision: 1, Region: "a", RegionEpoch: 1, Version: 1},
		Current:  Authority{Active: true, Revision: 1, Home: "a", RegionEpoch: 1, MinWriter: 1, CheckpointSchema: 1, Epoch: 1},
		Stored:   Stored{Business: true, Checkpoint: true, Execution: true},
	}
	for _, change := range changes {
		change(&e)
	}
	return e
}

func refused(e *Execution) {
	e.Refused, e.Committed, e.Reason, e.Stored = e.Committed, Moment{}, engine.StaleFence, Stored{}
}

func TestCheck(t *testing.T) {
	executions := func(list ...Execution) History { return History{Executions: list} }
	alone := func(changes ...func(*Execution)) History { return executions(commit("A", 1, 2, changes...)) }
	effect := func(state engine.EffectState, committed int, applied ...Moment) History {
		return History{Effects: []Effect{{Key: "k", State: state, Committed: at(committed), Applied: applied}}}
	}

	for name, test := range map[string]struct {
		history History
		want    string
	}{
		"one after another":        {executions(commit("A", 1, 2), commit("B", 3, 4)), ""},
		"in turn, tokens reversed": {executions(commit("A", 1, 2, func(e *Execution) { e.Token = 9 }), commit("B", 3, 4)), ""},
		"overlapping, apart":       {executions(commit("A", 1, 4), commit("B", 2, 3, func(e *Execution) { e.Resource = "s" })), ""},
		"resumed late":             {executions(commit("A", 1, 4), commit("B", 2, 3)), "No stale write [1 3 4]"},
		"both read, then in order": {executions(commit("A", 1, 3), commit("B", 2, 4)), "No stale write [2 3 4]"},

		"tenant removed":  {alone(func(e *Execution) { e.Current.Active = false }), "Current authority [2]"},
		"tenant re-added": {alone(func(e *Execution) { e.Current.Revision = 3 }), "Current authority [2]"},
		"home moved":      {alone(func(e *Execution) { e.Current.Home = "b" }), "Current authority [2]"},
		"home moved back": {alone(func(e *Execution) { e.Current.RegionEpoch = 3 }), "Current authority [2]"},
		"writer too old":  {alone(func(e *Execution) { e.Current.MinWriter = 2 }), "Current authority [2]"},
		"writer too new":  {alone(func(e *Execution) { e.Believed.Version = 2 }), "Current authority [2]"},
		"epoch advanced":  {alone(func(e *Execution) { e.Current.Epoch = 2 }), "Current authority [2]"},

		"one tick twice": {executions(commit("A", 1, 2), commit("B", 3, 4, func(e *Execution) { e.Request = "tick of A" })), "Once per tick [2 4]"},

		"no checkpoint":   {alone(func(e *Execution) { e.Stored.Checkpoint = false }), "All or nothing [2]"},
		"no outbox entry": {alone(func(e *Execution) { e.Stored.EffectsAsked = 1 }), "All or nothing [2]"},
		"refused, yet written": {
			alone(refused, func(e *Execution) { e.Stored.Business, e.LeaseHeld = true, false }), "All or nothing [1 2]",
		},

		"applied once":             {effect(engine.EffectConfirmed, 1, at(2)), ""},
		"still open":               {effect(engine.EffectUnknown, 1), ""},
		"applied, in review":       {effect(engine.EffectInReview, 1, at(2)), ""},
		"applied twice":            {effect(engine.EffectConfirmed, 1, at(2), at(3)), "Effect once [2 3]"},
		"applied before commit":    {effect("", 3, at(2)), "Effect once [2]"},
		"applied without commit":   {effect("", 0, at(2)), "Effect once [2]"},
		"applied, yet declined":    {effect(engine.EffectDeclined, 1, at(2)), "Effect once [2]"},
		"confirmed, never applied": {effect(engine.EffectConfirmed, 1), "Effect once [1]"},
		"forgotten":                {effect("", 1), "Effect once [1]"},

		"fresh, and committed": {alone(func(e *Execution) { e.Fresh = true }), ""},
		"fresh, and refused":   {alone(refused, func(e *Execution) { e.Fresh, e.LeaseHeld = true, false }), "Progress [1 2]"},
		"stuck in the outbox":  {History{Effects: []Effect{{Committed: at(1), Drained: at(2), State: engine.EffectUnknown}}}, "Progress [2]"},
		"not sent yet":         {History{Effects: []Effect{{Committed: at(1), InMemory: true}}}, ""},

		"locked out":                {alone(refused), "No lock-out [1 2]"},
		"refused without the lease": {alone(refused, func(e *Execution) { e.LeaseHeld = false }), ""},
		"refused after a claim":     {executions(commit("A", 1, 4, refused), commit("B", 2, 3)), ""},
		"refused for an old claim":  {executions(commit("A", 3, 4, refused), commit("B", 1, 2)), "No lock-out [3 4]"},
	} {
		t.Run(name, func(t *testing.T) {
			var got, want []string
			for _, v := range Check(test.history) {
				got = append(got, fmt.Sprint(v.Invariant, " ", v.Steps))
			}
			if test.want != "" {
				want = []string{test.want}
			}
			if !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
