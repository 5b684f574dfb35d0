package jobs_test

// Failures that users of other schedulers and locks have reported, each at its smallest.

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func (w world) setTotal(ctx context.Context, total int) func(jobs.Tx) error {
	return func(tx jobs.Tx) error {
		_, err := tx.Exec(ctx, `UPDATE totals SET total = $2 WHERE namespace = $1`, w.Store.Namespace, total)
		return err
	}
}

// add reads the total, and commits a higher one once it is through the gate.
func (w world) add(amount int, stall *gate) work {
	return func(ctx context.Context, run *jobs.Run) error {
		ctx, total := context.WithoutCancel(ctx), w.Total()
		stall.pass()
		return run.Commit(ctx, w.setTotal(ctx, total+amount))
	}
}

func TestFieldShortJobOnReplicasThatStartedApart(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:00:10Z")
	config := only(jobs.Job{Cron: "@every 1m", Work: w.noteTick})
	w.start(config)
	w.setClock("2026-07-01 00:00:15Z")
	w.start(config)
	for _, step := range [][2]string{{"01:00", "02:00"}, {"01:15", "02:00"}, {"02:00", "03:00"}, {"02:15", "03:00"}} {
		w.setClock("2026-07-01 00:" + step[0] + "Z")
		w.await(nextTick, "07-01 00:"+step[1])
		w.idle()
	}
	w.want(w.commits(), "07-01 00:01:00,07-01 00:02:00")
	w.want(executions, "COMMITTED,COMMITTED")
}

func TestFieldJobLongerThanItsLease(t *testing.T) {
	w := newWorld(t)
	config := only(jobs.Job{Work: func(ctx context.Context, run *jobs.Run) error {
		// A key that was set after the lease, with its TTL, shows when that would have lapsed.
		w.Redis.Set(ctx, w.Store.Namespace, 1, 4*time.Second)
		servertest.Eventually(t, "the first TTL to pass", func() bool { return w.Redis.Exists(ctx, w.Store.Namespace).Val() == 0 })
		_, err := w.trigger("k", w.noteTick)
		et.WantError(t, err, jobs.LeaderContended)
		return run.Commit(ctx, w.note(ctx, "long"))
	}})
	config.LeaseTTL = 4 * time.Second
	_, err := w.client(config).Trigger(t.Context(), "job", "k")
	et.Must(t, err)
	w.want(w.commits(), "long")
}

// The Redis client has go-redis's defaults, so it ignores deadlines.
func TestFieldRenewalFailsWhileCleanUpBlocks(t *testing.T) {
	w := newWorld(t)
	cutOff, network := w.withFaultyRedis()
	cleanUp := newGate(t)
	config := only(jobs.Job{Work: func(ctx context.Context, run *jobs.Run) error {
		network.BlackHole()
		// Redis now never lets go, so only the replica's own clock can end the job.
		for _, key := range w.leaseKeys() {
			w.Redis.Persist(ctx, key)
		}
		<-ctx.Done()
		cleanUp.pass()
		return w.noteTick(context.WithoutCancel(ctx), run)
	}})
	config.LeaseTTL = 3 * time.Second
	client := cutOff.client(config)
	first := async(func() (jobs.Result, error) { return client.Trigger(t.Context(), "job", "a") })
	cleanUp.await()
	et.Want(t, "leases still held at the cancellation", w.heldLeases(), 2)

	network.Heal()
	w.expireLeases()
	_, err := w.trigger("b", func(ctx context.Context, run *jobs.Run) error {
		cleanUp.open()
		_, err := first()
		et.WantError(t, err, jobs.StaleFence)
		return run.Commit(ctx, w.note(ctx, "successor"))
	})
	et.Must(t, err)
	w.want(w.commits(), "successor")
}

func TestFieldReplicaClockThreeMinutesAhead(t *testing.T) {
	server := time.Now().UTC().Add(-3 * time.Minute).Truncate(time.Minute)
	w := newWorldAt(t, server.Format(time.RFC3339))
	running := newGate(t)
	w.start(only(jobs.Job{Cron: "* * * * *", Work: w.add(1, running)}))
	w.idle()
	w.want(executions, "")

	w.setClock(server.Add(time.Minute).Format(time.RFC3339))
	running.await()
	_, err := w.trigger("k", w.noteTick) // by its clock the lease of 90 s ended 30 s ago
	et.WantError(t, err, jobs.LeaderContended)
	running.open()
	w.await(nextTick, server.Add(2*time.Minute).Format("01-02 15:04:05"))
	w.idle()
	et.Want(t, "commits", w.Total(), 1)
}

