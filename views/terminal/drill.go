package terminal

import (
	"fmt"
	"io"
	"strings"

	"github.com/jobsafety/jobsafety/domain/drill"
)

// Drill prints a judged drill, with its verdict last.
func Drill(w io.Writer, report drill.Report) error {
	p := newPage(w)
	p.line("%s drill: %d workers for %g s, seed %d, lease TTL %g s", report.Mode, report.Workers, report.Seconds, report.Seed, report.LeaseTTLSeconds)
	if report.StoppedEarly {
		p.line("It was stopped early.")
	}

	p.line("\nFaults that fired")
	for _, d := range drill.Kinds() {
		p.line("  %7s  %s", drill.Thousands(report.Faults[d.Kind]), d.Label)
	}
	p.figures("Work", report.Work())
	p.figures("Harm", report.Harm())

	if all := report.Takeover[0]; all.N+all.Never > 0 {
		p.line("\nTakeover, in lease TTLs\tn\tmin\tp50\tp90\tp99\tmax")
		for _, d := range report.Takeover {
			p.line("  %s\t%d\t%s", d.Group.Label(), d.N, strings.Join(d.Cells(), "\t"))
		}
		if caveat := all.Caveat(); caveat != "" {
			p.line("  %s", caveat)
		}
	}

	if len(report.Violations) > 0 {
		p.line("\nThe first violations of each invariant. A step is a counter's version, or a line of the providers' ledger.")
	}
	for _, v := range report.Violations {
		p.line("  %s: %s", v.Invariant, v.Explanation)
	}
	p.line("\n%s: %s", report.Verdict, report.Conclusion())
	for _, doubt := range report.Doubts {
		p.line("  %s", doubt)
	}
	return p.Flush()
}

func (p page) figures(heading string, figures []drill.Figure) {
	p.line("\n%s", heading)
	for _, figure := range figures {
		p.line("  %7s  %s", drill.Thousands(figure.Count), figure.Label)
	}
}

// DrillProgress is a line on a drill that has not ended.
func DrillProgress(status drill.Status) string {
	if status.Phase != drill.Running {
		return string(status.Phase)
	}
	return fmt.Sprintf("%3.0f s  commits %d  faults %d  stale commits refused %d  updates lost %d",
		status.Elapsed.Seconds(), status.Commits, status.Faults.Total(), status.StaleRejected, status.LostUpdates())
}
