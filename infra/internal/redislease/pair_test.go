package redislease_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// The lab explores the calls of a cluster, which speaks for one server only if both give the same answers.
func TestOneScriptDoesWhatTwoCallsDo(t *testing.T) {
	w, ctx, random := et.New(t), t.Context(), rand.New(rand.NewPCG(6, 0))
	together, apart := w.Leases, redislease.Leases{Client: w.Redis, Prefix: w.Leases.Prefix + "-apart"}
	pick := func(names ...string) string { return names[random.IntN(len(names))] }

	answers := map[engine.Reason]int{}
	for step := range 500 {
		owner, action := engine.Owner(pick("A", "B", "C")), pick("acquire", "release", "release", "expire the leader", "expire the resource")
		leader := engine.Lease{Kind: engine.LeaderLease, Name: pick("daily", "backfill"), Owner: owner, TTL: time.Hour}
		resource := engine.Lease{Kind: engine.ResourceLease, Name: pick("ledger", "stock"), Owner: owner, TTL: 2 * time.Hour}

		play := func(leases redislease.Leases) (outcome string) {
			leaderKey, resourceKey := leases.LeaseKey(leader.Kind, leader.Name), leases.LeaseKey(resource.Kind, resource.Name)
			switch action {
			case "acquire":
				token, err := leases.Acquire(ctx, leader, resource)
				answers[engine.ReasonOf(err)]++
				outcome = fmt.Sprint(token, err)
			case "release":
				et.Must(t, leases.Release(ctx, resource, leader))
			case "expire the leader":
				et.Must(t, w.Redis.Del(ctx, leaderKey).Err())
			default:
				et.Must(t, w.Redis.Del(ctx, resourceKey).Err())
			}
			for _, key := range []string{leaderKey, resourceKey} {
				outcome += fmt.Sprint(w.Redis.HGetAll(ctx, key).Val(), w.Redis.TTL(ctx, key).Val().Round(time.Hour))
			}
			return outcome + w.Redis.Get(ctx, leases.CounterKey(resource.Name)).Val()
		}
		et.Want(t, fmt.Sprint("step ", step, ", ", action), play(together), play(apart))
	}
	for _, reason := range []engine.Reason{"", engine.LeaderContended, engine.FenceContended} {
		et.Want(t, fmt.Sprintf("answered %q", reason), answers[reason] > 0, true)
	}
}

func TestOnlyAPlainClientIsTakenForOneServer(t *testing.T) {
	w := et.On(t, servertest.Private(t))
	for _, c := range []struct {
		client redis.UniversalClient
		calls  string
	}{{w.Redis, "2"}, {struct{ redis.UniversalClient }{w.Redis}, "4"}} {
		et.Must(t, errors.Join(w.Redis.ScriptFlush(t.Context()).Err(), w.Redis.ConfigResetStat(t.Context()).Err()))
		leases, leader, resource := redislease.New(c.client, "p"), lease(engine.LeaderLease, "A"), lease(engine.ResourceLease, "A")
		_, err := leases.Acquire(t.Context(), leader, resource)
		et.Must(t, errors.Join(err, leases.Release(t.Context(), resource, leader)))

		stats := w.Redis.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_eval")
		et.Want(t, fmt.Sprintf("scripts of a %T", c.client), strings.Split(stats, ",")[0], "calls="+c.calls)
	}
}

func TestBothLeasesSurviveALostReplyWithTheirToken(t *testing.T) {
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
