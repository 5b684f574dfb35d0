package localserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// shutdownGrace is how long an interrupted child has before it is killed.
	shutdownGrace = 10 * time.Second
	stopLimit     = shutdownGrace + 5*time.Second
)

// watchdogScript leads the child's process group. Its standard input ends when
// we close it or die, so an orderly stop and kill -9 take the same path, on
// macOS too, which has no Pdeathsig. Descriptor 3 ends when the child and all
// that it forked have exited. SIGINT is a prompt, clean shutdown to both
// servers; SIGCONT lets a frozen one see it.
const watchdogScript = `trap '' HUP INT TERM
read -r _
kill -s INT 0; kill -s CONT 0
sleep "$1" & timer=$!
(read -r _ <&3; kill -s KILL $timer) & reader=$!
wait $timer; kill -s KILL $reader; wait
kill -s KILL 0`

// child is a program that cannot outlive this process. It has a process group
// of its own, so a terminal's Ctrl-C reaches only us, and we choose when the
// servers go.
type child struct {
	cmd      *exec.Cmd
	lifeline *os.File
	done     chan struct{} // closed when the program and its watchdog are gone
	err      error         // how the program ended; read it after done
}

func spawn(cmd *exec.Cmd) (*child, error) {
	exited, alive, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer exited.Close()

	// The watchdog comes first, so the program is never unwatched.
	watchdog, lifeline, err := startShell(watchdogScript, "jobsafety-watchdog", strconv.Itoa(int(shutdownGrace.Seconds())), exited)
	if err != nil {
		_ = alive.Close()
		return nil, err
	}
	dismiss := func() {
		_ = lifeline.Close()
		_ = watchdog.Wait() // It always ends by its own SIGKILL.
	}

	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = true, watchdog.Process.Pid
	cmd.ExtraFiles = append(cmd.ExtraFiles, alive)
	cmd.WaitDelay = time.Second // A grandchild may keep the output open.
	err = cmd.Start()
	_ = alive.Close()
	if err != nil {
		dismiss()
		return nil, err
	}

	c := &child{cmd: cmd, lifeline: lifeline, done: make(chan struct{})}
	go func() {
		c.err = cmd.Wait()
		dismiss()
		close(c.done)
	}()
	return c, nil
}

func (c *child) running() bool {
	select {
	case <-c.done:
		return false
	default:
		return true
	}
}

func (c *child) stop() error {
	_ = c.lifeline.Close()
	select {
	case <-c.done:
		return nil
	case <-time.After(stopLimit):
		return errors.Join(
			fmt.Errorf("%s (pid %d) did not stop within %s and was killed", c.cmd.Path, c.cmd.Process.Pid, stopLimit),
			c.cmd.Process.Kill())
	}
}

// run runs cmd to its end under a watchdog and returns what it printed.
func run(ctx context.Context, limit time.Duration, cmd *exec.Cmd) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not finished after %s", limit))
	defer cancel()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	c, err := spawn(cmd)
	if err != nil {
		return "", err
	}
	select {
	case <-ctx.Done():
		return "", errors.Join(context.Cause(ctx), c.stop())
	case <-c.done:
	}
	if c.err != nil {
		return "", fmt.Errorf("%w%s", c.err, lastLines(output.String()))
	}
	return output.String(), nil
}

// command leaves out exec's context, whose SIGKILL would go around the
// watchdog's orderly shutdown.
func command(path string, args ...string) *exec.Cmd {
	return &exec.Cmd{Path: path, Args: append([]string{path}, args...), Dir: "/"}
}

// startShell runs a script in a new process group and returns the only
// writing end of its standard input.
func startShell(script, name, arg string, files ...*os.File) (*exec.Cmd, *os.File, error) {
	stdin, lifeline, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer stdin.Close()
	shell := command("/bin/sh", "-c", script, name, arg)
	shell.Env = []string{"PATH=" + systemPath()}
	shell.Stdin, shell.ExtraFiles = stdin, files
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := shell.Start(); err != nil {
		_ = lifeline.Close()
		return nil, nil, fmt.Errorf("starting %s: %w", name, err)
	}
	return shell, lifeline, nil
}

func systemPath() string {
	return strings.TrimSuffix("/usr/bin:/bin:"+os.Getenv("PATH"), ":")
}

// lastLines formats the end of a program's output to follow an error message.
func lastLines(output string) string {
	const keep = 8
	output = strings.TrimSpace(output)
	if output == "" {
		return ""
	}
	lines := strings.Split(output, "\n")
	return "\n    " + strings.Join(lines[max(0, len(lines)-keep):], "\n    ")
}
