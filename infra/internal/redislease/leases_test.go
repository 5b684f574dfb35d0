package redislease_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"strings"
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
	t.Parallel()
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

func TestLeasesExpireBeforeTheCounter(t *testing.T) {
	t.Parallel()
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
	t.Parallel()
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
	t.Parallel()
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
	t.Parallel()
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
	t.Parallel()
	w := et.New(t)
	setCounter(t, w, -5)
	_, err := w.Leases.Take(t.Context(), lease(engine.ResourceLease, "A"))
	et.WantText(t, err, "no token")
}

func TestDeadlineHoldsWhenTheClientIgnoresIt(t *testing.T) {
	t.Parallel()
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

func TestBothLeasesSurviveALostReplyWithTheirToken(t *testing.T) {
	t.Parallel()
	w, network := et.New(t).FaultyRedis()
	leader, resource := lease(engine.LeaderLease, "A"), lease(engine.ResourceLease, "A")
	_, err := w.Leases.Acquire(t.Context(), leader, resource) // Redis learns the script, so that the lost reply is not NOSCRIPT
	et.Must(t, err)
	et.Must(t, w.Leases.Release(t.Context(), resource, leader))

	network.LoseReply("{leader:")
	token, err := w.Leases.Acquire(t.Context(), leader, resource)
	et.Must(t, err)
	et.Want(t, "token", token, 2)
}

func TestAnIdleCounterExpires(t *testing.T) {
	t.Parallel()
	w, held := et.New(t), lease(engine.ResourceLease, "A")
	expires := func() bool { return w.Redis.TTL(t.Context(), w.Leases.CounterKey(et.Resource)).Val() > 31*24*time.Hour }
	setCounter(t, w, 7) // without a TTL, as schema 7's release left it
	_, err := w.Leases.Take(t.Context(), held)
	et.Must(t, err)
	et.Want(t, "after a month, once used", expires(), true)
	_, err = w.Leases.Raise(t.Context(), held, 100)
	et.Must(t, err)
	et.Want(t, "after a month, once raised", expires(), true)
}

func TestALeaseWithoutATTLGetsOne(t *testing.T) {
	t.Parallel()
	w, ctx := et.New(t), t.Context()
	leader, resource := lease(engine.LeaderLease, "A"), lease(engine.ResourceLease, "A")
	leader.TTL, resource.TTL = 20*time.Millisecond, 20*time.Millisecond
	for _, l := range []engine.Lease{leader, resource} {
		et.Must(t, w.Redis.HSet(ctx, w.Leases.LeaseKey(l.Kind, l.Name), "owner", "dead").Err())
	}
	servertest.Eventually(t, "both leases", func() bool {
		_, err := w.Leases.Acquire(ctx, leader, resource)
		return err == nil
	})
}

// The documented user can do everything, and one who lacks any of its commands leaves no lease that stays for ever.
func TestTheDocumentedRedisUser(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../../docs/operate/topologies.md")
	et.Must(t, err)
	rules := strings.Fields(regexp.MustCompile(`(?m)^ACL SETUSER service (.*)$`).FindStringSubmatch(string(page))[1])
	w, ctx := et.New(t), t.Context()
	for _, lacking := range append([]string{"nothing"}, rules...) {
		if lacking != "nothing" && !strings.HasPrefix(lacking, "+") {
			continue
		}
		user := w.Store.Namespace + lacking
		command := []any{"ACL", "SETUSER", user, ">s3cret"}
		for _, rule := range rules {
			if rule != lacking {
				command = append(command, rule)
			}
		}
		et.Must(t, w.Redis.Do(ctx, command...).Err())
		client := w.NewRedis(func(o *redis.Options) { o.Username, o.Password = user, "s3cret" })
		leases := redislease.Leases{Client: client, Prefix: redislease.ProductionPrefix(user)}
		leader, resource := lease(engine.LeaderLease, "A"), lease(engine.ResourceLease, "A")

		led := leases.Lead(ctx, leader)
		_, taken := leases.Take(ctx, resource)
		for _, l := range []engine.Lease{leader, resource} {
			et.Want(t, "a lease for ever, lacking "+lacking, w.Redis.PTTL(ctx, leases.LeaseKey(l.Kind, l.Name)).Val() == -1, false)
		}
		_, raised := leases.Raise(ctx, resource, 41)
		switch err := errors.Join(led, taken, raised, leases.Renew(ctx, resource), leases.Release(ctx, resource, leader)); lacking {
		case "nothing":
			et.Must(t, err)
		case "+pexpire":
			et.Want(t, "refused without PEXPIRE", led != nil && taken != nil, true)
		}
	}
}
