package localserver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// roleVariable turns this test binary into a program that the tests start.
const roleVariable = "LOCALSERVER_TEST_ROLE"

// Accounts that every Linux and macOS has, for tests that run as root.
const (
	daemon = "daemon"
	nobody = "nobody"
)

func TestMain(m *testing.M) {
	var err error
	switch os.Getenv(roleVariable) {
	case "":
		os.Exit(servertest.Main(m))
	case "parent":
		err = beParent(os.Args[1])
	case "client":
		_, pgErr := query(context.Background(), os.Args[1], "SELECT 'ok'")
		_, redisErr := do(context.Background(), os.Args[2], "PING")
		fmt.Printf("PostgreSQL: %v\nRedis: %v\n", pgErr, redisErr)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type addresses struct{ DatabaseURL, RedisURL string }

// beParent does what serve does: it starts servers, and on Ctrl-C still needs
// them for its clean-up.
func beParent(dataDir string) error {
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	s, err := localserver.Start(interrupted, localserver.Options{DataDir: dataDir, Progress: os.Stderr})
	if err != nil {
		return err
	}
	if err := json.NewEncoder(os.Stdout).Encode(addresses{s.DatabaseURL, s.RedisURL}); err != nil {
		return err
	}
	select {
	case <-interrupted.Done():
	case <-time.After(2 * time.Minute): // The test has died.
	}
	if _, err := query(context.Background(), s.DatabaseURL, "SELECT pg_sleep(0.2)::text"); err != nil {
		return err
	}
	if _, err := do(context.Background(), s.RedisURL, "PING"); err != nil {
		return err
	}
	return s.Close()
}

// parent is a separate process that has started servers.
type parent struct {
	cmd    *exec.Cmd
	stdout io.Reader
	// family ends when the parent and every process descended from it have
	// exited, for they all inherit its other end.
	family *os.File
}

func startParent(t *testing.T, cmd *exec.Cmd) parent {
	t.Helper()
	family, inherited, err := os.Pipe()
	must(t, err)
	defer inherited.Close()
	t.Cleanup(func() { _ = family.Close() })

	// A high descriptor, which no child's own files will displace.
	cmd.ExtraFiles = append(make([]*os.File, 100), inherited)
	cmd.SysProcAttr.Setpgid = true // as a shell's foreground job
	cmd.Stderr, cmd.WaitDelay = t.Output(), time.Second
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	p := parent{cmd, stdout, family}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		p.awaitFamilyGone(t)
	})
	return p
}

func (p parent) awaitReady(t *testing.T) addresses {
	t.Helper()
	var at addresses
	must(t, json.NewDecoder(p.stdout).Decode(&at))
	return at
}

func (p parent) awaitFamilyGone(t *testing.T) {
	t.Helper()
	must(t, p.family.SetReadDeadline(time.Now().Add(30*time.Second)))
	if _, err := io.ReadAll(p.family); err != nil {
		t.Fatalf("a process is left behind: %v", err)
	}
}

// self returns a command that runs this binary in a role.
func self(t *testing.T, role string, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	cmd.SysProcAttr = new(syscall.SysProcAttr)
	return cmd
}

func start(t *testing.T, o localserver.Options) *localserver.Servers {
	t.Helper()
	o.Progress = t.Output()
	s, err := localserver.Start(t.Context(), o)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func query(ctx context.Context, url, sql string) (string, error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close(ctx) }()
	var result string
	err = conn.QueryRow(ctx, sql).Scan(&result)
	return result, err
}

func do(ctx context.Context, url string, args ...any) (string, error) {
	options, err := redis.ParseURL(url)
	if err != nil {
		return "", err
	}
	options.MaxRetries, options.DialerRetries = -1, 1
	client := redis.NewClient(options)
	defer client.Close()
	reply, err := client.Do(ctx, args...).Result()
	return fmt.Sprint(reply), err
}

func mustQuery(t *testing.T, url, sql string) string {
	t.Helper()
	result, err := query(t.Context(), url, sql)
	must(t, err)
	return result
}

func mustDo(t *testing.T, url string, args ...any) string {
	t.Helper()
	reply, err := do(t.Context(), url, args...)
	must(t, err)
	return reply
}

// socketDirs returns the directories of the two sockets.
func socketDirs(t *testing.T, at addresses) (pgDir, redisDir string) {
	t.Helper()
	config, err := pgx.ParseConfig(at.DatabaseURL)
	must(t, err)
	options, err := redis.ParseURL(at.RedisURL)
	must(t, err)
	return config.Host, filepath.Dir(options.Addr)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
