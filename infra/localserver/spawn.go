package localserver

import (
	"os/exec"
	"syscall"
)

// Child is any other program under the servers' watchdog. Frozen or not, it cannot outlive this process.
type Child struct{ child *child }

// Spawn starts cmd in a process group of its own.
func Spawn(cmd *exec.Cmd) (Child, error) {
	started, err := spawn(cmd)
	return Child{started}, err
}

// PID is for display. Signal the program through [Child.Signal].
func (c Child) PID() int { return c.child.cmd.Process.Pid }

// Signal fails once the program has ended, so it cannot reach a process that has inherited its id.
func (c Child) Signal(signal syscall.Signal) error { return c.child.cmd.Process.Signal(signal) }

// Wait says how the program ended, once it and its watchdog are gone.
func (c Child) Wait() error {
	<-c.child.done
	return c.child.err
}

// Stop interrupts the program and waits until it is gone.
func (c Child) Stop() error { return c.child.stop() }
