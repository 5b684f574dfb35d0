package redislease_test

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/faultnet"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func lease(kind engine.LeaseKind, owner engine.Owner) engine.Lease {
	return engine.Lease{Kind: kind, Name: et.Resource, Owner: owner, TTL: time.Minute}
}

// nextToken acquires the resource for a new owner, and releases it.
func nextToken(t *testing.T, leases redislease.Leases) engine.Token {
	t.Helper()
	l := lease(engine.ResourceLease, engine.RandomOwner())
	token, err := leases.Take(t.Context(), l)
	et.Must(t, err)
	et.Must(t, leases.Release(t.Context(), l))
	return token
}

func setCounter(t *testing.T, w *et.World, value int64) {
	et.Must(t, w.Redis.Set(t.Context(), w.Leases.CounterKey(et.Resource), value, 0).Err())
}

func TestOnlyTheOwnerCanActOnALease(t *testing.T) {
	w, ctx := et.New(t), t.Context()
	a, b := lease(engine.ResourceLease, "A"), lease(engine.ResourceLease, "B")
	_, err := w.Leases.Take(ctx, a)
	et.Must(t, err)

	et.Must(t, w.Leases.Release(ctx, b))
	et.WantError(t, w.Leases.Renew(ctx, b), engine.ErrLeaseLost)
	_, err = w.Leases.Raise(ctx, b, 100)
	et.WantError(t, err, engine.ErrLeaseLost)
	_, err = w.Leases.Take(ctx, b)
	et.WantError(t, err, engine.FenceContended)

	et.Must(t, w.Leases.Renew(ctx, a))
	et.Must(t, w.Leases.Release(ctx, a))
	et.Want(t, "token after a contended acquire", nextToken(t, w.Leases), 2)
}

func TestLeasesExpireAndTheCounterDoesNot(t *testing.T) {
	w, ctx := et.New(t), t.Context()
	leader, resource := lease(engine.LeaderLease, "A"), lease(engine.ResourceLease, "A")
	leader.TTL, resource.TTL = 50*time.Millisecond, 50*time.Millisecond
	_, err := w.Leases.Take(ctx, resource)
	et.Must(t, err)
	et.Must(t, w.Leases.Lead(ctx, leader))

	servertest.Eventually(t, "a new leader", func() bool { return w.Leases.Lead(ctx, lease(engine.LeaderLease, "B")) == nil })
	et.WantError(t, w.Leases.Lead(ctx, leader), engine.LeaderContended)
	et.WantError(t, w.Leases.Renew(ctx, resource), engine.ErrLeaseLost)
	et.Want(t, "next token", nextToken(t, w.Leases), 2)
}

func TestAcquireWhoseReplyWasLostKeepsItsToken(t *testing.T) {
	w, network := et.New(t).FaultyRedis()
	// Redis learns the scripts first, so that the lost reply is not NOSCRIPT.
	nextToken(t, w.Leases)
	et.Must(t, w.Leases.Lead(t.Context(), engine.Lease{Kind: engine.LeaderLease, Name: "other", Owner: "B", TTL: time.Minute}))

	network.LoseReply("{leader:")
	et.Must(t, w.Leases.Lead(t.Context(), lease(engine.LeaderLease, "A")))
	network.LoseReply("{resource:")
	et.Want(t, "token", nextToken(t, w.Leases), 2)
}

func TestLargeTokensStayExact(t *testing.T) {
	w := et.New(t)
	for _, last := range []int64{1e14 - 1, 1 << 53, 1<<53 + 1, math.MaxInt64 - 1} {
		setCounter(t, w, last)
		et.Want(t, "token", nextToken(t, w.Leases), engine.Token(last+1))
	}

	_, err := w.Leases.Take(t.Context(), lease(engine.ResourceLease, "A"))
	et.WantText(t, err, "overflow")
	et.Want(t, "leases after an overflow", w.Redis.Exists(t.Context(), w.LeaseKeys()...).Val(), 0)
}

func TestRaisePassesTheFloorAndNeverGoesDown(t *testing.T) {
	w, held := et.New(t), lease(engine.ResourceLease, "A")
	_, err := w.Leases.Take(t.Context(), held)
	et.Must(t, err)
	for _, c := range []struct{ counter, floor int64 }{{9, 10}, {10, 9}, {41, 41}, {1 << 53, 1<<53 + 1}, {1, 1e18}} {
		setCounter(t, w, c.counter)
		token, err := w.Leases.Raise(t.Context(), held, engine.Token(c.floor))
		et.Must(t, err)
		et.Want(t, fmt.Sprint("token for ", c), int64(token), max(c.counter, c.floor)+1)
	}
}

func TestDamagedCounterIssuesNoToken(t *testing.T) {
	w := et.New(t)
	setCounter(t, w, -5)
	_, err := w.Leases.Take(t.Context(), lease(engine.ResourceLease, "A"))
	et.WantText(t, err, "no token")
}

func TestDeadlineHoldsWhenTheClientIgnoresIt(t *testing.T) {
	network := faultnet.New(t)
	w := et.New(t).WithRedis(func(o *redis.Options) {
		o.Dialer, o.ContextTimeoutEnabled, o.ReadTimeout = network.Dial, false, 10*time.Second
	})
	nextToken(t, w.Leases)
	network.BlackHole()

	ctx, done := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer done()
	started := time.Now()
	et.WantError(t, w.Leases.Renew(ctx, lease(engine.ResourceLease, "A")), context.DeadlineExceeded)
	et.Want(t, "returned before the client's own timeout", time.Since(started) < 5*time.Second, true)
}
