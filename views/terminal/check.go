package terminal

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/domain/trace"
)

// checkWidth is where the sentences of a check are wrapped.
const checkWidth = 100

// Printable escapes all that a terminal would act on and not show, but for line ends.
func Printable(text string) string {
	var safe strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}

// CheckProgress is one line on how far a check has come.
func CheckProgress(p check.Progress) string {
	line := fmt.Sprintf("%d steps; schedule %d of %d: %s", p.Steps, p.Done+1, p.Planned, p.Case.Title())
	if p.HoldingB {
		line += ", holding B too"
	}
	return line
}

// Check prints each finding, the doubts, and the verdict with its bounds.
func Check(w io.Writer, r check.Report) error {
	var out strings.Builder
	advised := map[string]int{}
	for i, f := range r.Findings {
		fmt.Fprintf(&out, "\n%d. %s\n", i+1, f.Case().Title())
		advice := f.Advice
		if first, again := advised[advice]; again {
			advice = fmt.Sprintf("As for %d.", first)
		} else {
			advised[advice] = i + 1
		}
		for _, part := range [][2]string{{"Request", f.Step}, {"Fault", f.Story}, {"Expected", f.Expected}, {"Stored", f.Got}, {"Fix", advice}} {
			wrap(&out, fmt.Sprintf("   %-10s", part[0]), part[1])
		}
	}
	for _, reason := range r.Reasons {
		sentence, output, _ := strings.Cut(reason, "\n")
		out.WriteString("\n")
		wrap(&out, "? ", sentence)
		for line := range strings.Lines(output) {
			fmt.Fprintf(&out, "  | %s\n", strings.TrimRight(line, "\r\n"))
		}
	}
	fmt.Fprintf(&out, "\n%s: %s\n", r.Verdict, r.Summary())
	if r.Masks != nil {
		wrap(&out, "Not compared: ", strings.Join(r.Masks, "; ")+".")
	}
	if r.Silences > 0 {
		fmt.Fprintf(&out, "In %d of them only a silence showed that a worker was waiting.\n", r.Silences)
	}
	if r.Verdict == trace.Held || r.Schedules > 0 {
		fmt.Fprintf(&out, "Bounds: %s.\n", check.Bounds)
	}
	_, err := io.WriteString(w, Printable(out.String()))
	return err
}

// wrap writes text after a label, and indents its further lines as far.
func wrap(out *strings.Builder, label, text string) {
	line := label
	for word := range strings.FieldsSeq(text) {
		if len(line) > len(label) && len(line)+len(word) > checkWidth {
			out.WriteString(strings.TrimRight(line, " ") + "\n")
			line = strings.Repeat(" ", len(label))
		}
		line += word + " "
	}
	out.WriteString(strings.TrimRight(line, " ") + "\n")
}
