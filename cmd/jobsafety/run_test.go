package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab/narrate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

func decode[T any](r result) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil {
		r.t.Fatalf("stdout of %q is not just JSON: %v\n%s", r.args, err, r.stdout)
	}
	return value
}

func TestRunAndDiffPrintWhatHappened(t *testing.T) {
	useSharedServers(t)
	for _, r := range []result{
		jobsafety(t, "run", "LEASE_OVERRUN").expect(0, "write 41 refused: STALE_FENCE", "HELD"),
		jobsafety(t, "run", "Lease Overrun", "--verbose").expect(0, "41 > 42 is false", "UPDATE", "stored"),
		jobsafety(t, unsafely("run", "lease-overrun", "--mode", "UNSAFE")...).expect(1, "write 41 accepted", "VIOLATED", "No stale write"),
		jobsafety(t, unsafely("diff", "lease-overrun")...).expect(0, "> 8 ", "diverge at step 8", "41 > 42", "HELD", "VIOLATED"),
	} {
		if r.stderr != "" {
			t.Errorf("%q had nothing to report, yet said %q", r.args, r.stderr)
		}
	}
}

func TestJSONFollowsTheFirstToken(t *testing.T) {
	useSharedServers(t)
	unsafe := decode[narrate.Report](jobsafety(t, unsafely("run", "lease-overrun", "--mode=unsafe", "--json", "--first-token=700")...).expect(1))
	if unsafe.Mode != gate.Unsafe || unsafe.ExpectedSummary != 701 || unsafe.FinalSummary != 700 {
		t.Errorf("the run is %+v", unsafe)
	}
	t.Setenv("JOBSAFETY_FIRST_TOKEN", "900")
	t.Setenv("JOBSAFETY_JSON", "1")
	diff := decode[narrate.DiffReport](jobsafety(t, unsafely("diff", "lease-overrun")...).expect(0))
	if diff.Safe.FinalSummary != 901 || diff.Unsafe.FinalSummary != 900 || diff.DivergesAt == nil || *diff.DivergesAt != 8 {
		t.Errorf("the diff is %+v", diff)
	}
}

const calmScenario = `name: CALM_DAY
title: Nothing goes wrong
story: One worker writes its token.
safeguard: fence
first-token: 5
workers:
  A: {write: token}
moves:
  - run A
`

func TestScenarioFiles(t *testing.T) {
	useSharedServers(t)
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"calm.yaml": calmScenario, "calm": calmScenario, "lease-overrun": calmScenario, "empty.yaml": "",
		"bad.yaml":  strings.Replace(calmScenario, "run A", "run Z", 1),
		"huge.yaml": calmScenario + strings.Repeat("#", scenario.MaxFileSize),
	} {
		check(t, os.WriteFile(name, []byte(text), 0o600))
	}
	for _, name := range []string{"calm.yaml", "calm", "./lease-overrun", must(filepath.Abs("calm.yaml"))(t)} {
		jobsafety(t, "run", name).expect(0, "CALM_DAY", "write 5 accepted")
	}
	jobsafety(t, "run", "lease-overrun").expect(0, "LEASE_OVERRUN")
	jobsafety(t, unsafely("diff", "calm.yaml")...).expect(0, "never differ")
	jobsafety(t, "diff", "calm.yaml").expectFailure("the gate is closed")

	jobsafety(t, "run", "bad.yaml").expectFailure("bad.yaml:9", `"Z"`)
	jobsafety(t, "run", "empty.yaml").expectFailure("empty.yaml")
	jobsafety(t, "run", "huge.yaml").expectFailure("huge.yaml", "KiB")
	jobsafety(t, "run", "missing.yaml").expectFailure("missing.yaml", "no such file")
	jobsafety(t, "run", ".").expectFailure("directory")
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestResultThatCannotBePrintedIsAFailure(t *testing.T) {
	useSharedServers(t)
	for _, args := range [][]string{{"version"}, {"run", "dynamic-tenant"}, unsafely("run", "dynamic-tenant", "--mode=unsafe", "--json")} {
		stderr := newOutput(t)
		status := run(t.Context(), args, fullDisk{}, stderr)
		result{t, args, status, "", stderr.String()}.expectFailure("no space left")
	}
}
