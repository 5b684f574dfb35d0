package localserver_test

import (
	"errors"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

const bothConnect = "PostgreSQL: <nil>\nRedis: <nil>\n"

func TestOnlyPrivateSocketsAreOpen(t *testing.T) {
	t.Parallel()
	s := servertest.Shared(t)
	if got := mustQuery(t, s.DatabaseURL, "SHOW listen_addresses"); got != "" {
		t.Errorf("PostgreSQL listens on %q", got)
	}
	if info := mustDo(t, s.RedisURL, "INFO", "server"); !strings.Contains(info, "tcp_port:0\r") {
		t.Errorf("Redis has a TCP port:\n%s", info)
	}
	pgDir, redisDir := socketDirs(t, addresses{s.DatabaseURL, s.RedisURL})
	for _, dir := range []string{pgDir, redisDir} {
		info, err := os.Stat(dir)
		must(t, err)
		if info.Mode().Perm() != 0o700 {
			t.Errorf("%s has mode %v", dir, info.Mode())
		}
	}
}

func TestOtherUsersCannotConnect(t *testing.T) {
	needRoot(t)
	s := servertest.Shared(t)
	at := addresses{s.DatabaseURL, s.RedisURL}
	if got := connectAs(t, "root", at); got != bothConnect {
		t.Fatalf("the owner cannot connect:\n%s", got)
	}
	if got := connectAs(t, daemon, at); strings.Count(got, "permission denied") < 2 || strings.Contains(got, "<nil>") {
		t.Errorf("another user was not refused by both:\n%s", got)
	}
	// The account that PostgreSQL runs as can open its socket.
	if got := connectAs(t, nobody, at); !strings.Contains(got, "Peer authentication failed") || strings.Contains(got, "<nil>") {
		t.Errorf("nobody was not refused by both:\n%s", got)
	}
}

func TestAnOrdinaryUserGetsPrivateServers(t *testing.T) {
	needRoot(t)
	// Root's notes of where the programs are save the user an installation.
	rootDir, home := openTempDir(t), openTempDir(t)
	must(t, start(t, localserver.Options{DataDir: rootDir}).Close())
	cmd := self(t, "parent", home)
	cmd.Env = append(cmd.Env, "JOBSAFETY_CACHE_DIR="+filepath.Join(home, "cache"))
	ids := runAs(t, daemon, cmd)
	for _, name := range []string{"postgres.json", "redis.json"} {
		must(t, os.Rename(filepath.Join(rootDir, name), filepath.Join(home, name)))
		must(t, os.Chown(filepath.Join(home, name), int(ids.Uid), int(ids.Gid)))
	}
	must(t, os.Chown(home, int(ids.Uid), int(ids.Gid)))

	p := startParent(t, cmd)
	at := p.awaitReady(t)
	if got := connectAs(t, daemon, at); got != bothConnect {
		t.Errorf("the owner cannot connect:\n%s", got)
	}
	if got := connectAs(t, nobody, at); strings.Count(got, "permission denied") < 2 || strings.Contains(got, "<nil>") {
		t.Errorf("another user was not refused by both:\n%s", got)
	}
	must(t, p.cmd.Process.Kill())
	p.awaitFamilyGone(t)
}

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another user")
	}
}

// connectAs returns the outcome of an account's attempt on each server.
func connectAs(t *testing.T, name string, at addresses) string {
	t.Helper()
	cmd := self(t, "client", at.DatabaseURL, at.RedisURL)
	runAs(t, name, cmd)
	output, err := cmd.Output()
	must(t, err)
	return string(output)
}

// runAs makes cmd run as another account, from a copy that it can reach.
func runAs(t *testing.T, name string, cmd *exec.Cmd) *syscall.Credential {
	t.Helper()
	account, err := user.Lookup(name)
	must(t, err)
	uid, uidErr := strconv.Atoi(account.Uid)
	gid, gidErr := strconv.Atoi(account.Gid)
	must(t, errors.Join(uidErr, gidErr))
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}

	binary, err := os.ReadFile(cmd.Path)
	must(t, err)
	cmd.Dir = openTempDir(t)
	cmd.Path = filepath.Join(cmd.Dir, "helper")
	must(t, errors.Join(os.WriteFile(cmd.Path, binary, 0o700), os.Chmod(cmd.Path, 0o755)))
	cmd.Env = append(cmd.Env, "HOME="+cmd.Dir, "TMPDIR=/tmp")
	return cmd.SysProcAttr.Credential
}
