package jobs_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

const checkpoints = `SELECT trigger_key FROM jobsafety.checkpoints WHERE namespace = $1 ORDER BY 1`

// century keeps a job that was last seen by a clock that stands in the past.
const century = 100 * 365 * 24 * time.Hour

// parkRedis freezes a replica at its first script, when it has taken a tick and holds nothing yet.
type parkRedis struct{ *gate }

func (parkRedis) DialHook(next redis.DialHook) redis.DialHook { return next }
func (parkRedis) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (p parkRedis) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() == "evalsha" {
			p.pass()
		}
		return next(ctx, cmd)
	}
}

func TestPrunedTickNeverRunsAgain(t *testing.T) {
	w, frozen := newWorldAt(t, "2026-07-01 00:30Z"), newGate(t)
	config := only(jobs.Job{Cron: "@hourly", Work: w.noteTick})
	config.MaxJobs = 1
	sleeper := w
	sleeper.rdb = w.NewRedis(func(*redis.Options) {})
	sleeper.rdb.AddHook(parkRedis{frozen})
	sleeper.start(config)
	w.setClock("2026-07-01 01:00Z")
	frozen.await()

	w.start(config)
	w.setClock("2026-07-01 01:30Z")
	w.await(nextTick, "07-01 02:00:00")
	et.Must(t, w.Store.Prune(t.Context(), 0, century))
	w.want(checkpoints, "")

	frozen.open()
	w.await(executions, "SKIPPED ALREADY_DONE")
	w.want(w.commits(), "07-01 01:00:00")
	w.want(nextTick, "07-01 02:00:00")
}

func TestTickThatCommittedIsKeptUntilTheScheduleIsPastIt(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	config := only(jobs.Job{Cron: "@hourly", Work: w.noteTick})
	stop := w.start(config)
	w.setClock("2026-07-01 01:00Z")
	w.await(nextTick, "07-01 02:00:00")
	stop()

	// As a replica leaves it that dies just after its commit.
	w.Exec(`UPDATE jobsafety.schedules SET next_tick = last_tick, due_at = last_tick, started = true WHERE namespace = $1`)
	et.Must(t, w.Store.Prune(t.Context(), 0, century))
	w.want(checkpoints, "tick:2026-07-01T01:00:00Z")
	w.start(config)
	w.await(nextTick, "07-01 02:00:00")
	w.want(w.commits(), "07-01 01:00:00")
}

func TestRetentionKeepsOpenEffectsAndRecentKeys(t *testing.T) {
	w, billing := newWorld(t), newReceiver(t)
	billing.answer = func(n int, _ *http.Request) int { return []int{http.StatusOK, http.StatusTooManyRequests}[min(n-1, 1)] }
	config := w.billed(billing.hook(), "done")
	stop := w.start(config)
	w.await(effects, "done CONFIRMED")
	et.Must(t, w.enqueue(config, "second", jobs.Effect{Provider: et.Provider, Key: "open", Body: 1}))
	w.await(attempts+`, outcome`, "send CONFIRMED,send PENDING")
	stop()
	age := func(by string) {
		w.Exec(`WITH a AS (UPDATE jobsafety.committed_executions SET started_at = now() - $2::interval WHERE namespace = $1),
  b AS (UPDATE jobsafety.checkpoints SET created_at = now() - $2::interval WHERE namespace = $1)
UPDATE jobsafety.effects SET created_at = now() - $2::interval, due_at = now() - $2::interval WHERE namespace = $1`, by)
	}

	age("399 days")
	w.Exec(`INSERT INTO jobsafety.uncommitted_executions (namespace, owner, job, tenant, trigger_key, conflict_key, state, started_at)
SELECT $1, n, 'job', '', n, 'ledger', 'FAILED', now() - interval '31 days' FROM generate_series(1, 2500) n`)
	et.Must(t, w.Store.Prune(t.Context(), 30*24*time.Hour, 400*24*time.Hour))
	w.want(`SELECT trigger_key FROM jobsafety.executions WHERE namespace = $1`, "trigger:second")
	w.want(effects, "done CONFIRMED,open PENDING")
	w.want(checkpoints, "trigger:first,trigger:second")

	age("401 days")
	w.start(config)
	w.await(checkpoints, "")
	w.await(effects, "open PENDING")
	w.want(`SELECT fence FROM jobsafety.resources WHERE namespace = $1`, "2")
}
