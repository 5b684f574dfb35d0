package jobs_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestTheJobThatHasWaitedLongestGetsTheResourceNext(t *testing.T) {
	w, long := newWorldAt(t, "2026-07-01 00:30Z"), newGate(t)
	note := func(ctx context.Context, run *jobs.Run) error {
		long.pass()
		return run.Commit(ctx, w.note(ctx, run.Job))
	}
	config := jobs.Config{Jobs: []jobs.Job{
		{Name: "long", Resource: "ledger", Cron: "* * * * *", CatchUp: 3, Work: note},
		{Name: "first", Resource: "ledger", Cron: "32 * * * *", Work: note},
		{Name: "second", Resource: "ledger", Cron: "33 * * * *", Work: note},
	}}
	w.start(config)
	w.start(config)
	const waiting = `SELECT job FROM jobsafety.tick_queue WHERE namespace = $1 AND waiting_for = 'ledger' AND due_at > (TABLE clock) ORDER BY waiting_since`
	w.setClock("2026-07-01 00:31Z")
	long.await()
	w.setClock("2026-07-01 00:32Z")
	w.await(strings.Replace(waiting, "clock", w.schema()+".clock", 1), "first")
	w.setClock("2026-07-01 00:33Z")
	w.await(strings.Replace(waiting, "clock", w.schema()+".clock", 1), "first,second")

	long.open()
	w.awaitAsTimePasses(w.commits(), "long,first,second,long,long")
}

func TestTriggersGiveWayToATickThatHasWaitedForTheirResource(t *testing.T) {
	w, busy := newWorldAt(t, "2026-07-01 00:30Z"), newGate(t)
	config := jobs.Config{Jobs: []jobs.Job{
		{Name: "hourly", Resource: "ledger", Cron: "@hourly", Work: w.noteTick},
		{Name: "post", Resource: "ledger", Work: func(context.Context, *jobs.Run) error {
			busy.pass()
			return nil
		}},
	}}
	stop, client := w.start(config), w.client(config)
	first := async(func() (jobs.Result, error) { return client.Trigger(t.Context(), "post", "1") })
	busy.await()
	w.setClock("2026-07-01 01:00Z")
	w.await(`SELECT job FROM jobsafety.tick_queue WHERE namespace = $1 AND waiting_for = 'ledger'`, "hourly")
	stop() // so that the tick cannot slip in between two triggers
	busy.open()
	_, err := first()
	et.Must(t, err)

	w.Exec(`UPDATE jobsafety.tick_queue SET waiting_since = waiting_since - interval '4 s' WHERE namespace = $1`)
	_, err = client.Trigger(t.Context(), "post", "2")
	et.WantError(t, err, jobs.FenceContended)
	servertest.Eventually(t, "a trigger that leaves the lease to the tick", func() bool {
		result, err := client.Trigger(t.Context(), "post", "2")
		et.WantError(t, err, jobs.FenceContended)
		return result.Token == 0
	})

	w.setClock("2026-07-01 01:01Z") // no replica has come for it
	servertest.Eventually(t, "a trigger to commit", func() bool {
		_, err := client.Trigger(t.Context(), "post", "2")
		return err == nil
	})
}

func TestAJobForManyTenantsLeavesASlotForAnother(t *testing.T) {
	w, slow := newWorldAt(t, "2026-07-01 00:30Z"), newGate(t)
	var began atomic.Int32
	w.Exec(`INSERT INTO jobsafety.tenants (namespace, tenant) SELECT $1, generate_series(1, 1000)`)
	w.start(jobs.Config{MaxJobs: 4, Jobs: []jobs.Job{
		{Name: "many", Resource: "a", Cron: "@hourly", PerTenant: true, Work: func(context.Context, *jobs.Run) error {
			began.Add(1)
			slow.pass()
			return nil
		}},
		{Name: "often", Resource: "b", Cron: "1,2 * * * *", Work: w.noteTick},
	}})
	w.await(`SELECT count(*) FROM jobsafety.tick_queue WHERE namespace = $1`, "1002")
	w.setClock("2026-07-01 01:00Z")
	eventually(t, "three tenants", func() bool { return began.Load() >= 3 })
	w.setClock("2026-07-01 01:01Z")
	w.await(w.commits(), "07-01 01:01:00")
	w.setClock("2026-07-01 01:02Z")
	w.await(w.commits(), "07-01 01:01:00,07-01 01:02:00")
	et.Want(t, "tenants that have begun", began.Load(), 3)
}

func TestALoserWritesNothing(t *testing.T) {
	const callers = 30
	w := newWorld(t)
	client := w.client(only(jobs.Job{Work: w.noteTick}))
	var (
		all  sync.WaitGroup
		lost atomic.Int32
	)
	for i := range callers {
		all.Go(func() {
			eventually(t, "the key to commit", func() bool {
				_, err := client.Trigger(t.Context(), "job", strconv.Itoa(i))
				if errors.Is(err, jobs.LeaderContended) || errors.Is(err, jobs.FenceContended) {
					lost.Add(1)
				}
				return err == nil
			})
		})
	}
	all.Wait()
	et.Want(t, "some were turned away", lost.Load() > 0, true)
	w.want(`SELECT count(*) FROM jobsafety.executions WHERE namespace = $1`, strconv.Itoa(callers))
}

func TestAFrozenTickIsTakenOverWhileARequestHasItsLease(t *testing.T) {
	w, frozen, busy := newWorldAt(t, "2026-07-01 00:30Z"), newGate(t), newGate(t)
	config := only(jobs.Job{Cron: "@hourly", Work: func(ctx context.Context, run *jobs.Run) error {
		if run.Token == 1 {
			frozen.pass()
		} else {
			busy.pass()
		}
		return w.noteTick(ctx, run)
	}})
	w.start(config)
	w.start(config)
	w.setClock("2026-07-01 01:00Z")
	frozen.await()
	w.expireLeases()
	triggered := async(func() (jobs.Result, error) { return w.client(config).Trigger(t.Context(), "job", "key") })
	busy.await()

	w.setClock("2026-07-01 01:01Z")
	w.await(`SELECT waiting_for FROM jobsafety.tick_queue WHERE namespace = $1`, "ledger")
	busy.open()
	_, err := triggered()
	et.Must(t, err)
	w.awaitAsTimePasses(w.commits(), "07-01 01:00:00,07-01 01:00:00")
}
