package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/redis/go-redis/v9/logging"

	"github.com/jobsafety/jobsafety/infra/drillrun"
	workers "github.com/jobsafety/jobsafety/infra/harness/process"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// scratch outlives every test. It stands in for the user's data directory.
var scratch string

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	drillrun.WorkIfAsked()
	workers.SuperviseIfAsked()
	logging.Disable() // as main does
	var err error
	if scratch, err = os.MkdirTemp("", "jobsafety-command-"); err == nil {
		err = os.Setenv("XDG_STATE_HOME", scratch)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	for _, flag := range everyFlag() { // the developer's own settings must not reach a test
		for _, name := range flag.Envs {
			_ = os.Unsetenv(name)
		}
	}
	code := servertest.Main(m)
	_ = os.RemoveAll(scratch)
	os.Exit(code)
}

func everyFlag() (flags []*kong.Flag) {
	model := kong.Must(&commandLine{}, kong.DefaultEnvars("JOBSAFETY"), kong.NoDefaultHelp()).Model
	for _, command := range append(model.Children, model.Node) {
		flags = append(flags, command.Flags...)
	}
	return flags
}

// useSharedServers spares each command the start of its own.
func useSharedServers(t *testing.T) {
	servers := servertest.Shared(t)
	t.Setenv("JOBSAFETY_DATABASE_URL", servers.DatabaseURL)
	t.Setenv("JOBSAFETY_REDIS_URL", servers.RedisURL)
}

// result is how a command ended.
type result struct {
	t              testing.TB
	args           []string
	status         int
	stdout, stderr string
}

// jobsafety runs a command in this process. A serve that starts when it should not is stopped.
func jobsafety(t *testing.T, args ...string) result {
	t.Helper()
	c := begin(t, args...)
	servertest.Eventually(t, "the command to end", func() bool { return c.ended() || c.url() != "" })
	if c.ended() {
		return c.wait()
	}
	return c.interrupt()
}

func (r result) expect(status int, stdout ...string) result {
	r.t.Helper()
	if r.status != status {
		r.t.Errorf("%q: exit status %d, want %d\n%s%s", r.args, r.status, status, r.stdout, r.stderr)
	}
	expectPhrases(r.t, fmt.Sprintf("stdout of %q", r.args), r.stdout, stdout...)
	return r
}

// expectFailure checks that a command exited with 2, gave no result, and said why.
func (r result) expectFailure(stderr ...string) result {
	r.t.Helper()
	if r.expect(2); r.stdout != "" {
		r.t.Errorf("%q failed, yet printed %q", r.args, r.stdout)
	}
	expectPhrases(r.t, fmt.Sprintf("stderr of %q", r.args), r.stderr, append(stderr, "jobsafety: ")...)
	return r
}

func (r result) expectNoSecret() {
	r.t.Helper()
	if output := r.stdout + r.stderr; strings.Contains(output, "s3cret") {
		r.t.Errorf("%q shows a secret:\n%s", r.args, output)
	}
}

func expectPhrases(t testing.TB, where, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in %s:\n%s", phrase, where, text)
		}
	}
}

// output is a stream that can be read while it is written. It is a file, because
// through two pipes a line on stderr could arrive after a later one on stdout.
type output struct{ *os.File }

func newOutput(t testing.TB) output {
	file := must(os.CreateTemp(t.TempDir(), ""))(t)
	t.Cleanup(func() { check(t, file.Close()) })
	return output{file}
}

func (o output) String() string {
	text, err := os.ReadFile(o.Name())
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}
