package localserver_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestPostgresKeepsItsLimitsAndDurability(t *testing.T) {
	t.Parallel()
	s, err := localserver.Start(t.Context(), localserver.Options{Progress: t.Output()})
	must(t, err)
	defer s.Close()
	for setting, want := range map[string]string{
		"max_connections": "100", "fsync": "on", "synchronous_commit": "on", "full_page_writes": "on", "server_encoding": "UTF8",
	} {
		if got := mustQuery(t, s.DatabaseURL, "SHOW "+setting); got != want {
			t.Errorf("%s = %s, want %s", setting, got, want)
		}
	}
}

func TestStopAndStartKeepAddressAndData(t *testing.T) {
	t.Parallel()
	s := servertest.Private(t)
	store(t, s)
	for range 2 { // The second call of each has nothing to do.
		must(t, errors.Join(s.Postgres.Stop(), s.Redis.Stop()))
	}
	_, pgErr := query(t.Context(), s.DatabaseURL, "SELECT 'up'")
	_, redisErr := do(t.Context(), s.RedisURL, "PING")
	if pgErr == nil || redisErr == nil || s.Postgres.PID() != 0 || s.Redis.PID() != 0 {
		t.Fatalf("still up after Stop: errors %v and %v, pids %d and %d", pgErr, redisErr, s.Postgres.PID(), s.Redis.PID())
	}
	for range 2 {
		must(t, errors.Join(s.Postgres.Start(t.Context()), s.Redis.Start(t.Context())))
	}
	checkStored(t, s)
}

func TestStartAfterAServerWasKilled(t *testing.T) {
	t.Parallel()
	s := servertest.Private(t)
	store(t, s)
	mustDo(t, s.RedisURL, "SAVE")
	for _, p := range []*localserver.Process{s.Postgres, s.Redis} {
		killed := signalServer(t, p, syscall.SIGKILL)
		must(t, p.Start(t.Context()))
		if p.PID() == killed {
			t.Errorf("process %d survived SIGKILL", killed)
		}
	}
	checkStored(t, s)
}

func TestCloseEndsFrozenServersAndRemovesTemporaryFiles(t *testing.T) {
	t.Parallel()
	s := servertest.Private(t)
	data := mustQuery(t, s.DatabaseURL, "SHOW data_directory")
	pgSockets, _ := socketDirs(t, addresses{s.DatabaseURL, s.RedisURL})
	pids := []int{signalServer(t, s.Postgres, syscall.SIGSTOP), signalServer(t, s.Redis, syscall.SIGSTOP)}

	must(t, s.Close())
	for _, pid := range pids {
		if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("process %d is left: %v", pid, err)
		}
	}
	checkRemoved(t, data)
	checkRemoved(t, filepath.Dir(pgSockets))
	if err := s.Redis.Start(t.Context()); err == nil {
		t.Error("a server started after Close")
	}
}

func TestServersOutliveTheContextOfStart(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s, err := localserver.Start(ctx, localserver.Options{})
	must(t, err)
	defer func() { must(t, s.Close()) }()
	cancel()
	store(t, s)
	checkStored(t, s)

	if _, err := localserver.Start(ctx, localserver.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("Start with a cancelled context: %v", err)
	}
}

func TestGivenURLsAreUsedAsTheyAre(t *testing.T) {
	t.Parallel()
	shared := servertest.Shared(t)
	unused := filepath.Join(t.TempDir(), "unused")
	both := start(t, localserver.Options{DatabaseURL: shared.DatabaseURL, RedisURL: shared.RedisURL, DataDir: unused})
	if both.Postgres != nil || both.Redis != nil || both.DatabaseURL != shared.DatabaseURL || both.RedisURL != shared.RedisURL {
		t.Errorf("with both URLs given, got %+v", both)
	}
	checkRemoved(t, unused)

	one := start(t, localserver.Options{DatabaseURL: shared.DatabaseURL})
	if one.Postgres != nil || one.Redis == nil {
		t.Errorf("with the database's URL given, got %+v", one)
	}
	must(t, errors.Join(both.Close(), one.Close()))
	mustQuery(t, shared.DatabaseURL, "SELECT 'not ours to stop'")
}

func TestABadURLFailsWithoutShowingItsPassword(t *testing.T) {
	t.Parallel()
	const password = "hunter2"
	nowhere := t.TempDir()
	for name, c := range map[string]struct {
		options localserver.Options
		flag    string
	}{
		"silent PostgreSQL":    {localserver.Options{DatabaseURL: "postgres://u:" + password + "@/db?host=" + nowhere}, "--database-url"},
		"malformed PostgreSQL": {localserver.Options{DatabaseURL: "postgres://u:" + password + "/%zz@/db"}, "--database-url"},
		"silent Redis":         {localserver.Options{RedisURL: "unix://:" + password + "@" + nowhere + "/sock"}, "--redis-url"},
		"malformed Redis":      {localserver.Options{RedisURL: "unix://:" + password + "@/%zz"}, "--redis-url"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := localserver.Start(t.Context(), c.options)
			if err == nil || !strings.Contains(err.Error(), c.flag) || strings.Contains(err.Error(), password) {
				t.Errorf("got %v; want an error that names %s and not the password", err, c.flag)
			}
		})
	}
}

// store writes something to both servers for checkStored to find.
func store(t *testing.T, s *localserver.Servers) {
	t.Helper()
	mustQuery(t, s.DatabaseURL, "SELECT lo_from_bytea(42, 'kept')::text")
	mustDo(t, s.RedisURL, "SET", "key", "kept")
}

func checkStored(t *testing.T, s *localserver.Servers) {
	t.Helper()
	inPostgres := mustQuery(t, s.DatabaseURL, "SELECT convert_from(lo_get(42), 'UTF8')")
	inRedis := mustDo(t, s.RedisURL, "GET", "key")
	if inPostgres != "kept" || inRedis != "kept" {
		t.Errorf("PostgreSQL has %q and Redis has %q", inPostgres, inRedis)
	}
}

func signalServer(t *testing.T, p *localserver.Process, signal syscall.Signal) int {
	t.Helper()
	pid := p.PID()
	if pid == 0 {
		t.Fatal("the server is not running")
	}
	must(t, syscall.Kill(pid, signal))
	return pid
}

func checkRemoved(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s exists (%v)", path, err)
	}
}
