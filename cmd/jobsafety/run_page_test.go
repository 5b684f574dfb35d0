package main

import (
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"
)

// The commands are copied from section 06, and go through a shell while the server that showed them is running.
func TestTheCommandsOfTheRunPageWorkBesideItsServer(t *testing.T) {
	m := newMachine(t)
	shown := m.spawn("serve", anyPort).ready()
	page := must(goquery.NewDocumentFromReader(strings.NewReader(shown.expectStatus("GET /run", "", http.StatusOK))))(t)

	// The port that the page names may belong to something else on this machine.
	named := regexp.MustCompile(`--listen (\S+)`).FindStringSubmatch(page.Find(".command").Text())
	if named == nil || strings.HasSuffix(named[1], ":8080") {
		t.Fatalf("the copy listens at %q, where the first server usually is", named)
	}
	address := "127.0.0.1:0"

	var printed strings.Builder
	for _, element := range page.Find(".command").EachIter() {
		command := strings.ReplaceAll(element.Text(), named[1], address)
		switch words, isOurs := strings.CutPrefix(command, "go run ./cmd/jobsafety "); {
		case isOurs && strings.HasPrefix(words, "serve "):
			address = strings.TrimPrefix(m.spawn(shellWords(t, words)...).ready().url(), "http://")
		case isOurs:
			printed.WriteString(m.spawn(shellWords(t, words)...).wait().expect(0).stdout)
		case strings.HasPrefix(command, "curl "):
			printed.WriteString(shell(t, command))
		case strings.HasPrefix(command, "go test "):
			for line := range strings.Lines(command) { // go test PACKAGE -run NAME, which passes if there is no such test
				args := strings.Fields(line)
				shell(t, "grep -qs '^func "+args[4]+"(' ../../"+args[2]+"/*_test.go")
			}
		case command == "go tool task test": // it is what runs this test
			expectPhrases(t, "the Taskfile", string(must(os.ReadFile("../../Taskfile.yml"))(t)), "\n  test:\n")
		case strings.HasSuffix(command, " docker compose up --build"): // compose_test.go covers the file
			variable, _, _ := strings.Cut(command, "=")
			expectPhrases(t, "compose.yaml", string(must(os.ReadFile("../../compose.yaml"))(t)), "${"+variable+":-8080}")
		case strings.HasPrefix(command, "export "): // the reader fills it in
			expectPhrases(t, "the variables", shell(t, command+"\nenv"), "JOBSAFETY_DATABASE_URL=postgres://USER:", "JOBSAFETY_REDIS_URL=redis://")
		default:
			t.Errorf("this test cannot run %q", command)
		}
	}
	expectPhrases(t, "the output", printed.String(),
		`"verdict": "HELD"`, `"rejection": "STALE_FENCE"`, "41 refused", `"expectedSummary": 42`, `"finalSummary": 41`)
	shown.expectStatus(safeRun, "", http.StatusOK)
}

func shell(t *testing.T, script string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Errorf("%s: %v\n%.500s", script, err, output)
	}
	return string(output)
}

func shellWords(t *testing.T, words string) []string {
	return strings.Split(strings.TrimSpace(shell(t, `printf '%s\n' `+words)), "\n")
}
