package process

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

// supervisorCommand is the only argument with which [Supervise] starts this program again.
const supervisorCommand = "supervise-workers"

// sweepInterval separates the rounds in which processes are looked for and killed.
const sweepInterval = 2 * time.Millisecond

// SuperviseIfAsked returns at once, unless [Supervise] has started this process. Then it
// serves until its parent hangs up, and exits.
func SuperviseIfAsked() {
	if len(os.Args) != 2 || os.Args[1] != supervisorCommand {
		return
	}
	adoptOrphans()
	// It must outlive its parent to clean up. Catching signals, unlike ignoring them, is not inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	s := supervisor{orders: make(chan order), childEnded: make(chan os.Signal, 1)}
	signal.Notify(s.childEnded, syscall.SIGCHLD)
	go func() {
		defer close(s.orders)
		for from := json.NewDecoder(os.Stdin); ; {
			var next order
			if from.Decode(&next) != nil {
				return
			}
			s.orders <- next
		}
	}()
	results := json.NewEncoder(os.Stdout)
	for next := range s.orders {
		if next.Start != nil {
			_ = results.Encode(s.run(*next.Start)) // if the parent has gone, so have its orders
		}
	}
	os.Exit(0)
}

type supervisor struct {
	orders     chan order
	childEnded chan os.Signal
}

func (s supervisor) run(command Command) (result Result) {
	leader, output, err := start(command)
	if err != nil {
		return Result{Status: -1, Failure: err.Error()}
	}
	defer output.Close()
	flooded, tail := make(chan struct{}), make(chan string, 1)
	go func() { tail <- readTail(output, flooded) }()

	var sweep <-chan time.Time
	for orders, killing := s.orders, false; ; {
		select {
		case next, open := <-orders:
			if !open {
				orders = nil
			}
			if killing = killing || !open || next.Signal == syscall.SIGKILL; !killing {
				_ = syscall.Kill(-leader, next.Signal)
			}
		case <-flooded:
			flooded, killing, result.Flooded = nil, true, true
		case <-s.childEnded:
		case <-sweep:
		}
		if !reap(leader, &result) {
			break
		}
		exited := !result.Exited.IsZero()
		if exited && !killing && time.Since(result.Exited) > strayGrace {
			killing, result.Strays = true, true
		}
		if killing {
			killDescendants(leader)
		}
		if killing || exited {
			sweep = time.After(sweepInterval)
		}
	}
	_ = output.SetReadDeadline(time.Now().Add(strayGrace)) // something out of reach may hold the pipe open
	result.Output = <-tail
	return result
}

// start gives the program a process group of its own, whose id it returns.
func start(command Command) (leader int, output *os.File, err error) {
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return 0, nil, err
	}
	defer nothing.Close()
	output, sink, err := os.Pipe()
	if err != nil {
		return 0, nil, err
	}
	defer sink.Close()
	leader, err = syscall.ForkExec(command.Args[0], command.Args, &syscall.ProcAttr{
		Dir: command.Dir, Env: command.Env, Files: []uintptr{nothing.Fd(), sink.Fd(), sink.Fd()}, Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		return 0, nil, errors.Join(err, output.Close())
	}
	return leader, output, nil
}

// reap collects the children that have ended, and says whether any process is left.
func reap(leader int, result *Result) (left bool) {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return orphansRemain(leader)
		case pid == 0:
			return true
		case pid == leader:
			if result.Exited, result.Status = time.Now(), status.ExitStatus(); status.Signaled() {
				result.Status = 128 + int(status.Signal())
			}
		}
	}
}

// readTail returns the end of the output. It closes flooded, and stops, after MaxOutput.
func readTail(output io.Reader, flooded chan<- struct{}) string {
	var tail []byte
	for total, buffer := 0, make([]byte, 32<<10); ; {
		n, err := output.Read(buffer)
		tail = append(tail, buffer[:n]...)
		tail = tail[max(0, len(tail)-keptOutput):]
		if total += n; total > MaxOutput {
			close(flooded)
		}
		if err != nil || total > MaxOutput {
			return strings.ToValidUTF8(string(tail), "?")
		}
	}
}
