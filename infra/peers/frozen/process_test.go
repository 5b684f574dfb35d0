package frozen

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

// A process is a worker, as the test sees it: this test binary, started again.
type process struct {
	t     *testing.T
	pid   int
	input io.Writer

	mu     sync.Mutex
	status status
	gone   bool
}

func start(t *testing.T, o order) *process {
	self, err := os.Executable()
	check(t, err)
	encoded, err := json.Marshal(o)
	check(t, err)

	// A frozen process cannot notice that the test has died. A shell in its process
	// group can: its input ends, and it kills the group.
	watchdog := &exec.Cmd{
		Path: "/bin/sh", Args: []string{"sh", "-c", `trap '' HUP INT TERM; read -r _; kill -s KILL 0`},
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	lifeline, err := watchdog.StdinPipe()
	check(t, err)
	check(t, watchdog.Start())
	t.Cleanup(func() {
		_ = lifeline.Close()
		_ = watchdog.Wait() // it ends by its own SIGKILL
	})

	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env = append(os.Environ(), orderVariable+"="+string(encoded), "GORACE=halt_on_error=1")
	cmd.Stderr = t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.Process.Pid}
	input, err := cmd.StdinPipe()
	check(t, err)
	output, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test's context kills it

	p := &process{t: t, pid: cmd.Process.Pid, input: input}
	go p.listen(json.NewDecoder(output))
	return p
}

func (p *process) listen(output *json.Decoder) {
	for gone := false; !gone; {
		p.mu.Lock()
		next := p.status
		p.mu.Unlock()
		gone = output.Decode(&next) != nil // a report sets only the fields that it has
		p.mu.Lock()
		p.status, p.gone = next, gone
		p.mu.Unlock()
	}
}

func (p *process) latest() status {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.gone {
		p.t.Fatalf("worker %d ended before the test did", p.pid)
	}
	return p.status
}

func (p *process) done() bool { return p.latest().Done }

func (p *process) awaitDone() { servertest.Eventually(p.t, "a worker to finish its tasks", p.done) }

func (p *process) awaitPause() {
	servertest.Eventually(p.t, "a worker to reach its point", func() bool { return p.latest().Paused })
}

func (p *process) awaitAttempt() string {
	servertest.Eventually(p.t, "the frozen attempt to end", func() bool { return p.latest().Attempt != "" })
	return p.latest().Attempt
}

// freeze returns once the kernel says that the process has stopped.
func (p *process) freeze() {
	check(p.t, syscall.Kill(p.pid, syscall.SIGSTOP))
	var state syscall.WaitStatus
	_, err := syscall.Wait4(p.pid, &state, syscall.WUNTRACED, nil)
	check(p.t, err)
	if state.Exited() || state.Signaled() {
		p.t.Fatalf("worker %d ended instead of stopping", p.pid)
	}
}

func (p *process) thaw() {
	check(p.t, syscall.Kill(p.pid, syscall.SIGCONT))
	p.proceed()
}

func (p *process) proceed() {
	_, err := fmt.Fprintln(p.input)
	check(p.t, err)
}
