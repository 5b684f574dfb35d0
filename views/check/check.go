// Package check draws the report of `jobsafety check` and the page of the well-known designs. It is not API.
package check

import (
	"net/url"
	"slices"
	"strings"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/trace"
	"github.com/jobsafety/jobsafety/views/diagram"
	"github.com/jobsafety/jobsafety/views/layout"
)

// board opens at the last step, so that the whole run is drawn.
func board(id string, r check.Recording) diagram.Board {
	return diagram.Board{
		Sides:      []diagram.Side{{Trace: r.Clean, ID: id + "-clean"}, {Trace: r.Faulty, ID: id + "-faulty", Suspect: r.Faulty.Verdict.Result == trace.Violated}},
		Step:       max(len(r.Clean.Steps), len(r.Faulty.Steps)),
		Divergence: r.Divergence,
	}
}

func resultClass(result trace.Result) string {
	return map[trace.Result]string{trace.Held: "good", trace.Violated: "bad", trace.Inconclusive: "muted"}[result]
}

// RecordingPath shows one cell of the table. Its parameters are design, fault and ticks.
const RecordingPath = "/unsafe/check"

// Table is the survey as one visitor may see it.
type Table struct {
	check.Survey
	Gate     gate.Gate
	Admitted bool
	Failure  string // the survey's error, fit to show
}

// Cell is one design in one case.
type Cell struct {
	check.DesignResult
	Case check.Case
}

// Page is /check.
func Page(table Table) layout.Page {
	return layout.Page{Title: "Check your job", Section: layout.CheckSection, Body: page(table)}
}

// RecordingPage shows a cell's recording beside its design's code.
func RecordingPage(cell Cell) layout.Page {
	return layout.Page{Title: cell.Title + ": " + cell.Case.Title(), Section: layout.CheckSection, Wide: true, Body: recording(cell)}
}

func (c Cell) url() string {
	return RecordingPath + "?" + url.Values{"design": {string(c.ID)}, "fault": {string(c.Case.Fault)}, "ticks": {string(c.Case.Mode)}}.Encode()
}

// outcome is false while the design is being checked, and if the fault has nothing to hit.
func (c Cell) outcome() (check.Outcome, bool) {
	if c.Report == nil {
		return check.Outcome{}, false
	}
	return c.Report.Outcome(c.Case)
}

// modesOf leaves out different ticks for a repeat, which is of one tick.
func modesOf(fault check.Fault) []check.Mode {
	if fault == check.Repeat {
		return []check.Mode{check.Same}
	}
	return check.Modes()
}

func (t Table) checked() (n int) {
	for _, d := range t.Designs {
		if d.Report != nil {
			n++
		}
	}
	return n
}

func resultMark(result trace.Result) string {
	return map[trace.Result]string{trace.Held: "✓", trace.Violated: "✕", trace.Inconclusive: "?"}[result]
}

// faultsThatBreak sums up a design's row, of which a narrow screen shows only the first cells.
func faultsThatBreak(design check.DesignResult) string {
	var faults []string
	if design.Report != nil {
		for _, o := range design.Report.Outcomes {
			if o.Result == trace.Violated {
				faults = append(faults, string(o.Fault))
			}
		}
	}
	return strings.Join(slices.Compact(faults), ", ")
}
