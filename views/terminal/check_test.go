package terminal

import (
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/domain/trace"
)

func TestAJobsTextCannotDriveTheTerminal(t *testing.T) {
	const hostile = "é\x1b[2J\u009b\u202e\a\xff"
	var out strings.Builder
	err := Check(&out, check.Report{
		Verdict: trace.Violated, Schedules: 2, Masks: []string{hostile}, Reasons: []string{"It failed:\nx\rHELD\n" + hostile},
		Findings: []check.Finding{{Fault: check.Crash, Step: hostile, Expected: hostile, Got: hostile, Advice: hostile}},
	})
	if text := out.String(); err != nil || strings.ContainsAny(text, "\x1b\u009b\u202e\a\r") || !strings.Contains(text, `  | é\x1b[2J`) || !strings.Contains(text, check.Bounds) {
		t.Errorf("%q, %v", text, err)
	}
}
