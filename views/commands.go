package views

import (
	"regexp"
	"strings"

	"github.com/jobsafety/jobsafety/views/internal/source"
)

const (
	goRunCommand = "go run ./cmd/jobsafety"
	bothGateKeys = "--profile lab-unsafe --unsafe-enabled"
)

// orOwnCopy is this server if it serves a request, or else the one that the page tells its reader to start.
func (s Site) orOwnCopy(serves bool) Site {
	if serves {
		return s
	}
	return Site{Origin: "http://127.0.0.1:8080"}
}

func (s Site) requestTarget(serves bool) string {
	switch {
	case !serves:
		return "This server would refuse the request, so it goes to your own copy."
	case s.User != "":
		return "The request goes to this server, and curl asks for your password."
	}
	return "The request goes to this server."
}

// curlCommand posts to the API. Given a name alone, curl asks for the password,
// so that is in neither the page nor the shell's history.
func (s Site) curlCommand(path string) string {
	command := "curl -sS -X POST "
	if s.User != "" {
		command += "-u " + shellWord(s.User) + " "
	}
	return command + "\\\n  " + shellWord(s.Origin+"/api/job-safety"+path)
}

var plainShellWord = regexp.MustCompile(`^[\w./:@-]+$`)

// shellWord quotes text for a POSIX shell. A Host header may hold quotes, dollars and semicolons.
func shellWord(text string) string {
	if plainShellWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// proofsCommand runs the tests that the source page shows, one on each line.
func proofsCommand() string {
	var lines []string
	for _, proof := range source.Proofs {
		lines = append(lines, "go test ./"+proof.Dir+" -run "+proof.Symbol)
	}
	return strings.Join(lines, "\n")
}
