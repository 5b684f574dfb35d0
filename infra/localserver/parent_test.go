package localserver_test

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestKillingTheParentLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	p := startParent(t, self(t, "parent", ""))
	at := p.awaitReady(t)
	pgSockets, _ := socketDirs(t, at)
	// A busy backend does not notice by itself that its server is gone.
	go func() { _, _ = query(t.Context(), at.DatabaseURL, "DO $$ BEGIN LOOP END LOOP; END $$") }()
	servertest.Eventually(t, "the busy backend", func() bool {
		return mustQuery(t, at.DatabaseURL, "SELECT count(*)::text FROM pg_stat_activity WHERE query LIKE 'DO%'") == "1"
	})

	must(t, syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL))
	p.awaitFamilyGone(t)
	checkRemoved(t, filepath.Dir(pgSockets))
}

func TestCtrlCReachesOnlyTheParent(t *testing.T) {
	t.Parallel()
	p := startParent(t, self(t, "parent", ""))
	p.awaitReady(t)
	must(t, syscall.Kill(-p.cmd.Process.Pid, syscall.SIGINT)) // A terminal signals the whole group.
	if err := p.cmd.Wait(); err != nil {
		t.Errorf("the parent could not clean up: %v", err)
	}
	p.awaitFamilyGone(t)
}

func TestTheDataDirCanBeUsedAtOnceAfterAKill(t *testing.T) {
	t.Parallel()
	dir := openTempDir(t)
	p := startParent(t, self(t, "parent", dir))
	at := p.awaitReady(t)
	store(t, &localserver.Servers{DatabaseURL: at.DatabaseURL, RedisURL: at.RedisURL})
	must(t, p.cmd.Process.Kill())
	checkStored(t, start(t, localserver.Options{DataDir: dir}))
}

func TestAKillDuringInitdbLeavesAUsableDataDir(t *testing.T) {
	t.Parallel()
	dir := openTempDir(t)
	p := startParent(t, self(t, "parent", dir))
	servertest.Eventually(t, "initdb to begin", func() bool {
		begun, _ := filepath.Glob(filepath.Join(dir, "postgres-*", "PG_VERSION"))
		return len(begun) > 0
	})
	must(t, p.cmd.Process.Kill())
	s := start(t, localserver.Options{DataDir: dir})
	store(t, s)
	checkStored(t, s)
}
