package process

import (
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptOrphans makes this process the parent of each descendant whose own parent ends.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// orphansRemain is asked when no child is left, and here every orphan is a child.
func orphansRemain(int) bool { return false }

// killDescendants kills the children. Theirs then become ours, for the next round. A child's id,
// and that of a group which it is in, cannot pass to a stranger before we have reaped it.
func killDescendants(int) {
	entries, _ := os.ReadDir("/proc") // if it fails, the next round tries again
	self, ownGroup := strconv.Itoa(os.Getpid()), syscall.Getpgrp()
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // it may have ended
		// After the name, which may hold anything, come the state, the parent and the group.
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) < 3 || fields[1] != self {
			continue
		}
		if group, _ := strconv.Atoi(fields[2]); group > 1 && group != ownGroup {
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}
