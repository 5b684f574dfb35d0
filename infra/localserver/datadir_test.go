package localserver_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/infra/localserver"
)

func TestDataPersistsUnderAnAwkwardPath(t *testing.T) {
	// Far too long for a socket. Under root it is also closed to PostgreSQL's account.
	parent := filepath.Join(openTempDir(t), strings.Repeat("long ", 30)+"it's, [ü]")
	mode := os.FileMode(0o700)
	if runtime.GOOS != "linux" {
		mode = 0o755
	}
	must(t, os.Mkdir(parent, mode))
	t.Setenv("TMPDIR", parent)
	options := localserver.Options{DataDir: filepath.Join(parent, "my data")}

	first := start(t, options)
	store(t, first)
	must(t, first.Close())
	checkStored(t, start(t, options))
}

func TestASecondCopyIsToldThatTheDataDirIsInUse(t *testing.T) {
	t.Parallel()
	options := localserver.Options{DataDir: openTempDir(t)}
	first := start(t, options)
	store(t, first)
	// Stopped servers can be started again, so the directory is still taken.
	must(t, errors.Join(first.Postgres.Stop(), first.Redis.Stop()))

	_, err := localserver.Start(t.Context(), options)
	if !errors.Is(err, localserver.ErrDataDirInUse) || !strings.Contains(err.Error(), options.DataDir) {
		t.Fatalf("got %v, want ErrDataDirInUse and the directory's name", err)
	}
	must(t, errors.Join(first.Postgres.Start(t.Context()), first.Redis.Start(t.Context())))
	checkStored(t, first)
}

func TestAStalePidFileIsIgnoredEvenIfItsProcessIDIsReused(t *testing.T) {
	t.Parallel()
	options := localserver.Options{DataDir: openTempDir(t)}
	first := start(t, options)
	store(t, first)
	must(t, first.Close())

	// A live process of the account that PostgreSQL runs as.
	bystander := start(t, localserver.Options{}).Postgres.PID()
	cluster := clusterDir(t, options.DataDir)
	must(t, os.WriteFile(filepath.Join(cluster, "postmaster.pid"), fmt.Appendf(nil, "%d\n%s\n", bystander, cluster), 0o644))
	checkStored(t, start(t, options))
}

func TestAServerThatCannotStartIsQuotedAndFreesTheDataDir(t *testing.T) {
	t.Parallel()
	options := localserver.Options{DataDir: openTempDir(t)}
	must(t, start(t, options).Close())
	settings := filepath.Join(clusterDir(t, options.DataDir), "postgresql.auto.conf")
	must(t, os.WriteFile(settings, []byte("no_such_setting = 1\n"), 0o600))

	_, err := localserver.Start(t.Context(), options)
	if err == nil || !strings.Contains(err.Error(), "no_such_setting") {
		t.Fatalf("got %v, want PostgreSQL's complaint", err)
	}
	must(t, os.Truncate(settings, 0))
	start(t, options)
}

func TestADataDirThatIsAFileSaysWhatToDo(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	_, err := localserver.Start(t.Context(), localserver.Options{DataDir: file})
	if err == nil || !strings.Contains(err.Error(), "--data-dir") {
		t.Errorf("got %v, want advice about --data-dir", err)
	}
}

func TestDefaultDataDir(t *testing.T) {
	t.Setenv("HOME", "/home/someone")
	t.Setenv("XDG_STATE_HOME", "")
	dir, err := localserver.DefaultDataDir()
	must(t, err)
	if inHome := strings.HasPrefix(dir, "/home/someone/"); inHome == (os.Geteuid() == 0) {
		t.Errorf("got %s; want the home directory for everyone but root", dir)
	}
	t.Setenv("XDG_STATE_HOME", "/state")
	if dir, err := localserver.DefaultDataDir(); dir != "/state/jobsafety" {
		t.Errorf("with XDG_STATE_HOME, got %q, %v", dir, err)
	}
}

func clusterDir(t *testing.T, dataDir string) string {
	t.Helper()
	clusters, err := filepath.Glob(filepath.Join(dataDir, "postgres-[0-9][0-9]"))
	if len(clusters) != 1 {
		t.Fatalf("got clusters %v, %v; want one", clusters, err)
	}
	return clusters[0]
}

// openTempDir is like t.TempDir, but other accounts can enter it.
func openTempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "localserver-test-") //nolint:usetesting // t.TempDir is closed to others.
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	return dir
}
