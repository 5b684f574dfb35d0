package upgradetest_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/upgradetest"
	"github.com/jobsafety/jobsafety/infra/internal/upgradetest/shop"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// previousRelease is the commit that stored schema 7.
const previousRelease = "fe66f7b"

// buildPreviousReplica builds testdata/replica on that release's code, which it takes from git.
func buildPreviousReplica(t *testing.T) string {
	dir := t.TempDir()
	run := func(in, program string, args ...string) {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = in
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, output)
		}
	}
	if exec.CommandContext(t.Context(), "git", "cat-file", "-e", previousRelease+"^{commit}").Run() != nil {
		t.Skipf("this checkout lacks commit %s; run git fetch --unshallow", previousRelease)
	}
	run("../../..", "git", "archive", "--output", filepath.Join(dir, "release.tar"), previousRelease, "go.mod", "go.sum", "domain", "infra", "migrations")
	run(dir, "tar", "-xf", "release.tar")
	et.Must(t, os.CopyFS(filepath.Join(dir, "infra/internal/upgradetest/shop"), os.DirFS("shop")))
	et.Must(t, os.CopyFS(filepath.Join(dir, "infra/replica"), os.DirFS("testdata/replica")))
	run(dir, "go", "build", "-buildvcs=false", "-o", "replica", "./infra/replica")
	return filepath.Join(dir, "replica")
}

func TestMigratingUnderThePreviousReleaseLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	program, pool, redisURL := buildPreviousReplica(t), upgradetest.EmptyDatabase(t), servertest.Shared(t).RedisURL
	execute(t, pool, shop.BusySchema)
	for range 2 {
		var log bytes.Buffer
		old := exec.CommandContext(t.Context(), program, pool.Config().ConnString(), redisURL)
		old.Stderr = &log
		_, err := old.StdinPipe() // it ends with this process
		et.Must(t, err)
		et.Must(t, old.Start())
		t.Cleanup(func() {
			if _ = old.Wait(); t.Failed() || old.ProcessState.Exited() { // the test's end kills it
				t.Errorf("an old replica (%s) said:\n%s", old.ProcessState, &log)
			}
		})
	}
	await(t, pool, `SELECT count(*) FILTER (WHERE job = 'charge') >= 2 AND bool_or(job = 'invoice') AND bool_or(batch = 2) FROM ledger`)

	et.Must(t, jobs.Migrate(t.Context(), pool))
	last := `'` + text(t, pool, `SELECT 'tick:' || jobsafety.utc_text(now() + interval '1 second')`) + `'`
	runReplica(t, pool, newRedis(t, redisURL), shop.Shop{Release: "new"}.BusyConfig(pool))
	await(t, pool, `SELECT count(DISTINCT job) = 3 FROM ledger WHERE key > `+last)
	await(t, pool, `SELECT NOT EXISTS (SELECT key FROM ledger WHERE job = 'charge' AND key <= `+last+` EXCEPT SELECT key FROM receipts)`)

	for what, query := range map[string]string{
		"batches that landed twice": `SELECT job, key, batch FROM ledger GROUP BY 1, 2, 3 HAVING count(*) > 1`,
		"unfinished exports":        `SELECT key FROM ledger WHERE job = 'export' AND key <= ` + last + ` GROUP BY 1 HAVING count(*) <> 4`,
		"jobs with a gap": `SELECT job FROM (SELECT DISTINCT job, substr(key, 6)::timestamptz AS tick FROM ledger) t
			GROUP BY 1 HAVING max(tick) - min(tick) <> (count(*) - 1) * interval '1 second'`,
		"charges sent under two ids": `SELECT body FROM sent GROUP BY 1 HAVING count(DISTINCT id) > 1`,
		"charges without a commit":   `SELECT body FROM sent EXCEPT SELECT key FROM ledger WHERE job = 'charge'`,
		"receipts given twice":       `SELECT key FROM receipts GROUP BY 1 HAVING count(*) > 1`,
		"ticks stored as lost":       `SELECT job, key FROM jobsafety.ticks WHERE outcome <> 'COMMITTED'`,
	} {
		et.Want(t, what, rows(t, pool, query), "")
	}
	et.Want(t, "the export that was under way", rows(t, pool, `SELECT batch, release FROM ledger WHERE job = 'export' ORDER BY key, batch LIMIT 4`),
		"(1,old)\n(2,old)\n(3,new)\n(4,new)")
}
