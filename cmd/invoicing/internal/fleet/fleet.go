// Package fleet starts processes that cannot outlive this one, even if they are frozen.
package fleet

import (
	"io"
	"os/exec"
	"syscall"
	"time"
)

// grace is how long a process has to drain before it is killed.
const grace = 10 * time.Second

// Fleet is a process group, led by a shell that kills the group when its input ends.
// That happens at Close and at kill -9 alike, on macOS too, which has no Pdeathsig.
type Fleet struct {
	watchdog *exec.Cmd
	lifeline io.Closer
	members  []*Member
}

// Member is a process of the fleet.
type Member struct {
	*exec.Cmd
	Exited chan struct{} // ProcessState is set once this is closed
}

// New starts the watchdog.
func New() (*Fleet, error) {
	watchdog := &exec.Cmd{
		Path: "/bin/sh", Args: []string{"sh", "-c", `trap '' HUP INT TERM; read -r _; kill -s KILL 0`},
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	lifeline, err := watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &Fleet{watchdog: watchdog, lifeline: lifeline}, watchdog.Start()
}

// Start runs cmd in the fleet.
func (f *Fleet) Start(cmd *exec.Cmd) (*Member, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: f.watchdog.Process.Pid}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	member := &Member{cmd, make(chan struct{})}
	f.members = append(f.members, member)
	go func() {
		defer close(member.Exited)
		_ = cmd.Wait() // members are there to be killed
	}()
	return member, nil
}

// Close asks every member to stop, and returns when all are gone.
func (f *Fleet) Close() {
	for _, member := range f.members {
		_ = member.Process.Signal(syscall.SIGTERM) // fails only if it is gone
		_ = member.Process.Signal(syscall.SIGCONT)
	}
	overdue := time.AfterFunc(grace, func() { _ = f.lifeline.Close() })
	defer overdue.Stop()
	for _, member := range f.members {
		<-member.Exited
	}
	_ = f.lifeline.Close()
	_ = f.watchdog.Wait() // it always ends by its own SIGKILL
}
