package enginetest_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func executeWithTTL(t *testing.T, w *et.World, ttl time.Duration, work et.Work) (engine.Execution, error) {
	c := w.Coordinator()
	c.LeaseTTL = ttl
	return c.Execute(t.Context(), et.Request("monday"), work)
}

func TestJobLongerThanItsLeaseIsRenewed(t *testing.T) {
	t.Parallel()
	const ttl = time.Second
	w := et.New(t)
	_, err := executeWithTTL(t, w, ttl, func(ctx context.Context, run *et.Run) error {
		// Redis's own clock says when leases that were not renewed would be gone.
		timer := w.Leases.Prefix + ":timer"
		et.Must(t, w.Redis.Set(ctx, timer, "", ttl*3/2).Err())
		servertest.Eventually(t, "the TTL to pass", func() bool { return w.Redis.Exists(t.Context(), timer).Val() == 0 })
		et.Want(t, "leases held", w.Redis.Exists(t.Context(), w.LeaseKeys()...).Val(), 2)
		return w.Add(10)(ctx, run)
	})
	et.Must(t, err)
}

func TestCutOffJobIsCancelledBeforeItsLeaseLapses(t *testing.T) {
	t.Parallel()
	w := et.New(t)
	cutOff, network := w.FaultyRedis()
	e, err := executeWithTTL(t, cutOff, 3*time.Second, func(ctx context.Context, run *et.Run) error {
		network.BlackHole()
		defer network.Heal()
		servertest.Eventually(t, "the cancellation", func() bool { return ctx.Err() != nil })
		et.Want(t, "leases held at the cancellation", w.Redis.Exists(t.Context(), w.LeaseKeys()...).Val(), 2)
		et.WantError(t, context.Cause(ctx), engine.ErrLeaseLost)

		// The job ignores that. Its leases really expire, and a successor commits.
		servertest.Eventually(t, "the expiry", func() bool { return w.Redis.Exists(t.Context(), w.LeaseKeys()...).Val() == 0 })
		_, err := w.Execute("tuesday", w.Add(20))
		et.Must(t, err)
		return run.Commit(t.Context(), w.SetTotal(10))
	})
	et.WantError(t, err, engine.StaleFence)
	et.Want(t, "recorded", w.Recorded(e), "REJECTED STALE_FENCE")
	et.Want(t, "total", w.Total(), 20)
}

func TestJobIsCancelledWhenARenewalFindsNoLease(t *testing.T) {
	t.Parallel()
	w := et.New(t)
	e, err := executeWithTTL(t, w, 600*time.Millisecond, func(ctx context.Context, _ *et.Run) error {
		w.ExpireLeases()
		servertest.Eventually(t, "the cancellation", func() bool { return ctx.Err() != nil })
		return nil // as if it had finished; the key must stay open
	})
	et.WantError(t, err, engine.ErrLeaseLost)
	et.Want(t, "recorded", w.Recorded(e), "FAILED FENCE_BACKEND_FAILURE")
}

func TestExpiredWorkerCommitsIfNobodyHasClaimed(t *testing.T) {
	w := et.New(t)
	_, err := w.Execute("monday", func(ctx context.Context, run *et.Run) error {
		w.ExpireLeases()
		return w.Add(10)(ctx, run)
	})
	et.Must(t, err)
}

func TestLostCounterHealsAndTheStaleWorkerIsRefused(t *testing.T) {
	for name, counter := range map[string]int{"counter lost": 0, "token issued twice": 40} {
		t.Run(name, func(t *testing.T) {
			w := et.New(t)
			setCounter := func(n int) { et.Must(t, w.Redis.Set(t.Context(), w.Leases.CounterKey(et.Resource), n, 0).Err()) }
			setCounter(40)
			_, err := w.Execute("monday", func(ctx context.Context, run *et.Run) error {
				w.ExpireLeases()
				setCounter(counter)
				live, err := w.Execute("tuesday", w.Add(20))
				et.Must(t, err)
				et.Want(t, "healed token", live.Token, 42)
				return run.Commit(ctx, w.SetTotal(10))
			})
			et.WantError(t, err, engine.StaleFence)
			et.Want(t, "total", w.Total(), 20)
		})
	}
}

// lateClaim lets the test act between a worker's acquire and its claim.
type lateClaim struct {
	*postgres.Store
	before func()
}

func (s lateClaim) Claim(ctx context.Context, e engine.Execution, checks []engine.Check) (engine.Claim, error) {
	s.before()
	return s.Store.Claim(ctx, e, checks)
}

func TestOvertakenWorkerDoesNotHeal(t *testing.T) {
	w := et.New(t)
	c := w.Coordinator()
	c.Store = lateClaim{w.Store, sync.OnceFunc(func() {
		w.ExpireLeases()
		_, err := w.Execute("tuesday", w.Add(20))
		et.Must(t, err)
	})}
	e, _ := c.Execute(t.Context(), et.Request("monday"), mustNotRun(t))
	et.Want(t, "recorded", w.Recorded(e), "REJECTED STALE_FENCE")
}
