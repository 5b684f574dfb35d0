// Package reading renders the overview and the sections that explain the design. They run nothing. It is not API.
package reading

import (
	"regexp"
	"strings"

	"github.com/jobsafety/jobsafety/views/internal/source"
	labview "github.com/jobsafety/jobsafety/views/lab"
	"github.com/jobsafety/jobsafety/views/layout"
)

// Site is the lab's, since the sections link to its scenarios.
type Site = labview.Site

// orOwnCopy is this server if it serves a request, or else the one that the page tells its reader to start.
func orOwnCopy(s Site, serves bool) Site {
	if serves {
		return s
	}
	return Site{Site: layout.Site{Origin: "http://127.0.0.1:8080"}}
}

func requestTarget(s Site, serves bool) string {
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
func curlCommand(s Site, path string) string {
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
