package jobs_test

// A deployment changes a job, a tenant comes or goes, or the clock is corrected.

import (
	"context"
	"strconv"
	"testing"
	"time"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

func TestANewScheduleFollowsATickOfTheOldOne(t *testing.T) {
	w, busy := newWorldAt(t, "2026-06-30 12:00Z"), newGate(t)
	w.start(only(jobs.Job{Cron: "0 0 * * *", Work: func(ctx context.Context, run *jobs.Run) error {
		busy.pass()
		return w.noteTick(ctx, run)
	}}))
	w.setClock("2026-07-01 00:00Z")
	busy.await()
	w.setClock("2026-07-01 00:01Z")
	w.start(only(jobs.Job{Cron: "*/5 * * * *", Work: w.noteTick}))
	busy.open()
	w.await(nextTick, "07-01 00:05:00")
	w.setClock("2026-07-01 00:05Z")
	w.await(w.commits(), "07-01 00:00:00,07-01 00:05:00")
}

func TestTicksThatAreDueWhenTheScheduleChanges(t *testing.T) {
	for name, c := range map[string]struct {
		job            jobs.Job
		outcomes, next string
	}{
		"the same times":    {jobs.Job{Cron: "0 2 * * MON-FRI"}, "07-01 02:00 MISSED x1,07-02 02:00 COMMITTED", "07-03 02:00:00"},
		"and catching up":   {jobs.Job{Cron: "0 2 * * MON-FRI", CatchUp: 9}, "07-01 02:00 COMMITTED,07-02 02:00 COMMITTED", "07-03 02:00:00"},
		"one time in both":  {jobs.Job{Cron: "0 2 * * WED"}, "07-01 02:00 COMMITTED,07-02 02:00 MISSED x1", "07-08 02:00:00"},
		"more times":        {jobs.Job{Cron: "@hourly", CatchUp: 99}, "07-01 02:00 COMMITTED,07-02 02:00 COMMITTED", "07-02 04:00:00"},
		"another zone":      {jobs.Job{Cron: "0 2 * * 1-5", TimeZone: "Europe/Paris"}, "07-01 02:00 MISSED x2", "07-03 00:00:00"},
		"no schedule":       {jobs.Job{}, "07-01 02:00 MISSED x2", ""},
		"it goes by tenant": {jobs.Job{Cron: "0 2 * * 1-5", PerTenant: true}, "07-01 02:00 MISSED x2", "07-03 02:00:00"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorldAt(t, "2026-07-01 00:30Z")
			w.start(only(jobs.Job{Cron: "0 2 * * 1-5", Work: w.noteTick}))()
			w.setClock("2026-07-02 03:30Z")
			c.job.Work = w.noteTick
			w.start(only(c.job))
			w.await(nextTick, c.next)
			w.await(outcomes, c.outcomes)
		})
	}
}

func TestTheDefinitionOfAReplicaThatFellSilentStopsWinning(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	w.start(only(jobs.Job{Cron: "@hourly", Work: w.noteTick}))
	cutOff, network := w.withFaultyPostgres()
	cutOff.start(only(jobs.Job{Cron: "45 0 * * *", Work: w.noteTick}))
	w.await(nextTick, "07-01 00:45:00")
	network.BlackHole()
	defer network.Heal()
	w.await(nextTick, "07-01 01:00:00")
	w.want(`SELECT gone FROM jobsafety.replicas WHERE namespace = $1 AND gone IS NOT NULL`, "its heartbeat stopped")
}

// batches commits batches up to 3, and calls before ahead of each.
func (w world) batches(before func(batch int)) work {
	return func(ctx context.Context, run *jobs.Run) error {
		ctx = context.WithoutCancel(ctx)
		for batch, _ := strconv.Atoi(string(run.Checkpoint())); batch <= 3; batch++ {
			before(batch)
			if err := run.CommitBatch(ctx, []byte(strconv.Itoa(batch+1)), w.note(ctx, strconv.Itoa(batch))); err != nil {
				return err
			}
		}
		return nil
	}
}

func parkAt(batch int, g *gate) func(int) {
	return func(n int) {
		if n == batch {
			g.pass()
		}
	}
}

func TestNoBatchLandsTwiceWhenTheResourceIsRenamed(t *testing.T) {
	w, old, successor := newWorldAt(t, "2026-07-01 00:30Z"), newGate(t), newGate(t)
	w.start(only(jobs.Job{Cron: "@hourly", Work: w.batches(parkAt(1, old))}))
	w.setClock("2026-07-01 01:00Z")
	old.await()

	w.start(jobs.Config{Jobs: []jobs.Job{{Name: "job", Resource: "books", Cron: "@hourly", Work: w.batches(parkAt(3, successor))}}})
	w.expireLeases()
	w.setClock("2026-07-01 01:01Z")
	successor.await()
	old.open()
	w.await(executions, "REJECTED STALE_FENCE,RUNNING")
	successor.open()
	w.await(outcomes, "07-01 01:00 COMMITTED")
	w.want(w.commits(), "0,1,2,3")
}

