// Package terminal renders runs as plain text. It is not API.
//
// A run needs no escaping, since the scenario parser admits no control characters. A check quotes
// a user's program, and goes through [Printable].
package terminal

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/narrate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// page collects text, and aligns the cells that tabs separate.
type page struct{ *tabwriter.Writer }

func newPage(w io.Writer) page { return page{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (p page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// Run prints a run step by step. Verbose adds the evidence of each step.
func Run(w io.Writer, run lab.Run, verbose bool) error {
	p := newPage(w)
	p.line("%s\n%s\n", title(run.Scenario), heading(run))
	for _, step := range run.Steps[1:] {
		p.steps(step, " ", run)
		if verbose {
			p.evidence(run.Until(step.Number))
		}
	}
	p.line("")
	p.results(run)
	p.violations(run)
	return p.Flush()
}

// Diff prints both modes side by side, and explains where they part.
func Diff(w io.Writer, diff narrate.Diff) error {
	p := newPage(w)
	p.line("%s\n", title(diff.Safe.Scenario))
	p.line("\t\t%s\t%s", heading(diff.Safe), heading(diff.Unsafe))
	parting := diff.DivergesAt()
	for _, step := range diff.Safe.Steps[1:] {
		mark := " "
		if step.Number == parting {
			mark = ">"
		}
		p.steps(step, mark, diff.Safe, diff.Unsafe)
	}
	p.line("\t\t\t")
	p.results(diff.Safe, diff.Unsafe)

	if divergence := diff.Divergence(); divergence == nil {
		p.line("\nThe two sides never differ.")
	} else {
		p.line("\nThe sides diverge at step %d. %s", parting, divergence.Result)
		for _, run := range []lab.Run{diff.Safe, diff.Unsafe} {
			for _, c := range run.Steps[parting].Comparisons {
				if !c.Holds || c.IsFence() {
					p.line("  %s\t%s\t%s\t%s", run.Mode(), c.Values, narrate.Answer(c), narrate.Question(c))
				}
			}
		}
	}
	p.violations(diff.Safe)
	p.violations(diff.Unsafe)
	return p.Flush()
}

func title(s *scenario.Scenario) string {
	if s.Title == s.Name {
		return s.Name
	}
	return s.Name + ": " + s.Title
}

func heading(run lab.Run) string {
	return string(run.Mode()) + ", " + run.Safeguarding()
}

// steps prints one step with a column for each run, and a line for each message.
func (p page) steps(step lab.Step, mark string, runs ...lab.Run) {
	cells := fmt.Sprintf("%s%2d\t%s", mark, step.Number, step.Move.Text())
	for i, more := 0, true; more; i, cells = i+1, "\t" {
		more = false
		for _, run := range runs {
			messages := narrate.Messages(run, step.Number)
			if cells += "\t"; i < len(messages) {
				cells += messages[i].Text
			}
			more = more || i+1 < len(messages)
		}
		p.line("%s", cells)
	}
}

func (p page) evidence(run lab.Run) {
	for _, c := range run.Last().Comparisons {
		p.line("      compare  %s is %s (%s)", c.Values, narrate.Answer(c), narrate.Question(c))
	}
	for _, exchange := range run.Last().Traffic {
		p.line("      send     %s", strings.ReplaceAll(exchange.Command, "\n", "\n               "))
		p.line("               → %s", exchange.Reply)
	}
	for _, change := range narrate.Changes(run) {
		if change.Changed() {
			p.line("      stored   %s: %s → %s", change.Name, change.Before, change.Value)
		}
	}
	p.line("")
}

func (p page) results(runs ...lab.Run) {
	row := func(name string, value func(lab.Run) string) {
		cells := []string{"", name}
		for _, run := range runs {
			cells = append(cells, value(run))
		}
		p.line("%s", strings.Join(cells, "\t"))
	}
	row("Expected", func(r lab.Run) string { return fmt.Sprint(r.Judge().Expected) })
	row(runs[0].Scenario.SummaryName(), func(r lab.Run) string { return fmt.Sprint(r.Summary()) })
	row("Last accepted fence", func(r lab.Run) string { return scenario.TokenText(r.Fence()) })
	row("Verdict", func(r lab.Run) string { return string(r.Judge().Verdict) })
}

func (p page) violations(run lab.Run) {
	for _, v := range run.Judge().Violations {
		p.line("\n%s violates %q: %s", run.Mode(), v.Invariant, v.Explanation)
	}
}
