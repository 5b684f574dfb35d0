package lab

import (
	"slices"

	"github.com/jobsafety/jobsafety/domain/invariant"
)

// Expectation is what a run's commits would have left had they run one after
// another, in the order of their reads. It leaves out the commits that lacked
// authority, and all but the first of each request.
type Expectation struct {
	Values  map[string]int64 // by resource
	Effects map[string]bool  // the keys that were asked for
}

func (r Run) expectation(history invariant.History) Expectation {
	commits := slices.DeleteFunc(slices.Clone(history.Executions), func(e invariant.Execution) bool {
		return !e.Committed.Happened() || e.Lapse() != ""
	})
	slices.SortFunc(commits, func(a, b invariant.Execution) int { return a.Read.Order - b.Read.Order })

	expected := Expectation{map[string]int64{}, map[string]bool{}}
	requests := map[string]bool{}
	for _, e := range commits {
		if requests[e.Request] {
			continue
		}
		requests[e.Request] = true
		worker, _ := r.Scenario.Worker(e.Worker)
		if worker.Effect != "" {
			expected.Effects[worker.Effect] = true
		}
		expected.Values[e.Resource] = worker.Write.Apply(expected.Values[e.Resource], e.Token)
	}
	return expected
}
