package topologytest

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// wire is a go-redis hook. It sees the tokens that Redis issues to a replica, and can stop its renewals.
type wire struct {
	issued   atomic.Int64 // the last token, before any healing
	silent   atomic.Bool
	acquired func() // if set, runs before the engine sees a token
}

func (*wire) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*wire) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (w *wire) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		call, ok := cmd.(*redis.Cmd)
		if !ok {
			return next(ctx, cmd)
		}
		script := redislease.ScriptName(fmt.Sprint(call.Args()[1]))
		if script == "renew.lua" && w.silent.Load() {
			return errors.New("the process is frozen")
		}
		err := next(ctx, cmd)
		if token, _ := strconv.ParseInt(fmt.Sprint(call.Val()), 10, 64); token > 0 && script == "acquire.lua" {
			w.issued.Store(token)
			if w.acquired != nil {
				w.acquired()
			}
		}
		return err
	}
}

// stage is where a holder freezes.
type stage int

const (
	beforeClaim stage = iota
	beforeCommit
)

// holder is a replica that has frozen in an execution, and renews nothing.
type holder struct {
	*replica
	// thaw lets it go on, and waits for its end.
	thaw func() jobs.Result
}

// freeze returns once a new replica has reached a stage of job.
func (s *service) freeze(job jobs.Job, key string, ttl time.Duration, at stage) *holder {
	s.t.Helper()
	var (
		h      = &holder{}
		frozen atomic.Bool
		thawed = make(chan struct{})
		ended  = make(chan jobs.Result)
	)
	pause := func(reached stage) {
		if reached == at {
			h.wire.silent.Store(true)
			frozen.Store(true)
			<-thawed
		}
	}
	job.Work = func(ctx context.Context, run *jobs.Run) error {
		return h.add(job, func() { pause(beforeCommit) })(ctx, run)
	}
	h.replica = s.newReplica(ttl, job)
	h.wire.acquired = func() { pause(beforeClaim) }
	go func() {
		var result jobs.Result
		for !frozen.Load() && s.t.Context().Err() == nil {
			result, _ = h.Trigger(s.t.Context(), job.Name, key) // the result has the reason
		}
		ended <- result
	}()
	h.thaw = sync.OnceValue(func() jobs.Result {
		close(thawed)
		return <-ended
	})
	s.t.Cleanup(func() { h.thaw() })
	servertest.Eventually(s.t, job.Name+" to freeze", frozen.Load)
	return h
}

// wantRefused thaws a holder whose claim is gone.
func (h *holder) wantRefused() {
	h.s.t.Helper()
	et.Want(h.s.t, "the stale holder's reason", h.thaw().Reason, jobs.StaleFence)
}

// overrun lets a holder's leases really expire, and a successor commit before it wakes.
func (s *service) overrun() {
	s.t.Helper()
	job := jobs.Job{Name: "overrun", Resource: "overrun"}
	stale := s.freeze(job, "stale", time.Second, beforeCommit)
	s.newReplica(forever, job).commit(job, "successor")
	stale.wantRefused()
}

// keys names the service's keys in Redis.
func (s *service) keys() redislease.Leases {
	return redislease.Leases{Prefix: redislease.ProductionPrefix(s.t.Name())}
}

func (s *service) leaseKeys(job jobs.Job) []string {
	return []string{s.keys().LeaseKey(engine.LeaderLease, job.Name), s.keys().LeaseKey(engine.ResourceLease, job.Resource)}
}
