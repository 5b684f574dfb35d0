// Package library holds the test that keeps the guide true.
package library

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestGuideBuildsAndRunsOutsideThisModule(t *testing.T) {
	guide, err := os.ReadFile("guide.md")
	check(t, err)
	block := func(language string) []byte {
		found := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(guide)
		if found == nil {
			t.Fatalf("the guide has no %s block", language)
		}
		return found[1]
	}
	checkout, err := filepath.Abs("../..")
	check(t, err)
	sums, err := os.ReadFile("../../go.sum")
	check(t, err)

	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "main.go"), block("go"), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o600))
	// go mod tidy would fetch the dependencies' test dependencies; -mod=mod needs only the module cache.
	for line := range strings.Lines(string(block("sh")) + "go build -mod=mod -o ledger .") {
		args := strings.Fields(line)
		for i := range args {
			args[i] = strings.Replace(args[i], "../jobsafety", checkout, 1)
		}
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOSUMDB=off", "GOWORK=off")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", line, err, out)
		}
	}

	servers := servertest.Private(t)
	ledger := exec.CommandContext(t.Context(), filepath.Join(dir, "ledger"))
	ledger.Env, ledger.Stderr = []string{"DATABASE_URL=" + servers.DatabaseURL, "REDIS_URL=" + servers.RedisURL}, t.Output()
	check(t, ledger.Start())
	t.Cleanup(func() { _ = ledger.Wait() }) // after a failure, its log must end before the test does
	conn, err := pgx.Connect(t.Context(), servers.DatabaseURL)
	check(t, err)
	defer conn.Close(t.Context())

	var ticks, balance int
	servertest.Eventually(t, "two ticks", func() bool {
		err := conn.QueryRow(t.Context(), `SELECT count(DISTINCT tick), max(balance) FROM ledger`).Scan(&ticks, &balance)
		return err == nil && ticks >= 2 // it fails until there is a row
	})
	if balance != 10*ticks {
		t.Errorf("the balance is %d after %d ticks", balance, ticks)
	}
	check(t, ledger.Process.Signal(os.Interrupt))
	check(t, ledger.Wait())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