func TestReleasesThatDisagreeOnAResourceExcludeEachOther(t *testing.T) {
	type jobList = []jobs.Job
	for name, c := range map[string]struct{ old, next jobList }{
		"whole, then by tenant":         {jobList{{Name: "a", Resource: "ledger"}}, jobList{{Name: "b", Resource: "ledger", PerTenant: true}}},
		"by tenant, then whole":         {jobList{{Name: "a", Resource: "ledger", PerTenant: true}}, jobList{{Name: "b", Resource: "ledger"}}},
		"a job changes sides":           {jobList{{Name: "a", Resource: "ledger"}}, jobList{{Name: "a", Resource: "ledger", PerTenant: true}}},
		"renamed for two jobs":          {jobList{{Name: "a", Resource: "ledger"}}, jobList{{Name: "b", Resource: "books"}, {Name: "a", Resource: "books"}}},
		"renamed, and a job is retired": {jobList{{Name: "b", Resource: "ledger"}, {Name: "a", Resource: "ledger"}}, jobList{{Name: "a", Resource: "books"}}},
	} {
		t.Run(name, func(t *testing.T) {
			w, stall, through := newWorld(t), newGate(t), newGate(t)
			through.open()
			trigger := func(list jobList, do work) (jobs.Result, error) {
				for i := range list {
					list[i].Work = do
				}
				tenant := map[bool]string{true: et.Tenant}[list[0].PerTenant]
				return w.client(jobs.Config{Jobs: list}).TriggerTenant(t.Context(), list[0].Name, tenant, "k")
			}
			first := async(func() (jobs.Result, error) { return trigger(c.old, w.add(10, stall)) })
			stall.await()
			_, err := trigger(c.next, w.add(20, through))
			et.Must(t, err)
			stall.open()
			_, err = first()
			et.WantError(t, err, jobs.StaleFence)
			_, err = trigger(c.old, w.add(10, through))
			et.Must(t, err)
			et.Want(t, "total", w.Total(), 30)
		})
	}
}

func TestAnOldReleaseShutsOutAJobThatWasAddedToARenamedResource(t *testing.T) {
	w, stall, through := newWorld(t), newGate(t), newGate(t)
	through.open()
	old := w.client(jobs.Config{Jobs: []jobs.Job{{Name: "a", Resource: "ledger", Work: w.add(10, through)}}})
	next := w.client(jobs.Config{Jobs: []jobs.Job{{Name: "a", Resource: "books", Work: failing}, {Name: "b", Resource: "books", Work: w.add(20, stall)}}})
	added := async(func() (jobs.Result, error) { return next.Trigger(t.Context(), "b", "k") })
	stall.await()
	_, err := old.Trigger(t.Context(), "a", "k")
	et.Must(t, err)
	stall.open()
	_, err = added()
	et.WantError(t, err, jobs.StaleFence)
}

func TestAResourceCannotBeBothWholeAndSplitByTenant(t *testing.T) {
	w := newWorld(t)
	whole, split := jobs.Job{Name: "a", Resource: "ledger", Work: failing}, jobs.Job{Name: "b", Resource: "ledger", PerTenant: true, Work: failing}
	_, err := jobs.New(w.pool, w.rdb, jobs.Config{Jobs: []jobs.Job{whole, split}})
	et.WantText(t, err, `job "a" and job "b" both write "ledger"`)

	stop := w.start(jobs.Config{Jobs: []jobs.Job{whole}})
	w.Exec(`UPDATE jobsafety.replicas SET beat_interval = '1 hour' WHERE namespace = $1`) // however slow this machine is
	et.WantText(t, w.client(jobs.Config{Jobs: []jobs.Job{split}}).Run(t.Context()), "must all be PerTenant, or none")
	stop()
	w.start(jobs.Config{Jobs: []jobs.Job{split}})
}

func TestARenamedJobCommitsATickOnce(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	named := func(name, former string) jobs.Config {
		return jobs.Config{Jobs: []jobs.Job{{Name: name, FormerName: former, Resource: "ledger", Cron: "@hourly", Work: w.noteTick}}}
	}
	_, err := w.client(named("old", "")).Trigger(t.Context(), "old", "k")
	et.Must(t, err)
	w.start(named("old", ""))
	w.start(named("new", "old"))
	w.start(named("new", ""))
	w.start(named("newer", "new"))
	w.setClock("2026-07-01 01:00Z")
	w.await(nextTick, "07-01 02:00:00")
	_, err = w.client(named("newer", "")).Trigger(t.Context(), "newer", "k")
	et.Must(t, err)
	w.want(w.commits(), "07-01 00:30:00,07-01 01:00:00")

	reused := named("new", "")
	reused.Jobs = append(reused.Jobs, named("old", "").Jobs...)
	et.WantText(t, w.client(reused).Run(t.Context()), "names of one job")
}

