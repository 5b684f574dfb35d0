package jobs_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestReplicasCommitEachTickOnceByTheRealClock(t *testing.T) {
	w := newWorld(t)
	for range 3 {
		w.start(only(jobs.Job{Cron: "@every 1s", CatchUp: 1000, Work: w.noteTick}))
	}
	w.await(`SELECT count(*) >= 3 FROM `+w.schema()+`.commits`, "true")
	w.want(`SELECT count(*) = count(DISTINCT entry) FROM `+w.schema()+`.commits`, "true")
	w.want(`SELECT bool_and(started_at >= substr(trigger_key, 6)::timestamptz) FROM jobsafety.executions WHERE namespace = $1`, "true")
}

func TestMissedTicks(t *testing.T) {
	for name, c := range map[string]struct {
		job              jobs.Job
		commits, outcome string
	}{
		"the latest by default": {jobs.Job{}, "07-01 05:00:00", "07-01 01:00 MISSED x4,07-01 05:00 COMMITTED"},
		"bounded catch-up":      {jobs.Job{CatchUp: 2}, "07-01 04:00:00,07-01 05:00:00", "07-01 01:00 MISSED x3,07-01 04:00 COMMITTED,07-01 05:00 COMMITTED"},
		"skipped":               {jobs.Job{SkipMissed: true}, "", "07-01 01:00 MISSED x5"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorldAt(t, "2026-07-01 00:30Z")
			c.job.Cron, c.job.Work = "@hourly", w.noteTick
			w.start(only(c.job))()
			w.setClock("2026-07-01 05:30Z")
			w.start(only(c.job))
			w.await(nextTick, "07-01 06:00:00")
			w.want(w.commits(), c.commits)
			w.want(outcomes, c.outcome)

			w.setClock("2026-07-01 06:00:30Z")
			w.await(nextTick, "07-01 07:00:00")
			w.want(outcomes, c.outcome+",07-01 06:00 COMMITTED")
		})
	}
}

// retry is the started tick's failures, and when it is tried next.
const retry = `SELECT failures || to_char(due_at AT TIME ZONE 'UTC', ' HH24:MI')
  FROM jobsafety.tick_queue JOIN jobsafety.ticks USING (namespace, job, tenant, key) WHERE namespace = $1`

func TestFailuresAreRetriedWithBackoffAndThenGivenUp(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	w.start(only(jobs.Job{Cron: "@hourly", Retry: jobs.Retry{MaxAttempts: 3, Backoff: time.Minute}, Work: func(ctx context.Context, run *jobs.Run) error {
		if run.Tick.Hour() == 1 {
			panic("no invoices")
		}
		return w.noteTick(ctx, run)
	}}))
	w.setClock("2026-07-01 01:00Z")
	w.await(retry, "1 01:01")
	w.setClock("2026-07-01 01:01Z")
	w.await(retry, "2 01:03")
	w.setClock("2026-07-01 01:03Z")
	w.await(outcomes, "07-01 01:00 GAVE_UP")
	w.want(`SELECT error LIKE '%no invoices%' FROM jobsafety.ticks WHERE namespace = $1`, "true")

	w.setClock("2026-07-01 02:00Z")
	w.await(executions, "FAILED DOMAIN_FAILURE,FAILED DOMAIN_FAILURE,FAILED DOMAIN_FAILURE,COMMITTED")
}

func TestFrozenTickIsTakenOverFromItsCheckpointThoughLaterTicksAreDue(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	frozen := newGate(t)
	config := only(jobs.Job{Cron: "@hourly", Retry: jobs.Retry{MaxAttempts: 1}, Work: func(ctx context.Context, run *jobs.Run) error {
		if run.Token == 1 {
			et.WantError(t, run.CommitBatch(ctx, []byte("half"), w.note(ctx, "first half")), nil)
			frozen.pass()
		}
		return run.Commit(ctx, w.note(ctx, fmt.Sprintf("%d from %q", run.Tick.Hour(), run.Checkpoint())))
	}})
	w.start(config)
	w.start(config)
	w.setClock("2026-07-01 01:00Z")
	frozen.await()

	// Each move of the clock makes a replica check on the tick, and find it led.
	for _, at := range []string{"01:10", "01:20", "01:30"} {
		w.setClock("2026-07-01 " + at + "Z")
		w.await(`SELECT due_at > '2026-07-01 `+at+`Z' FROM jobsafety.tick_queue WHERE namespace = $1`, "true")
	}
	w.idle()
	w.want(executions, "RUNNING")

	w.expireLeases()
	w.setClock("2026-07-01 03:30Z")
	w.await(nextTick, "07-01 04:00:00")
	frozen.open()
	w.await(executions, "REJECTED STALE_FENCE,COMMITTED,COMMITTED")
	w.want(w.commits(), `first half,1 from "half",3 from ""`)
}

func TestJobsOfOneResourceTakeTurns(t *testing.T) {
	w := newWorld(t)
	add := func(ctx context.Context, run *jobs.Run) error {
		return run.Commit(ctx, w.setTotal(ctx, w.Total()+10))
	}
	var config jobs.Config
	for _, name := range []string{"a", "b", "c"} {
		config.Jobs = append(config.Jobs, jobs.Job{Name: name, Resource: "ledger", Cron: "@yearly", Work: add})
	}
	w.start(config)
	w.Exec(`UPDATE jobsafety.tick_queue SET next_tick = '2020-01-01Z', due_at = now() WHERE namespace = $1`)
	w.await(executions, "COMMITTED,COMMITTED,COMMITTED")
	et.Want(t, "total", w.Total(), 30)
}

