package localserver

import (
	"bufio"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

func TestAChildThatIgnoresTheInterruptIsKilledWithItsChildren(t *testing.T) {
	t.Parallel() // It takes the whole grace period.
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	cmd := command("/bin/sh", "-c", `trap '' INT; sleep 120 & echo ready; wait`)
	cmd.Stdout = input
	c, err := spawn(cmd)
	if err := errors.Join(err, input.Close(), output.SetReadDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(output)
	if _, err := lines.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	if err := c.stop(); err != nil {
		t.Error(err)
	}
	if _, err := io.ReadAll(lines); err != nil {
		t.Errorf("the grandchild still holds its output: %v", err)
	}
}

func TestRunGivesUpAtItsLimit(t *testing.T) {
	t.Parallel()
	_, err := run(t.Context(), 100*time.Millisecond, command("/bin/sh", "-c", "exec sleep 120"))
	if err == nil || !strings.Contains(err.Error(), "not finished after 100ms") {
		t.Errorf("got %v", err)
	}
}
