// Command task makes `go tool task` run Task, at the version in infra/tools/go.mod.
// Naming Task in the main go.mod would add its requirements to every program that imports infra/jobs.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

func main() {
	fmt.Fprintln(os.Stderr, "task:", becomeTask())
	os.Exit(1)
}

// becomeTask returns only if it fails. Replacing this process leaves signals and the exit status to Task.
func becomeTask() error {
	goCommand, err := exec.LookPath("go")
	if err != nil {
		return err
	}
	goMod, err := exec.CommandContext(context.Background(), goCommand, "env", "GOMOD").Output()
	if err != nil {
		return fmt.Errorf("go env: %w", err)
	}
	tools := filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), "infra", "tools", "go.mod")
	return syscall.Exec(goCommand, append([]string{"go", "tool", "-modfile=" + tools, "task"}, os.Args[1:]...), os.Environ()) //nolint:gosec // the arguments are the user's own
}
