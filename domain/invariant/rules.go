package invariant

import (
	"cmp"
	"slices"
	"sort"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// commits returns the executions that committed, in commit order.
func (h History) commits() []Execution {
	commits := slices.DeleteFunc(slices.Clone(h.Executions), func(e Execution) bool { return !e.Committed.Happened() })
	slices.SortFunc(commits, func(a, b Execution) int { return a.Committed.Order - b.Committed.Order })
	return commits
}

// noStaleWrite compares reads with commits. Token order would be the wrong
// test: after a counter loss it flags runs that harmed nothing.
func noStaleWrite(h History) (found []Violation) {
	earlier := map[string][]Execution{}
	for _, e := range h.commits() {
		others := earlier[e.Resource]
		if i := sort.Search(len(others), func(i int) bool { return e.Read.Before(others[i].Committed) }); i < len(others) {
			missed := others[i]
			found = append(found, violation(e.Committed, []Moment{e.Read, missed.Committed},
				"%s read at step %d and committed at step %d, overwriting what %s had committed in between, at step %d.",
				e.Worker, e.Read.Step, e.Committed.Step, missed.Worker, missed.Committed.Step))
		}
		earlier[e.Resource] = append(others, e)
	}
	return found
}

func currentAuthority(h History) (found []Violation) {
	for _, e := range h.commits() {
		if lapse := e.Lapse(); lapse != "" {
			found = append(found, violation(e.Committed, nil,
				"%s committed at step %d, when %s.", e.Worker, e.Committed.Step, lapse))
		}
	}
	return found
}

func oncePerTick(h History) (found []Violation) {
	first := map[string]Execution{}
	for _, e := range h.commits() {
		earlier, done := first[e.Request]
		if !done {
			first[e.Request] = e
			continue
		}
		found = append(found, violation(e.Committed, []Moment{earlier.Committed},
			"%s committed %s at step %d, although %s had committed it at step %d.",
			e.Worker, e.Request, e.Committed.Step, earlier.Worker, earlier.Committed.Step))
	}
	return found
}

func allOrNothing(h History) (found []Violation) {
	for _, e := range h.Executions {
		committed, s := e.Committed.Happened(), e.Stored
		parts := []struct {
			name   string
			agrees bool
		}{
			{"business write", s.Business == committed},
			{"checkpoint", s.Checkpoint == committed},
			{"execution row", s.Execution == committed},
			{"outbox entry", committed && s.EffectsStored == s.EffectsAsked || !committed && s.EffectsStored == 0},
		}
		for _, part := range parts {
			switch {
			case part.agrees:
			case committed:
				found = append(found, violation(e.Committed, nil,
					"%s committed at step %d without its %s.", e.Worker, e.Committed.Step, part.name))
			default:
				found = append(found, violation(cmp.Or(e.Refused, e.Began), []Moment{e.Began},
					"%s did not commit, yet its %s is stored.", e.Worker, part.name))
			}
		}
	}
	return found
}

func effectOnce(h History) (found []Violation) {
	for _, e := range h.Effects {
		switch times := len(e.Applied); {
		case times > 1:
			found = append(found, violation(e.Applied[1], e.Applied,
				"The provider applied %s at step %d, and again at step %d.", e.Key, e.Applied[0].Step, e.Applied[1].Step))
		case times == 1 && !e.Committed.Before(e.Applied[0]):
			found = append(found, violation(e.Applied[0], nil,
				"The provider applied %s at step %d, before any commit had asked for it.", e.Key, e.Applied[0].Step))
		case times == 1 && e.State == engine.EffectDeclined:
			found = append(found, violation(cmp.Or(e.Answered, e.Applied[0]), e.Applied,
				"The outbox has %s as declined, but the provider applied it at step %d.", e.Key, e.Applied[0].Step))
		case times == 0 && e.State == engine.EffectConfirmed:
			found = append(found, violation(cmp.Or(e.Answered, e.Committed), []Moment{e.Committed},
				"The outbox has %s as confirmed, but the provider never applied it.", e.Key))
		case times == 0 && e.State == "" && e.Committed.Happened() && !e.InMemory:
			found = append(found, violation(cmp.Or(e.Lost, e.Committed), []Moment{e.Committed},
				"The commit at step %d asked for %s, which is neither applied nor stored for anyone to deliver.", e.Committed.Step, e.Key))
		}
	}
	return found
}

func noLockOut(h History) (found []Violation) {
	for _, e := range h.Executions {
		if e.Reason != engine.StaleFence || !e.LeaseHeld || e.Lapse() != "" {
			continue
		}
		overtaken := slices.ContainsFunc(h.Executions, func(other Execution) bool {
			return other.Resource == e.Resource && other.Began != e.Began &&
				e.Acquired.Before(other.Claimed) && other.Claimed.Before(e.Refused)
		})
		if !overtaken {
			found = append(found, violation(e.Refused, []Moment{e.Acquired},
				"%s held the lease from step %d and nobody claimed after that, yet its token %d was refused at step %d.",
				e.Worker, e.Acquired.Step, e.Token, e.Refused.Step))
		}
	}
	return found
}

func progress(h History) (found []Violation) {
	for _, e := range h.Executions {
		if e.Fresh && !e.Committed.Happened() {
			found = append(found, violation(cmp.Or(e.Refused, e.Acquired, e.Began), []Moment{e.Began},
				"At step %d nobody held a lease, yet a fresh worker with current authority ended with %s.", e.Began.Step, string(e.Reason)))
		}
	}
	for _, e := range h.Effects {
		open := e.State == engine.EffectQueued || e.State == engine.EffectInFlight || e.State == engine.EffectUnknown
		if open && e.Committed.Before(e.Drained) {
			found = append(found, violation(e.Drained, nil,
				"At step %d a relay worked until nothing was due, yet %s is still %s.", e.Drained.Step, e.Key, e.State))
		}
	}
	return found
}
