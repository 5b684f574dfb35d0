// Package check draws the report of `jobsafety check` and the page of the well-known designs. It is not API.
package check

import (
	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/domain/trace"
	"github.com/jobsafety/jobsafety/views/diagram"
)

// board opens at the step that did the damage or, if none did, at the last.
func board(id string, r check.Recording) diagram.Board {
	b := diagram.Board{
		Sides:      []diagram.Side{{Trace: r.Clean, ID: id + "-clean"}, {Trace: r.Faulty, ID: id + "-faulty", Suspect: r.Faulty.Verdict.Result == trace.Violated}},
		Step:       len(r.Faulty.Steps),
		Divergence: r.Divergence,
	}
	if findings := r.Faulty.Verdict.Findings; findings != nil {
		b.Step = findings[0].Step
	}
	return b
}

func resultClass(result trace.Result) string {
	return map[trace.Result]string{trace.Held: "good", trace.Violated: "bad", trace.Inconclusive: "warn"}[result]
}
