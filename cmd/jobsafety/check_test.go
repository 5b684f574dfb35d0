package main

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jobsafety/jobsafety/infra/harness/clienttest"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// checkFile writes a check file and its schema, and returns the path of the first.
func checkFile(t *testing.T, text, schema string) string {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "schema.sql"), []byte(schema), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "job.yaml"), []byte(text+"\nschema: schema.sql\n"), 0o600))
	return filepath.Join(dir, "job.yaml")
}

func TestCheckRefusesMistakesBeforeItStartsAnything(t *testing.T) {
	t.Parallel()
	good := checkFile(t, "command: exit 0", "")
	fresh := filepath.Join(t.TempDir(), "new.yaml")
	jobsafety(t, "check", "--init", fresh).expect(0, "Wrote")
	for want, args := range map[string][]string{
		"exists already":               {"--init", good},
		"line 9: schema: open":         {fresh},
		"name the file":                {},
		"no such file":                 {good + ".missing"},
		`line 2: unknown key "obsrve"`: {checkFile(t, "command: x\nobsrve: y", "")},
		"leave out --database-url":     {good, "--database-url", "postgres://u:s3cret@127.0.0.1:1/x"},
		"leave out --redis-url":        {good, "--redis-url=redis://127.0.0.1:1"},
		"would overwrite":              {good, "--html", good},
		"--html: open":                 {good, "--html", filepath.Join(fresh+".d", "report.html")},
	} {
		if r := jobsafety(t, append([]string{"check"}, args...)...).expectFailure(want); strings.Contains(r.stderr, "Starting") {
			t.Errorf("%s: %s", want, r.stderr)
		}
	}
}

func TestCheckReportsAFindingAsJSONAndAsAPage(t *testing.T) {
	t.Parallel()
	file := checkFile(t, `command: psql -Xqc "INSERT INTO notes VALUES ('<img src=x>' || chr(27))"`+"\nobserve: SELECT * FROM notes\nenv:\n  "+
		strings.Replace(clienttest.Env(t)[0], "=", ": ", 1), "CREATE TABLE notes (note text)")
	page := filepath.Join(t.TempDir(), "report.html")
	report := decode[struct {
		Verdict   string
		Schedules int
		Reasons   []string
		Findings  []struct{ Fault, Ticks, Step, Expected, Got, Advice string }
	}](begin(t, "check", file, "--json", "--html", page).wait().expect(1))
	if report.Verdict != "VIOLATED" || report.Schedules != 1 || report.Reasons == nil || len(report.Findings) != 1 {
		t.Fatalf("%+v", report)
	}
	f := report.Findings[0]
	expectPhrases(t, "the finding", strings.Join([]string{f.Fault, f.Ticks, f.Step, f.Expected, f.Got, f.Advice}, "|"), "repeat|same|INSERT INTO notes", "once|", "twice|", "unique key")
	html := string(must(os.ReadFile(page))(t))
	if expectPhrases(t, "the page", html, "&lt;img src=x&gt;", "default-src", "Worker B"); strings.Contains(html, "<img") {
		t.Error("the job's text became markup")
	}
}

func TestCheckLeavesNothingBehind(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			m, file := newMachine(t), checkFile(t, "command: sleep 600 & echo $! >pid; wait", "")
			checking, pid := m.spawn("check", file), 0
			servertest.Eventually(t, "the job to start", func() bool {
				text, _ := os.ReadFile(filepath.Join(filepath.Dir(file), "pid"))
				pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
				return pid > 0
			})
			check(t, checking.process.Signal(signal))
			if ended := checking.wait(); signal == syscall.SIGINT {
				expectPhrases(t, "stderr", ended.expect(2, "INCONCLUSIVE", "cut short").stderr, "would be used for real")
			}
			servertest.Eventually(t, "the job and the servers to go", func() bool { return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) && !m.hasServers() })
		})
	}
}
