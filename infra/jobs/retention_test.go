package jobs_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

const records = `SELECT key FROM jobsafety.ticks WHERE namespace = $1 ORDER BY 1`

// expireRecords prunes as if every record's KeepKeys had passed.
func (w world) expireRecords() {
	w.Exec(`UPDATE jobsafety.ticks SET keep_until = '2000-01-01Z' WHERE namespace = $1 AND keep_until IS NOT NULL`)
	et.Must(w.t, w.Store.Prune(w.t.Context(), 0))
}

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

func (w world) withParkedRedis(at *gate) world {
	w.rdb = w.NewRedis(func(*redis.Options) {})
	w.rdb.AddHook(parkRedis{at})
	return w
}

// awaitReleaseOf waits until the execution that drew the token has ended.
func (w world) awaitReleaseOf(token int) {
	servertest.Eventually(w.t, "the leases to be taken and freed", func() bool {
		issued, _ := w.Redis.Get(w.t.Context(), w.leases().CounterKey("ledger")).Int()
		return issued >= token && w.heldLeases() == 0
	})
	w.idle()
}

func TestPrunedTickNeverRunsAgain(t *testing.T) {
	w, frozen := newWorldAt(t, "2026-07-01 00:30Z"), newGate(t)
	config := only(jobs.Job{Cron: "@hourly", Work: w.noteTick})
	config.MaxJobs = 1
	w.withParkedRedis(frozen).start(config)
	w.setClock("2026-07-01 01:00Z")
	frozen.await()

	w.start(config)
	w.setClock("2026-07-01 01:30Z")
	w.await(nextTick, "07-01 02:00:00")
	w.expireRecords()
	w.want(records, "")
	w.awaitReleaseOf(1)

	frozen.open()
	w.awaitReleaseOf(2)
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
	w.Exec(`UPDATE jobsafety.tick_queue SET key = last_key, tick = '2026-07-01 01:00Z', due_at = '2026-07-01 01:00Z', owner = 'dead' WHERE namespace = $1`)
	w.expireRecords()
	w.want(records, "tick:2026-07-01T01:00:00Z")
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
		w.Exec(`WITH a AS (UPDATE jobsafety.ticks SET started_at = now() - $2::interval, keep_until = now() + interval '400 days' - $2::interval WHERE namespace = $1)
UPDATE jobsafety.effect_records SET keep_until = finished_at + keep_for - $2::interval WHERE namespace = $1`, by)
	}

	age("399 days")
	w.Exec(`INSERT INTO jobsafety.other_executions (namespace, owner, job, tenant, trigger_key, conflict_key, state, started_at)
SELECT $1, n, 'job', '', n, 'ledger', 'FAILED', now() - interval '31 days' FROM generate_series(1, 2500) n`)
	et.Must(t, w.Store.Prune(t.Context(), 30*24*time.Hour))
	w.want(`SELECT trigger_key FROM jobsafety.executions WHERE namespace = $1`, "trigger:second")
	w.want(effects, "done CONFIRMED,open PENDING")
	w.want(records, "trigger:first,trigger:second")

	age("401 days")
	w.start(config)
	w.await(records, "")
	w.await(effects, "open PENDING")
	w.want(`SELECT fence FROM jobsafety.resources WHERE namespace = $1`, "2")
}

func TestAKeyLastsAsLongAsItsWriterWasTold(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	_, err := w.trigger("bonus", w.noteTick)
	et.Must(t, err)
	forgetful := only(jobs.Job{Work: w.noteTick})
	forgetful.KeepHistory, forgetful.KeepKeys = time.Hour, time.Hour
	_, err = w.client(forgetful).Trigger(t.Context(), "job", "its own")
	et.Must(t, err)

	w.setClock("2026-07-02 00:30Z")
	w.start(forgetful)
	w.await(records, "trigger:bonus")
	result, err := w.trigger("bonus", w.noteTick)
	et.Must(t, err)
	et.Want(t, "reason", result.Reason, jobs.AlreadyDone)
}

func TestAClockThatJumpsAheadPrunesNoKey(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	config := w.billed(newReceiver(t).hook(), "bonus")
	stop := w.start(config)
	w.await(effects, "bonus CONFIRMED")
	stop()
	store := *w.Store
	store.Pool = w.pool
	pruneAt := func(at, wantRecords, wantEffects string) {
		t.Helper()
		w.setClock(at)
		et.Must(t, store.PruneEffects(t.Context()))
		et.Must(t, store.Prune(t.Context(), time.Hour))
		w.want(records, wantRecords)
		w.want(effects, wantEffects)
	}

	pruneAt("2026-07-01 01:30Z", "trigger:first", "bonus CONFIRMED")
	pruneAt("2036-07-01 02:30Z", "trigger:first", "bonus CONFIRMED")
	pruneAt("2036-07-07 02:30Z", "trigger:first", "bonus CONFIRMED")
	pruneAt("2036-08-01 02:30Z", "trigger:first", "bonus CONFIRMED") // a second leap
	pruneAt("2026-07-07 03:30Z", "trigger:first", "bonus CONFIRMED") // corrected

	// A service that really was stopped for years prunes a week after it is back.
	pruneAt("2029-07-01 00:30Z", "trigger:first", "bonus CONFIRMED")
	pruneAt("2029-07-05 00:30Z", "trigger:first", "bonus CONFIRMED")
	pruneAt("2029-07-09 00:30Z", "", "")
}
