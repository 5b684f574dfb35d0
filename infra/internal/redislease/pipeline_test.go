package redislease_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// forgetful has Redis lose its scripts just before every other pipeline that several leases share.
type forgetful struct {
	server    *redis.Client
	pipelines atomic.Int64
}

func (*forgetful) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (*forgetful) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (f *forgetful) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		if commands[0].Name() == "evalsha" && f.pipelines.Add(1)%2 == 0 {
			f.server.ScriptFlush(ctx)
		}
		return next(ctx, commands)
	}
}

func TestLeasesThatShareAPipelineEachGetTheirOwnAnswer(t *testing.T) {
	t.Parallel()
	w := et.On(t, servertest.Private(t))
	hook := &forgetful{server: w.NewRedis(func(*redis.Options) {})}
	w.Redis.AddHook(hook)

	for round := int64(1); hook.pipelines.Load() < 6; round++ {
		var workers sync.WaitGroup
		for i := range 12 {
			workers.Go(func() {
				mine, rival := lease(engine.ResourceLease, engine.RandomOwner()), lease(engine.ResourceLease, "rival")
				mine.Name, rival.Name = strconv.Itoa(i), strconv.Itoa(i)
				token, err := w.Leases.Take(t.Context(), mine)
				_, refused := w.Leases.Take(t.Context(), rival)
				if err = errors.Join(err, w.Leases.Release(t.Context(), rival, mine)); err != nil || int64(token) != round || !errors.Is(refused, engine.FenceContended) {
					t.Errorf("in round %d: token %d, %v, and its rival got %v", round, token, err, refused)
				}
			})
		}
		if workers.Wait(); t.Failed() || round == 1000 {
			t.Fatalf("%d pipelines were shared in %d rounds", hook.pipelines.Load(), round)
		}
	}
}

// slowLeads keeps each call for a leader lease on its way until arrive is closed.
type slowLeads struct {
	arrive         chan struct{}
	held, answered atomic.Int64
}

func (*slowLeads) DialHook(next redis.DialHook) redis.DialHook { return next }

func (s *slowLeads) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error {
		defer s.hold(command)()
		return next(context.WithoutCancel(ctx), command)
	}
}

func (s *slowLeads) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		defer s.hold(commands...)()
		return next(context.WithoutCancel(ctx), commands)
	}
}

func (s *slowLeads) hold(commands ...redis.Cmder) (answered func()) {
	if first := commands[0]; first.Name() != "evalsha" || redislease.ScriptName(fmt.Sprint(first.Args()[1])) != "lead.lua" {
		return func() {}
	}
	s.held.Add(int64(len(commands)))
	<-s.arrive
	return func() { s.answered.Add(int64(len(commands))) }
}

func TestALeaseThatArrivesAfterItsCallerHasLeftDoesNotStay(t *testing.T) {
	t.Parallel()
	const callers = 8 // the first goes alone, and others share a pipeline
	w, hook := et.On(t, servertest.Private(t)), &slowLeads{arrive: make(chan struct{})}
	et.Must(t, w.Leases.Lead(t.Context(), lease(engine.LeaderLease, "so that Redis has the script")))
	w.Redis.AddHook(hook)

	ctx, leave := context.WithCancel(t.Context())
	var (
		workers sync.WaitGroup
		keys    []string
	)
	for i := range callers {
		mine := engine.Lease{Kind: engine.LeaderLease, Name: strconv.Itoa(i), Owner: "mine", TTL: time.Hour}
		keys = append(keys, w.Leases.LeaseKey(mine.Kind, mine.Name))
		workers.Go(func() {
			if err := w.Leases.Lead(ctx, mine); !errors.Is(err, context.Canceled) {
				t.Errorf("a caller that left got %v", err)
			}
		})
	}
	servertest.Eventually(t, "the calls to be sent", func() bool { return hook.held.Load() == callers })
	leave()
	workers.Wait()
	close(hook.arrive)
	servertest.Eventually(t, "the leases to be free", func() bool {
		return hook.answered.Load() == callers && w.Redis.Exists(t.Context(), keys...).Val() == 0
	})
}
