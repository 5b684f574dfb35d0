package engine

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// maxExcuses is how often in a row a replica lets a key be interrupted for free.
	maxExcuses = 3
	// maxExcusedKeys bounds the keys for which it keeps count.
	maxExcusedKeys = 10_000
)

// Monitor is the port to the state of a replica's connections to the store.
type Monitor interface {
	// Probe fails if the replica could not commit: the store does not answer, or the pool has leaked away.
	Probe(ctx context.Context) error
	// Watch returns a function that reports whether a job's error looks like an outage of the store since then.
	Watch() (outage func(ctx context.Context, err error) bool)
}

// Health tells a replica's troubles from its jobs'. It is safe for concurrent use.
// With a nil Health, an execution keeps its leases and every interruption is free.
type Health struct {
	Monitor Monitor
	// Patience is how long probes may fail before an execution gives up its leases.
	Patience time.Duration

	mu      sync.Mutex
	excuses map[excusedKey]int
}

type excusedKey struct{ job, tenant, key string }

func (h *Health) watch() func(context.Context, error) bool {
	if h == nil {
		return func(context.Context, error) bool { return false }
	}
	return h.Monitor.Watch()
}

// excuse reports whether an interruption is taken for an outage. During a real one no claim
// succeeds, so it interrupts a key once. A job that is interrupted every time is the cause.
func (h *Health) excuse(r Request) bool {
	if h == nil {
		return true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.excuses == nil || len(h.excuses) > maxExcusedKeys {
		h.excuses = map[excusedKey]int{}
	}
	key := excusedKey{r.Job, r.Tenant, r.Key}
	h.excuses[key]++
	return h.excuses[key] <= maxExcuses
}

// progressed starts the count again.
func (h *Health) progressed(r Request) {
	if h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.excuses, excusedKey{r.Job, r.Tenant, r.Key})
	}
}

// probeUntilStalled probes at each interval until ctx ends, and calls stalled once no probe has
// succeeded for too long. The alarm is a timer of its own, so a probe that hangs cannot delay it.
func (h *Health) probeUntilStalled(ctx context.Context, interval time.Duration, stalled func(cause error)) {
	var mu sync.Mutex
	cause := errors.New("it does not answer")
	alarm := time.AfterFunc(h.Patience, func() {
		mu.Lock()
		defer mu.Unlock()
		stalled(cause)
	})
	defer alarm.Stop()

	for pause := time.Duration(0); sleep(ctx, pause); {
		call, done := context.WithTimeout(ctx, h.Patience/2)
		err := h.Monitor.Probe(call)
		done()
		if pause = min(interval, h.Patience/10); err == nil {
			alarm.Reset(interval + h.Patience)
			pause = interval
			continue
		}
		mu.Lock()
		cause = err
		mu.Unlock()
	}
}
