package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestDemoShowsTheJobAndLeavesNoProcess(t *testing.T) {
	bin := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", bin, ".", "..").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			output, input, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer output.Close()
			demo := exec.CommandContext(t.Context(), filepath.Join(bin, "demo"))
			demo.Stdout, demo.Stderr = input, input
			if err := demo.Start(); err != nil {
				t.Fatal(err)
			}
			_ = input.Close()

			lines := bufio.NewScanner(output)
			after := func(prefix string) []string {
				for lines.Scan() {
					t.Log(lines.Text())
					if rest, found := strings.CutPrefix(lines.Text(), prefix); found {
						return strings.Fields(rest)
					}
				}
				t.Fatalf("the demo never printed %q", prefix)
				return nil
			}
			pids, url, password := after("The replicas:"), after("The consoles:")[0], after("The password:")[0]
			if len(pids) != 3 {
				t.Fatalf("the replicas are %v, want three", pids)
			}
			// The replicas share the pipe, so it ends only when the last of them does.
			gone := make(chan struct{})
			go func() {
				defer close(gone)
				_, _ = io.Copy(io.Discard, output)
			}()
			servertest.Eventually(t, "the console to list the job", func() bool { return strings.Contains(get(t, url, password), "invoice-customers") })
			if page := get(t, url, "wrong"); !strings.HasPrefix(page, "Sign in") {
				t.Errorf("a stranger reads %.200s", page)
			}

			frozen, err := strconv.Atoi(pids[0])
			if err != nil {
				t.Fatal(err)
			}
			if err := syscall.Kill(frozen, syscall.SIGSTOP); err != nil {
				t.Fatal(err)
			}
			if err := demo.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			if err := demo.Wait(); err != nil && signal == syscall.SIGINT {
				t.Errorf("after Ctrl-C: %v", err)
			}
			servertest.Eventually(t, "every process to end", func() bool {
				select {
				case <-gone:
					return true
				default:
					return false
				}
			})
		})
	}
}

func get(t *testing.T, url, password string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.SetBasicAuth("otto", password)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}
