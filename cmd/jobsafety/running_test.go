package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

// running is a command that has begun, in this process or in its own.
type running struct {
	t              testing.TB
	args           []string
	stdout, stderr output
	process        *os.Process // nil in this process
	host           string      // for the Host header, if not the URL's
	ctrlC          func()
	done           chan struct{}
	status         int // read it after done
}

func begin(t *testing.T, args ...string) *running {
	ctx, cancel := context.WithCancel(t.Context())
	c := &running{t: t, args: args, stdout: newOutput(t), stderr: newOutput(t), ctrlC: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.status = run(ctx, args, c.stdout, c.stderr)
	}()
	t.Cleanup(func() { c.interrupt() })
	return c
}

// asCommand makes this test binary the command, which saves building that.
const asCommand = "JOBSAFETY_TEST_AS_COMMAND"

// spawn starts the binary in an empty directory, with more variables.
func spawn(t testing.TB, variables []string, args ...string) *running {
	c := &running{t: t, args: args, stdout: newOutput(t), stderr: newOutput(t), done: make(chan struct{})}
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), must(os.Executable())(t), args...)
	cmd.Dir, cmd.Env = t.TempDir(), slices.Concat(os.Environ(), variables, []string{asCommand + "=1"})
	cmd.Stdout, cmd.Stderr = c.stdout.File, c.stderr.File
	check(t, cmd.Start())
	c.process, c.ctrlC = cmd.Process, func() { _ = cmd.Process.Signal(os.Interrupt) }
	go func() {
		defer close(c.done)
		_ = cmd.Wait() // the status says it all
		c.status = cmd.ProcessState.ExitCode()
	}()
	t.Cleanup(func() {
		defer func() { _ = cmd.Process.Kill() }()
		c.interrupt()
	})
	return c
}

func (c *running) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *running) wait() result {
	c.t.Helper()
	servertest.Eventually(c.t, fmt.Sprintf("%q to end", c.args), c.ended)
	return result{c.t, c.args, c.status, c.stdout.String(), c.stderr.String()}
}

func (c *running) interrupt() result {
	c.t.Helper()
	c.ctrlC()
	return c.wait()
}

// url is "" until serve has printed it.
func (c *running) url() string {
	if line, whole := strings.CutSuffix(c.stdout.String(), "\n"); whole && strings.HasPrefix(line, "http://") {
		return line
	}
	return ""
}

// ready waits for serve's URL.
func (c *running) ready() *running {
	c.t.Helper()
	servertest.Eventually(c.t, "the dashboard's URL", func() bool { return c.url() != "" || c.ended() })
	if c.url() == "" {
		c.t.Fatalf("%q ended with status %d:\n%s", c.args, c.status, c.stderr)
	}
	return c
}

// printedAccount is the "name:password" that serve made up, or "".
func (c *running) printedAccount() string {
	if found := regexp.MustCompile(`Sign in .*as (\w+), with the password (\w+)\n`).FindStringSubmatch(c.stderr.String()); found != nil {
		return found[1] + ":" + found[2]
	}
	return ""
}

// expectStatus sends "METHOD /path" as "name:password", or as nobody, and returns the body.
func (c *running) expectStatus(request, credential string, want int) string {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r := must(http.NewRequestWithContext(c.t.Context(), method, c.url()+path, http.NoBody))(c.t)
	r.Close, r.Host = true, c.host
	if name, password, ok := strings.Cut(credential, ":"); ok {
		r.SetBasicAuth(name, password)
	}
	response, err := http.DefaultClient.Do(r)
	check(c.t, err)
	defer response.Body.Close()
	if response.StatusCode != want {
		c.t.Errorf("%s as %q: status %d, want %d", request, credential, response.StatusCode, want)
	}
	return string(must(io.ReadAll(response.Body))(c.t))
}

const (
	anyPort   = "--listen=127.0.0.1:0"
	safeRun   = "POST /api/job-safety/scenarios/DYNAMIC_TENANT/run"
	unsafeRun = "POST /api/job-safety/unsafe/scenarios/DYNAMIC_TENANT/run"
)

var openGate = []string{"--profile", "lab-unsafe", "--unsafe-enabled"}

// unsafely is a command line with the gate open.
func unsafely(args ...string) []string { return append(args, openGate...) }
