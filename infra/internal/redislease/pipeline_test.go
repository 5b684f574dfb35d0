package redislease_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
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