func TestFieldTwoReadersWriteInEitherOrder(t *testing.T) {
	for name, order := range map[string][2]int{"the stalled one first": {0, 1}, "the stalled one last": {1, 0}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			gates := [2]*gate{newGate(t), newGate(t)}
			var waits [2]func() (jobs.Result, error)
			for i, key := range []string{"a", "b"} {
				w.expireLeases()
				waits[i] = async(func() (jobs.Result, error) { return w.trigger(key, w.add(10+10*i, gates[i])) })
				gates[i].await()
			}
			for _, i := range order {
				gates[i].open()
				_, err := waits[i]()
				et.WantError(t, err, []error{jobs.StaleFence, nil}[i])
			}
			_, err := w.trigger("a", w.add(10, gates[0]))
			et.Must(t, err)
			et.Want(t, "total", w.Total(), 30)
		})
	}
}

func TestFieldRedisForgetsTokens(t *testing.T) {
	for name, forget := range map[string][]any{"a lagging replica is promoted": {"SET", 1}, "the counter is deleted": {"DEL"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			_, err := w.trigger("a", w.noteTick)
			et.Must(t, err)
			stall := newGate(t)
			stale := async(func() (jobs.Result, error) { return w.trigger("b", w.add(1, stall)) })
			stall.await()

			w.expireLeases()
			et.Must(t, w.Redis.Do(t.Context(), append([]any{forget[0], w.leases().CounterKey("ledger")}, forget[1:]...)...).Err())
			healed, err := w.trigger("c", w.noteTick)
			et.Must(t, err)
			et.Want(t, "result", healed, jobs.Result{State: jobs.Committed, Token: 3})
			stall.open()
			refused, _ := stale()
			et.Want(t, "result", refused, jobs.Result{State: jobs.Rejected, Reason: jobs.StaleFence, Token: 2})
		})
	}
}

func TestFieldReplyToAnAcquireIsLost(t *testing.T) {
	w, network := newWorld(t).withFaultyRedis()
	_, err := w.trigger("loads the scripts", w.noteTick)
	et.Must(t, err)
	network.LoseReply(w.leases().CounterKey("ledger"))
	result, err := w.trigger("k", w.noteTick)
	et.Must(t, err)
	et.Want(t, "result", result, jobs.Result{State: jobs.Committed, Token: 2})
}

// lateReply lets one request through, and has the wait for its reply end with a deadline error.
type lateReply struct {
	marker string
	fired  atomic.Bool
}

type lateConn struct {
	net.Conn
	fault         *lateReply
	late, expired atomic.Bool
}

func (l *lateReply) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	return &lateConn{Conn: conn, fault: l}, err
}

func (c *lateConn) Write(request []byte) (int, error) {
	if bytes.Contains(request, []byte(c.fault.marker)) && c.fault.fired.CompareAndSwap(false, true) {
		c.late.Store(true)
	}
	return c.Conn.Write(request)
}

func (c *lateConn) Read(reply []byte) (int, error) {
	if c.expired.Load() { // a deadline that has passed stays passed
		return 0, context.DeadlineExceeded
	}
	n, err := c.Conn.Read(reply)
	if c.late.Load() {
		c.expired.Store(true)
		return 0, context.DeadlineExceeded
	}
	return n, err
}

func TestFieldCommitReturnsADeadlineErrorYetLanded(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:30Z")
	late := &lateReply{marker: et.CommitMarker}
	w = w.withPool(func(c *pgxpool.Config) {
		c.ConnConfig.DialFunc, c.ConnConfig.DefaultQueryExecMode = late.dial, pgx.QueryExecModeExec
	})
	verdicts := make(chan error, 2)
	w.start(only(jobs.Job{Cron: "@hourly", Work: func(ctx context.Context, run *jobs.Run) error {
		err := w.noteTick(ctx, run)
		verdicts <- err
		return err
	}}))
	w.setClock("2026-07-01 01:00Z")
	w.await(nextTick, "07-01 02:00:00")
	et.Want(t, "the fault fired", late.fired.Load(), true)
	et.WantError(t, <-verdicts, nil)
	w.want(executions, "COMMITTED")
	w.want(w.commits(), "07-01 01:00:00")
}