func TestAFormerNameThatComesTooLateIsRefused(t *testing.T) {
	w := newWorld(t)
	named := func(name, former string) *jobs.Client {
		return w.client(jobs.Config{Jobs: []jobs.Job{{Name: name, FormerName: former, Resource: "ledger", Work: w.noteTick}}})
	}
	trigger := func(name, former, key string) (jobs.Result, error) {
		return named(name, former).Trigger(t.Context(), name, key)
	}
	for _, name := range []string{"old", "new"} {
		_, err := trigger(name, "", name)
		et.Must(t, err)
	}
	const refusal = `"new" and its FormerName "old" have been deployed as two jobs`
	_, err := trigger("new", "old", "old")
	et.WantText(t, err, refusal)
	et.WantText(t, named("new", "old").Run(t.Context()), refusal)

	// Each way out that the error names works, and so does renaming a job back.
	for _, way := range [][3]string{{"new", "", "new"}, {"third", "old", "old"}, {"old", "third", "old"}} {
		result, err := trigger(way[0], way[1], way[2])
		et.Must(t, err)
		et.Want(t, way[0], result.Reason, jobs.AlreadyDone)
	}
}

func TestAFormerNameIsRefusedOnceAnyClientHasTheNewNameAlone(t *testing.T) {
	named := func(w world, name, former string) jobs.Config {
		return jobs.Config{Jobs: []jobs.Job{{Name: name, FormerName: former, Resource: "ledger", Cron: "@yearly", Work: w.noteTick}}}
	}
	for name, use := range map[string]func(world){
		"a replica, before its first tick": func(w world) { w.start(named(w, "new", "")) },
		"a request that has not run": func(w world) {
			et.Must(w.t, w.client(named(w, "new", "")).Queue(w.pool).Request(w.t.Context(), "new", "", "k"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start(named(w, "old", ""))
			use(w)
			et.WantText(t, w.client(named(w, "new", "old")).Run(t.Context()), "deployed as two jobs")
		})
	}
}

func TestAReleaseThatIsRefusedTakesNoName(t *testing.T) {
	w := newWorld(t)
	trigger := func(names ...[2]string) error {
		var config jobs.Config
		for _, name := range names {
			config.Jobs = append(config.Jobs, jobs.Job{Name: name[0], FormerName: name[1], Resource: "ledger", Work: w.noteTick})
		}
		_, err := w.client(config).Trigger(t.Context(), "b", "k")
		return err
	}
	et.Must(t, trigger([2]string{"a"}, [2]string{"b"}, [2]string{"x"}))
	et.WantText(t, trigger([2]string{"b", "a"}, [2]string{"y"}), "deployed as two jobs")
	et.Must(t, trigger([2]string{"b"}, [2]string{"y", "x"}))
}

func TestACheckpointOfANewerVersionSaysWhyItWaitsAndCanBeGivenUp(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	et.Must(t, w.Operator.RaiseCheckpointSchema(t.Context(), 2))
	config := only(jobs.Job{Cron: "@hourly", Work: func(ctx context.Context, run *jobs.Run) error {
		et.WantError(t, run.CommitBatch(ctx, []byte("v2"), w.note(ctx, "half")), nil)
		return errBroken
	}})
	config.Version = 2
	stop := w.start(config)
	w.setClock("2026-07-01 01:00Z")
	w.await(retry, "1 01:00")
	stop()

	config = only(jobs.Job{Cron: "@hourly", Work: w.noteTick})
	config.Version = 1
	w.start(config)
	w.setClock("2026-07-01 02:00Z")
	w.await(`SELECT waits_because FROM jobsafety.tick_queue WHERE namespace = $1`, "version 2 wrote its checkpoint, and version 1 cannot resume that")
	et.Must(t, w.Store.Operator(w.pool).GiveUpTick(t.Context(), "job", "", "tick:2026-07-01T01:00:00Z", "rolled back"))
	w.await(outcomes, "07-01 01:00 GAVE_UP,07-01 02:00 COMMITTED")
}

func TestATenantsTicksCountFromItsActivation(t *testing.T) {
	w := newWorldAt(t, "2026-06-15 00:00Z")
	config := only(jobs.Job{Cron: "@monthly", CatchUp: 12, PerTenant: true, Work: func(ctx context.Context, run *jobs.Run) error {
		return run.Commit(ctx, w.note(ctx, run.Tenant+run.Tick.Format(" Jan")))
	}})
	et.Must(t, w.Operator.SetTenant(t.Context(), et.Tenant, false))
	w.start(config)()
	set := func(at, tenant string, active bool) {
		w.setClock(at)
		et.Must(t, w.client(config).Authority(w.pool).SetTenant(t.Context(), tenant, active))
	}
	set("2026-06-30 23:59:57Z", "early", true)
	set("2026-06-30 23:59:57Z", "paused", true)
	set("2026-07-01 00:00:03Z", "late", true)
	set("2026-07-15 00:00Z", "paused", false)
	set("2026-08-15 00:00Z", "paused", true)
	w.setClock("2026-09-02 00:00Z")
	w.start(config)
	w.await(`SELECT entry FROM `+w.schema()+`.commits ORDER BY 1`, "early Aug,early Jul,early Sep,late Aug,late Sep,paused Sep")
	w.want(`SELECT tenant || to_char(tick AT TIME ZONE 'UTC', ' Mon') FROM jobsafety.ticks WHERE namespace = $1 AND outcome = 'MISSED'`, "paused Jul")
}

func TestAHalfDoneTickOfATenantThatIsSwitchedOff(t *testing.T) {
	for outcome, backOn := range map[string]bool{"COMMITTED": true, "GAVE_UP": false} {
		t.Run(outcome, func(t *testing.T) {
			w, stall := newWorldAt(t, "2026-07-01 00:30Z"), newGate(t)
			config := only(jobs.Job{Cron: "@hourly", PerTenant: true, Work: w.batches(parkAt(2, stall))})
			w.start(config)
			w.setClock("2026-07-01 01:00Z")
			stall.await()
			authority := w.client(config).Authority(w.pool)
			et.Must(t, authority.SetTenant(t.Context(), et.Tenant, false))
			w.await(`SELECT count(*) FROM jobsafety.tenant_changes WHERE namespace = $1`, "0")
			et.Must(t, authority.SetTenant(t.Context(), et.Tenant, backOn))
			stall.open()
			w.await(`SELECT waits_because LIKE 'STALE_MEMBERSHIP%' FROM jobsafety.tick_queue WHERE namespace = $1`, "true")
			w.setClock("2026-07-01 01:10Z")
			w.await(outcomes, "07-01 01:00 "+outcome)
			w.want(w.commits(), map[bool]string{true: "0,1,2,3", false: "0,1"}[backOn])
			w.await(nextTick, map[bool]string{true: "07-01 02:00:00"}[backOn])
		})
	}
}

func TestTicksResumeWhenAClockThatJumpedAheadIsCorrected(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	w.start(only(jobs.Job{Cron: "@daily", Work: func(ctx context.Context, run *jobs.Run) error {
		return run.Commit(ctx, w.note(ctx, run.Tick.Format(time.DateOnly)))
	}}))
	w.setClock("2027-07-01 00:30Z")
	w.await(w.commits(), "2027-07-01")
	w.setClock("2026-07-03 00:30Z")
	w.await(nextTick, "07-04 00:00:00")
	w.want(outcomes, "07-02 00:00 MISSED x2,07-01 00:00 COMMITTED")
	w.setClock("2026-07-04 00:00Z")
	w.await(w.commits(), "2027-07-01,2026-07-04")

	w.setClock("2027-07-01 00:30Z")
	w.await(nextTick, "07-02 00:00:00")
	w.want(w.commits(), "2027-07-01,2026-07-04")
}

func TestAReplicaStandsByUnderANewerSchemaAndSpendsNoAttempt(t *testing.T) {
	w, busy := newWorldOfItsOwn(t), newGate(t)
	w.start(only(jobs.Job{Cron: "@yearly", Retry: jobs.Retry{MaxAttempts: 1}, Work: func(ctx context.Context, run *jobs.Run) error {
		busy.pass()
		return run.Commit(ctx, func(jobs.Tx) error { return nil })
	}}))
	w.makeDue()
	busy.await()
	w.exec(`ALTER TABLE jobsafety.known_jobs RENAME TO elsewhere; UPDATE jobsafety.engine_migrations SET version = version + 1`)
	busy.open()
	w.await(`SELECT gone LIKE 'it stands by%' FROM jobsafety.replicas WHERE namespace = $1`, "true")
	w.await(executions, "FAILED FENCE_BACKEND_FAILURE")

	w.exec(`ALTER TABLE jobsafety.elsewhere RENAME TO known_jobs; UPDATE jobsafety.engine_migrations SET version = version - 1`)
	w.await(`SELECT count(*) FROM jobsafety.tick_queue WHERE namespace = $1 AND owner IS NULL`, "1")
	w.Exec(`UPDATE jobsafety.tick_queue SET due_at = now() WHERE namespace = $1`)
	w.await(lastOutcome, "COMMITTED")
}
