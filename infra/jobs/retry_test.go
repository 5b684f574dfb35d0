package jobs_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

func failing(context.Context, *jobs.Run) error { return errBroken }

func TestByDefaultATickIsRetriedUntilTheNextIsDue(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	w.start(only(jobs.Job{Cron: "0 2 * * *", Work: func(ctx context.Context, run *jobs.Run) error {
		if run.Tick.Day() == 2 || run.Attempt < 8 {
			return errBroken
		}
		return w.noteTick(ctx, run)
	}}))
	const failures = `SELECT failures FROM jobsafety.ticks WHERE namespace = $1 AND outcome IS NULL`
	failEachHour := func(day, times int) {
		for n := 1; n <= times; n++ {
			w.setClock(fmt.Sprintf("2026-07-%02d %02d:00Z", day, 1+n))
			w.await(failures, strconv.Itoa(n))
		}
	}
	failEachHour(1, 7)
	w.setClock("2026-07-01 23:00Z")
	w.await(outcomes, "07-01 02:00 COMMITTED")

	failEachHour(2, 5)
	w.setClock("2026-07-03 01:58Z")
	w.await(retry, "6 02:00") // its last try does not make the next tick late
	w.setClock("2026-07-03 02:00Z")
	w.await(outcomes, "07-01 02:00 COMMITTED,07-02 02:00 GAVE_UP")
}

func TestProgressResetsTheCountOfAttempts(t *testing.T) {
	for name, c := range map[string]struct {
		step    int
		outcome string
	}{"a new checkpoint": {1, "COMMITTED"}, "the same checkpoint again": {0, "GAVE_UP"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start(only(jobs.Job{Cron: "@yearly", Retry: jobs.Retry{MaxAttempts: 2, Backoff: time.Millisecond}, Work: func(ctx context.Context, run *jobs.Run) error {
				done, _ := strconv.Atoi(string(run.Checkpoint()))
				if done == 8 {
					return nil
				}
				et.WantError(t, run.CommitBatch(ctx, []byte(strconv.Itoa(done+c.step)), w.note(ctx, "batch")), nil)
				return errBroken
			}}))
			w.makeDue()
			w.await(lastOutcome, c.outcome)
		})
	}
}

// makeDue gives every schedule a tick that is due, by the real clock.
func (w world) makeDue() {
	w.Exec(`UPDATE jobsafety.tick_queue SET next_tick = date_trunc('year', now(), 'UTC'), due_at = now() WHERE namespace = $1`)
}

const lastOutcome = `SELECT outcome FROM jobsafety.ticks WHERE namespace = $1 AND outcome IS NOT NULL ORDER BY tick DESC LIMIT 1`

func TestAttemptsAndWaitsHoldAcrossReplicas(t *testing.T) {
	const tenants, backoff = 30, 200 * time.Millisecond
	w := newWorld(t)
	var mu sync.Mutex
	began := map[string][]time.Time{}
	config := only(jobs.Job{Cron: "@yearly", PerTenant: true, Retry: jobs.Retry{MaxAttempts: 3, Backoff: backoff}, Work: func(_ context.Context, run *jobs.Run) error {
		mu.Lock()
		defer mu.Unlock()
		began[run.Tenant] = append(began[run.Tenant], time.Now())
		return errBroken
	}})
	for i := 1; i < tenants; i++ {
		et.Must(t, w.Operator.SetTenant(t.Context(), strconv.Itoa(i), true))
	}
	for range 3 {
		w.start(config)
	}
	w.await(`SELECT count(*) FROM jobsafety.tick_queue WHERE namespace = $1`, strconv.Itoa(tenants))
	w.makeDue()
	w.await(`SELECT count(*) FROM jobsafety.ticks WHERE namespace = $1 AND outcome = 'GAVE_UP'`, strconv.Itoa(tenants))
	w.idle()

	mu.Lock()
	defer mu.Unlock()
	for tenant, times := range began {
		if len(times) != 3 || times[1].Sub(times[0]) < backoff || times[2].Sub(times[1]) < 2*backoff {
			t.Errorf("tenant %s was tried at %v", tenant, times)
		}
	}
}

func TestAReplicaWithAnOldViewOfATickDoesNotSkipItsBackoff(t *testing.T) {
	w, frozen := newWorldAt(t, "2026-07-01 00:30Z"), newGate(t)
	config := only(jobs.Job{Cron: "@hourly", Retry: jobs.Retry{Backoff: 10 * time.Minute}, Work: failing})
	w.withParkedRedis(frozen).start(config)
	w.setClock("2026-07-01 01:00Z")
	frozen.await()
	w.start(config)
	w.setClock("2026-07-01 01:01Z")
	w.await(retry, "1 01:11")
	w.awaitReleaseOf(1)

	frozen.open()
	w.awaitReleaseOf(2)
	w.want(retry, "1 01:11")
	w.want(executions, "FAILED DOMAIN_FAILURE")
}

