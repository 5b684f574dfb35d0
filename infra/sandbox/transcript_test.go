package sandbox_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/narrate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// TestTranscripts pins every step of every scenario, in a form that a person can review.
func TestTranscripts(t *testing.T) {
	r := newRig(t)
	for _, s := range must(scenario.BuiltIn())(t) {
		t.Run(s.Name, func(t *testing.T) {
			diff := must(r.Diff(t.Context(), s.Spec(gate.Unsafe, 0)))(t)
			got := transcript(diff.Safe) + "\n" + transcript(diff.Unsafe) + fmt.Sprintf("\ndiverges at %d\n", diff.DivergesAt())

			file := "testdata/" + strings.ToLower(s.Name) + ".txt"
			if *update {
				if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if d := cmp.Diff(string(must(os.ReadFile(file))(t)), got); d != "" {
				t.Errorf("%s differs; if that is meant, run go test -update (-want +got):\n%s", file, d)
			}
		})
	}
}

func transcript(run lab.Run) string {
	var text strings.Builder
	fmt.Fprintln(&text, run.Mode())
	for _, step := range run.Steps[1:] {
		fmt.Fprintf(&text, "%2d %-22s %s\n", step.Number, step.Move, narrate.Story(run, step.Number))
		for _, c := range step.Comparisons {
			if !c.Holds {
				fmt.Fprintf(&text, "%26s%s: %s is %s\n", "", c.Check, c.Values, narrate.Answer(c))
			}
		}
	}
	judgement := run.Judge()
	fmt.Fprintf(&text, "%s: expected %d, stored %d, fence %s\n", judgement.Verdict, judgement.Expected, run.Summary(), scenario.TokenText(run.Fence()))
	for _, v := range judgement.Violations {
		fmt.Fprintf(&text, "%s %v: %s\n", v.Invariant, v.Steps, v.Explanation)
	}
	return text.String()
}