func TestFieldDaylightSavingInNewYork(t *testing.T) {
	for cron, c := range map[string]struct{ start, end, next, commits string }{
		"30 2 * * *": {"2026-03-08 00:00Z", "2026-03-09 12:00Z", "03-10 06:30:00", "03-08 03:00:00,03-09 02:30:00"},
		"30 1 * * *": {"2026-11-01 00:00Z", "2026-11-02 12:00Z", "11-03 06:30:00", "11-01 01:30:00,11-02 01:30:00"},
	} {
		t.Run(cron, func(t *testing.T) {
			w := newWorldAt(t, c.start)
			w.start(only(jobs.Job{Cron: cron, TimeZone: "America/New_York", CatchUp: 10, Work: w.noteTick}))
			w.setClock(c.end)
			w.await(nextTick, c.next)
			w.want(w.commits(), c.commits)
		})
	}
}

func TestFieldWeeklyJobSurvivesDailyRestarts(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 12:00Z")
	config := only(jobs.Job{Cron: "@weekly", Work: w.noteTick})
	for _, day := range []string{"02", "03", "04", "05"} {
		w.start(config)()
		w.setClock("2026-07-" + day + " 12:00Z")
	}
	w.start(config)
	w.await(nextTick, "07-12 00:00:00")
	w.want(w.commits(), "07-05 00:00:00")
}

func TestFieldTwoWeeksOfDowntimeCauseNoFlood(t *testing.T) {
	w := newWorldAt(t, "2026-07-01 00:00Z")
	config := only(jobs.Job{Cron: "@every 5s", Work: w.noteTick})
	w.start(config)()
	w.setClock("2026-07-15 00:00:02Z")
	w.start(config)
	w.await(nextTick, "07-15 00:00:05")
	w.want(w.commits(), "07-15 00:00:00")
}

func TestFieldStalledRelayReportsAFailureLate(t *testing.T) {
	w := newWorld(t)
	stall, billing := newGate(t), newReceiver(t)
	billing.answer = func(n int, _ *http.Request) int {
		if n == 1 {
			stall.pass()
			return http.StatusBadRequest
		}
		return http.StatusOK
	}
	hook := billing.hook()
	hook.DeduplicatesFor = time.Hour
	config := w.billed(hook, "a")
	w.start(config)
	stall.await()
	w.start(config)
	w.MakeEffectsDue()
	w.await(effects, "a CONFIRMED")

	stall.open()
	w.await(attempts, "send DECLINED,send CONFIRMED")
	w.want(effects, "a CONFIRMED")
	et.Want(t, "receipts", w.Receipts(), "reply 2")
	w.want(w.commits(), "paid a: reply 2")
}

func TestFieldIdempotencyWindowPassesAfterALostReply(t *testing.T) {
	for name, c := range map[string]struct {
		lookup   int
		attempts string
	}{
		"no lookup":          {0, "send UNKNOWN,MANUAL_REVIEW"},
		"the lookup has it":  {http.StatusOK, "send UNKNOWN,lookup CONFIRMED"},
		"the lookup has not": {http.StatusNotFound, "send UNKNOWN,lookup MANUAL_REVIEW"},
	} {
		t.Run(name, func(t *testing.T) {
			w, billing := newWorld(t), newReceiver(t)
			billing.answer = loseSends(c.lookup)
			hook := billing.hook()
			hook.DeduplicatesFor = 30 * time.Minute
			if c.lookup != 0 {
				hook.LookupURL = hook.URL + "/{id}"
			}
			w.start(w.billed(hook, "a"))
			w.await(effects, "a UNKNOWN")
			w.Exec(`UPDATE jobsafety.effect_queue SET first_sent_at = now() - interval '31 minutes', due_at = now() WHERE namespace = $1`)
			w.await(attempts, c.attempts)
			et.Want(t, "sends", billing.sends.Load(), 1)
		})
	}
}
