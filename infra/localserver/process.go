package localserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// startLimit leaves room for crash recovery on a busy machine.
const startLimit = time.Minute

// Process is one local server. It is safe for concurrent use.
type Process struct {
	product product
	space   *workspace
	url     string
	ping    func(ctx context.Context, url string) error
	// launch spawns the server through start. No earlier server is alive when
	// it is called.
	launch func(start func(*exec.Cmd) error) error

	mu     sync.Mutex
	child  *child
	closed bool
}

// Start starts the server again, at the same address and with the same data,
// and waits until it answers. If it is running, Start only waits.
func (p *Process) Start(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return fmt.Errorf("starting %s: the servers have been closed", p.product.name)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startLimit, fmt.Errorf("no answer after %s", startLimit))
	defer cancel()

	// A server that was killed a moment ago still looks alive, so ask it.
	if p.child != nil {
		if err := p.awaitAnswer(ctx); err == nil || p.child.running() {
			return err
		}
	}
	if err := p.spawn(ctx); err != nil {
		return fmt.Errorf("starting %s: %w", p.product.name, err)
	}
	if err := p.awaitAnswer(ctx); err != nil {
		stopErr := p.child.stop()
		log, _ := os.ReadFile(p.logPath()) // Without it the error is only shorter.
		return errors.Join(fmt.Errorf("starting %s in %s: %w%s", p.product.name, p.space.data, err, lastLines(string(log))), stopErr)
	}
	return nil
}

// Stop shuts the server down cleanly, ending its connections, and waits until
// it is gone. If it is not running, Stop does nothing.
func (p *Process) Stop() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.child == nil {
		return nil
	}
	return p.child.stop()
}

// Crash ends the server without letting it save anything, and waits until it is gone.
// PostgreSQL then recovers from its log at the next Start, and Redis loads its last snapshot, if any.
func (p *Process) Crash() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	// PostgreSQL's immediate shutdown. SIGKILL would reach only its first process, and leak shared memory.
	signal := syscall.SIGQUIT
	if p.product.key == redis.key {
		signal = syscall.SIGKILL
	}
	if err := p.child.cmd.Process.Signal(signal); err != nil {
		return fmt.Errorf("crashing %s: %w", p.product.name, err)
	}
	select {
	case <-p.child.done:
		return nil
	case <-time.After(stopLimit):
		return fmt.Errorf("%s still runs %s after it was crashed", p.product.name, stopLimit)
	}
}

// PID returns the server's process id, or 0 if it is not running. Do not
// signal 0: that means the caller's own process group.
func (p *Process) PID() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.child == nil || !p.child.running() {
		return 0
	}
	return p.child.cmd.Process.Pid
}

func (p *Process) close() error {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	return p.Stop()
}

func (p *Process) logPath() string { return p.space.file(p.product, ".log") }

func (p *Process) spawn(ctx context.Context) error {
	lock, err := p.space.lockServer(ctx, p.product)
	if err != nil {
		return err
	}
	defer lock.Close()
	log, err := createFile(p.logPath())
	if err != nil {
		return err
	}
	defer log.Close()

	return p.launch(func(cmd *exec.Cmd) error {
		cmd.Stdout, cmd.Stderr = log, log
		cmd.ExtraFiles = append(cmd.ExtraFiles, lock, p.space.inUse)
		started, err := spawn(cmd)
		if err == nil {
			p.child = started
		}
		return err
	})
}

func (p *Process) awaitAnswer(ctx context.Context) error {
	for {
		pingErr := p.ping(ctx, p.url)
		if pingErr == nil {
			return nil
		}
		select {
		case <-p.child.done:
			return fmt.Errorf("it ended (%s); fix the cause below, or pass another --data-dir", p.child.cmd.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), pingErr)
		case <-time.After(pollInterval):
		}
	}
}