func TestATickThatOutlastsItsLastAttemptHasOneOutcome(t *testing.T) {
	for attempts, want := range map[int]struct{ outcome, commits string }{1: {"GAVE_UP", ""}, 2: {"COMMITTED", "late"}} {
		t.Run(want.outcome, func(t *testing.T) {
			w, slow := newWorldAt(t, "2026-07-01 00:30Z"), newGate(t)
			w.start(only(jobs.Job{Cron: "@hourly", Timeout: 2 * time.Second, Retry: jobs.Retry{MaxAttempts: attempts}, Work: func(ctx context.Context, run *jobs.Run) error {
				slow.pass()
				ctx = context.WithoutCancel(ctx)
				return run.Commit(ctx, w.note(ctx, "late"))
			}}))
			w.setClock("2026-07-01 01:00Z")
			w.await(`SELECT failures FROM jobsafety.ticks WHERE namespace = $1`, "1")
			slow.open()
			w.await(`SELECT count(*) FROM jobsafety.executions WHERE namespace = $1 AND state = 'RUNNING'`, "0")
			w.await(nextTick, "07-01 02:00:00")
			w.want(outcomes, "07-01 01:00 "+want.outcome)
			w.want(w.commits(), want.commits)
		})
	}
}

func TestPermanentGivesATickUpAtOnce(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	w.start(only(jobs.Job{Cron: "@hourly", Work: func(context.Context, *jobs.Run) error {
		return fmt.Errorf("row 7: %w", jobs.Permanent(errBroken))
	}}))
	w.setClock("2026-07-01 01:00Z")
	w.await(outcomes, "07-01 01:00 GAVE_UP")
	w.want(executions, "FAILED DOMAIN_FAILURE")
	et.WantError(t, jobs.Permanent(errBroken), errBroken)
	et.WantError(t, jobs.Permanent(nil), nil)
}

func TestATickThatKillsItsReplicasIsBackedOffAndGivenUp(t *testing.T) {
	w, dead := newWorldAt(t, "2026-07-01 00:30Z"), newGate(t)
	var began atomic.Int32
	config := only(jobs.Job{Cron: "@daily", MaxTakeovers: 3, Retry: jobs.Retry{Backoff: 10 * time.Minute}, Work: func(context.Context, *jobs.Run) error {
		began.Add(1)
		dead.pass()
		return nil
	}})
	for range 4 {
		w.start(config)
	}
	const takeovers = `SELECT takeovers FROM jobsafety.ticks WHERE namespace = $1`
	kill := func(n int32, at string) {
		eventually(t, "an execution", func() bool { return began.Load() == n })
		w.expireLeases()
		w.setClock("2026-07-02 " + at + "Z")
		w.await(takeovers, fmt.Sprint(n))
	}
	w.setClock("2026-07-02 00:00Z")
	kill(1, "00:01")
	kill(2, "00:02") // the first successor began at once
	w.await(retry, "0 00:12")
	w.idle()
	et.Want(t, "executions during the wait", began.Load(), 2)
	w.setClock("2026-07-02 00:12Z")
	kill(3, "00:13")
	w.await(outcomes, "07-02 00:00 GAVE_UP")
}

func TestAKeyKeepsItsFirstTick(t *testing.T) {
	for name, first := range map[string]func(world) work{
		"after a batch": func(w world) work {
			return func(ctx context.Context, run *jobs.Run) error {
				et.WantError(t, run.CommitBatch(ctx, []byte("half"), w.note(ctx, "half")), nil)
				return errBroken
			}
		},
		"after a failure": func(world) work { return failing },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorldAt(t, "2026-06-30 23:59Z")
			_, err := w.trigger("k", first(w))
			et.WantError(t, err, errBroken)
			w.setClock("2026-07-01 00:01Z")
			_, err = w.trigger("k", func(_ context.Context, run *jobs.Run) error {
				et.Want(t, "job, tick and attempt", fmt.Sprint(run.Job, run.Tick.Format(" 01-02 15:04 "), run.Attempt), "job 06-30 23:59 2")
				return nil
			})
			et.Must(t, err)
		})
	}
}

// backingOff leaves the tick of July 1 five failures in, with its next try at 00:11:01.
func backingOff(t *testing.T) (w world, failing jobs.Job) {
	w = newWorldAt(t, "2026-06-30 12:00Z")
	failing = jobs.Job{Cron: "@daily", Retry: jobs.Retry{Backoff: 10 * time.Minute}, Work: func(ctx context.Context, run *jobs.Run) error {
		if run.Tick.Minute() == 0 {
			return errBroken
		}
		return w.noteTick(ctx, run)
	}}
	stop := w.start(only(failing))
	w.setClock("2026-07-01 00:01:01Z")
	w.await(`SELECT failures FROM jobsafety.ticks WHERE namespace = $1`, "1")
	stop()
	w.Exec(`UPDATE jobsafety.ticks SET failures = 5 WHERE namespace = $1`)
	return w, failing
}

func TestABackoffEndsWithTheNextTickOfANewSchedule(t *testing.T) {
	w, job := backingOff(t)
	job.Cron = "*/5 * * * *"
	w.start(only(job))
	w.setClock("2026-07-01 00:05Z")
	w.await(outcomes, "07-01 00:00 GAVE_UP,07-01 00:05 COMMITTED")
}

func TestRunningAFailingTickByHandEndsItsBackoff(t *testing.T) {
	w, job := backingOff(t)
	job.Work = w.noteTick
	_, err := w.client(only(job)).RunTick(t.Context(), "job", "", time.Date(2026, 7, 1, 0, 0, 0, 0, time.UTC))
	et.Must(t, err)
	w.want(nextTick, "07-02 00:00:00")
}