func TestOutageCostsNoAttempt(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	config := only(jobs.Job{Cron: "@hourly", Retry: jobs.Retry{MaxAttempts: 1}, Work: w.noteTick})
	cutOff := w
	cutOff.rdb = w.NewRedis(func(o *redis.Options) { o.Network, o.Addr, o.MaxRetries = "unix", t.TempDir()+"/gone", -1 })
	stop := cutOff.start(config)
	w.setClock("2026-07-01 01:00Z")
	w.await(executions, "FAILED FENCE_BACKEND_FAILURE")
	stop()

	w.start(config)
	w.setClock("2026-07-01 01:05Z")
	w.await(w.commits(), "07-01 01:00:00")
}

func TestPausedJobRunsOnlyOnRequest(t *testing.T) {
	w := newWorldAt(t, "2100-07-01 00:30Z") // after the real time at which the request is made
	w.start(only(jobs.Job{Cron: "@hourly", Work: func(ctx context.Context, run *jobs.Run) error {
		return run.Commit(ctx, w.note(ctx, run.Key[:4]))
	}}))
	operator := w.Store.Operator(w.Pool)
	et.Must(t, operator.SetPaused(t.Context(), "job", true))
	et.WantError(t, operator.SetPaused(t.Context(), "job", true), postgres.ErrStale)
	w.setClock("2100-07-01 01:00Z")
	et.Must(t, operator.RequestRun(t.Context(), "job", ""))
	w.await(requests, "0")
	w.idle()
	w.want(w.commits(), "requ")

	et.Must(t, operator.SetPaused(t.Context(), "job", false))
	w.await(w.commits(), "requ,tick")
}

func TestRunRequestsAreBoundedAndTriedOnce(t *testing.T) {
	w := newWorld(t)
	config := only(jobs.Job{PerTenant: true, Work: func(context.Context, *jobs.Run) error { return errBroken }})
	et.Must(t, w.Operator.SetTenant(t.Context(), "beta", true))
	w.start(config)()
	operator := w.Store.Operator(w.Pool)
	et.Must(t, operator.RequestRun(t.Context(), "job", "beta"))
	et.Must(t, operator.RequestRun(t.Context(), "job", ""))
	for _, refused := range [][2]string{{"job", ""}, {"job", "nobody"}, {"nothing", ""}} {
		et.WantError(t, operator.RequestRun(t.Context(), refused[0], refused[1]), postgres.ErrStale)
	}
	w.start(config)
	w.await(requests, "0")
	w.want(executions, "FAILED DOMAIN_FAILURE,FAILED DOMAIN_FAILURE")
}

func TestNewScheduleReplacesTheOldOneDuringARollout(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	w.start(only(jobs.Job{Cron: "@hourly", Work: w.noteTick}))
	stop := w.start(only(jobs.Job{Cron: "45 0 * * *", Work: w.noteTick}))
	w.want(nextTick, "07-01 00:45:00")
	w.setClock("2026-07-01 00:30:00.5Z")
	w.idle()
	w.want(nextTick, "07-01 00:45:00")

	stop() // rolled back
	w.await(nextTick, "07-01 01:00:00")
}

func TestTriggerKeyIsNeverTakenForATick(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	for _, key := range []string{"2026-07-01T01:00:00Z", "tick:2026-07-01T01:00:00Z"} {
		_, err := w.trigger(key, w.noteTick)
		et.Must(t, err)
	}
	w.start(only(jobs.Job{Cron: "@hourly", Work: w.noteTick}))
	w.setClock("2026-07-01 01:00Z")
	w.await(w.commits(), "07-01 00:30:00,07-01 00:30:00,07-01 01:00:00")
}

func TestIdleReplicaOnlyLooks(t *testing.T) {
	w := newWorld(t)
	w.rdb = w.NewRedis(func(*redis.Options) {})
	config := only(jobs.Job{Cron: "@yearly", Work: w.noteTick})
	config.Providers = map[string]jobs.Provider{"billing": newReceiver(t).hook()}
	stop := w.start(config)
	const versions = `SELECT xmin FROM jobsafety.tick_queue WHERE namespace = $1 UNION ALL SELECT xmin FROM jobsafety.jobs WHERE namespace = $1`
	before := w.read(versions)
	w.await(`SELECT beats > 2 FROM jobsafety.replicas WHERE namespace = $1`, "true")
	stop()
	w.want(versions, before)
	stats := w.rdb.PoolStats()
	if calls := stats.Hits + stats.Misses; calls > 1 {
		t.Errorf("%d calls to Redis, where only the one about eviction is due", calls)
	}
}

func TestNoMoreThanMaxJobsRunAtOnce(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	busy := newGate(t)
	var began atomic.Int32
	config := only(jobs.Job{Cron: "@hourly", PerTenant: true, Work: func(ctx context.Context, run *jobs.Run) error {
		began.Add(1)
		busy.pass()
		return w.noteTick(ctx, run)
	}})
	config.MaxJobs = 2
	for _, tenant := range []string{"b", "c", "d"} {
		et.Must(t, w.Operator.SetTenant(t.Context(), tenant, true))
	}
	w.start(config)
	w.setClock("2026-07-01 01:00Z")
	servertest.Eventually(t, "two executions", func() bool { return began.Load() >= 2 })
	w.idle()
	et.Want(t, "executions at once", began.Load(), 2)
	busy.open()
	w.await(executions, "COMMITTED,COMMITTED,COMMITTED,COMMITTED")
}
