package checkrun

import (
	"context"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/infra/harness/process"
)

// Program is what a worker runs: a [Shell] command or a [Func].
type Program interface {
	// start gets the variables as NAME=value. It asks for a supervisor if it needs one.
	start(ctx context.Context, env []string, supervisor func() (*process.Supervisor, error)) (running, error)
}

// running is a program that has been started.
type running struct {
	wait func() process.Result
	kill func()
}

// Shell is a user's command. The main function must call [process.SuperviseIfAsked].
type Shell struct{ Command, Dir string }

func (s Shell) start(_ context.Context, env []string, supervisor func() (*process.Supervisor, error)) (running, error) {
	parent, err := supervisor()
	if err != nil {
		return running{}, err
	}
	run := parent.Start(process.Command{Args: []string{"/bin/sh", "-c", s.Command}, Dir: s.Dir, Env: env})
	return running{run.Wait, func() { run.Signal(syscall.SIGKILL) }}, nil
}

// Func is a job that is built into this program, and runs in a goroutine. The servers cannot tell:
// a worker is held at its proxies, and those are cut before it is killed. It must return when ctx ends.
type Func func(ctx context.Context, getenv func(name string) string) error

func (f Func) start(ctx context.Context, env []string, _ func() (*process.Supervisor, error)) (running, error) {
	values := map[string]string{}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
	}
	ctx, cancel := context.WithCancel(ctx)
	return running{kill: cancel, wait: func() (result process.Result) {
		defer cancel()
		if err := f(ctx, func(name string) string { return values[name] }); err != nil {
			result.Status, result.Output = 1, err.Error()
		}
		result.Exited = time.Now()
		return result
	}}, nil
}

// inherited is all that a worker gets of this process's environment, so that no production address or key reaches it.
func inherited() (variables []check.Variable) {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if name == "PATH" || name == "HOME" || name == "LANG" || name == "LANGUAGE" || strings.HasPrefix(name, "LC_") {
			variables = append(variables, check.Variable{Name: name, Value: value})
		}
	}
	return variables
}
