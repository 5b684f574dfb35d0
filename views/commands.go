package views

import (
	"regexp"
	"slices"
	"strings"

	"github.com/jobsafety/jobsafety/views/internal/source"
)

const (
	goRunCommand = "go run ./cmd/jobsafety"
	bothGateKeys = "--profile lab-unsafe --unsafe-enabled"
)

// ownCopy is the server that the page tells its reader to start.
var ownCopy = Site{Origin: "http://127.0.0.1:8080"}

// curlCommand posts to the API. Given a name alone, curl asks for the password, which so stays out of the page and the shell's history.
func (s Site) curlCommand(path string) string {
	command := "curl -sS -X POST "
	if s.User != "" {
		command += "-u " + shellWord(s.User) + " "
	}
	return command + shellWord(s.Origin+"/api/job-safety"+path)
}

var plainShellWord = regexp.MustCompile(`^[\w./:@-]+$`)

// shellWord quotes text for a POSIX shell. A Host header may hold quotes, dollars and semicolons.
func shellWord(text string) string {
	if plainShellWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// proofsCommand runs the tests that the source page shows.
func proofsCommand() string {
	var names, packages []string
	for _, proof := range source.Proofs {
		names, packages = append(names, proof.Symbol), append(packages, "./"+proof.Dir)
	}
	slices.Sort(packages)
	return "go test -v " + strings.Join(slices.Compact(packages), " ") + " \\\n  -run " + shellWord(strings.Join(names, "|"))
}
