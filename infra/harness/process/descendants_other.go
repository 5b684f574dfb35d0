//go:build !linux

package process

import "syscall"

// Only Linux lets a process adopt orphans. Elsewhere the process group stands for the descendants.

func adoptOrphans() {}

func orphansRemain(leader int) bool { return syscall.Kill(-leader, 0) == nil }

func killDescendants(leader int) { _ = syscall.Kill(-leader, syscall.SIGKILL) }
