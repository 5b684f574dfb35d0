// Package process runs programs that cannot outlive this one, whatever they start and however
// this one ends.
//
// A [Supervisor] is a second copy of this program, and the parent of what it runs. It kills all
// its descendants when its standard input ends, which is also what kill -9 of this process causes.
// On Linux orphans become its children, so not even a daemon escapes. On macOS it reaches the
// program's process group.
package process

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

const (
	// MaxOutput bounds what one run may print. A program that prints more is killed.
	MaxOutput = 32 << 20
	// keptOutput is how much of the end of the output a [Result] has.
	keptOutput = 4 << 10
	// strayGrace is how long the processes that a program leaves behind have to end by themselves.
	strayGrace = time.Second
)

// Command is a program to run. It gets Env and nothing else, and no input.
type Command struct {
	Args []string // the first is the program's path
	Dir  string
	Env  []string
}

// Result is how a run ended. By then none of its processes is left.
type Result struct {
	// Status is the exit status, or 128 and the number of the signal that ended the program.
	Status int
	// Output is the end of what it wrote to its standard output and standard error.
	Output string
	// Exited is when the first process ended. Others may have gone on for up to a second.
	Exited time.Time
	// Flooded means that it was killed for printing more than [MaxOutput].
	Flooded bool
	// Strays means that it left processes running, which were killed.
	Strays bool
	// Failure says why the program could not be run at all.
	Failure string
}

// order is a message to the supervisor: a command to start, or else a signal for the running one.
type order struct {
	Start  *Command
	Signal syscall.Signal
}

// Supervisor runs one command at a time.
type Supervisor struct {
	cmd     *exec.Cmd
	stdin   io.Closer
	results *json.Decoder

	mu      sync.Mutex
	orders  *json.Encoder
	current *Run
}

// Supervise starts a supervisor. The program's main must call [SuperviseIfAsked]. The caller must Close it.
func Supervise() (*Supervisor, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// Its own session keeps a terminal's Ctrl-C from it. The race detector would make it linger for a second.
	cmd := &exec.Cmd{
		Path: self, Args: []string{self, supervisorCommand}, Dir: "/", Env: []string{"GORACE=atexit_sleep_ms=0"},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting a supervisor: %w", err)
	}
	return &Supervisor{cmd: cmd, stdin: stdin, orders: json.NewEncoder(stdin), results: json.NewDecoder(stdout)}, nil
}

// Close kills what is running, and waits until it and the supervisor are gone.
func (s *Supervisor) Close() {
	_ = s.stdin.Close()
	_ = s.cmd.Wait() // a run that it failed has said so
}

// Start starts a command. The run before it must have ended.
func (s *Supervisor) Start(command Command) *Run {
	s.mu.Lock()
	defer s.mu.Unlock()
	run := &Run{supervisor: s, done: make(chan struct{})}
	s.current = run
	err := s.orders.Encode(order{Start: &command})
	go func() {
		defer close(run.done)
		if err == nil {
			err = s.results.Decode(&run.result)
		}
		if err != nil {
			run.result = Result{Status: -1, Failure: "its supervisor has ended: " + err.Error()}
		}
	}()
	return run
}

// Run is a command that has been started.
type Run struct {
	supervisor *Supervisor
	done       chan struct{}
	result     Result
}

// Done is closed when all the run's processes are gone.
func (r *Run) Done() <-chan struct{} { return r.done }

// Wait returns the result when the run has ended.
func (r *Run) Wait() Result {
	<-r.done
	return r.result
}

// Signal reaches the program's process group. SIGKILL reaches all that it started. After the run it does nothing.
func (r *Run) Signal(signal syscall.Signal) {
	s := r.supervisor
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == r {
		_ = s.orders.Encode(order{Signal: signal}) // if the supervisor has gone, the result says so
	}
}
