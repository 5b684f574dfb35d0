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

// Parts of the commands that section 06 offers.
const (
	goRun     = "go run ./cmd/jobsafety"
	gateFlags = "--profile lab-unsafe --unsafe-enabled"
)

// copyPort is where the reader's own copy listens. It is never the port of the server that shows the page.
func copyPort(s Site) string {
	if strings.HasSuffix(s.Origin, ":8081") {
		return "8082"
	}
	return "8081"
}

func copyAddress(s Site) string { return "127.0.0.1:" + copyPort(s) }

func composeCommand(s Site) string {
	return "DASHBOARD_PORT=" + copyPort(s) + " docker compose up --build"
}

// ownCopy is the server that serveCommand starts.
func ownCopy(s Site) Site { return Site{Site: layout.Site{Origin: "http://" + copyAddress(s)}} }

// serveCommand runs beside this server. If that one has the data directory, the copy takes a temporary one.
func serveCommand(s Site) string {
	return goRun + " serve " + gateFlags + " --listen " + copyAddress(s)
}

// curlCommand posts to the API. Given a name alone, curl asks for the password,
// so that is in neither the page nor the shell's history.
func curlCommand(s Site, path string) string {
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

// proofsCommand runs the tests that the source page shows, one on each line.
func proofsCommand() string {
	var lines []string
	for _, proof := range source.Proofs {
		lines = append(lines, "go test ./"+proof.Dir+" -run "+proof.Symbol)
	}
	return strings.Join(lines, "\n")
}
