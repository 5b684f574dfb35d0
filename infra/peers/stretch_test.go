package peers

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobsafety/jobsafety/infra/jobs"
)

// stallLimit bounds each wait for running replicas.
const stallLimit = 2 * time.Minute

// stretch measures n of the events that running replicas produce, after a quarter as many to warm up.
type stretch struct {
	rig        *rig
	n          int
	seen       atomic.Int64
	start, end chan reading
}

func (r *rig) newStretch(n int) *stretch {
	return &stretch{rig: r, n: n, start: make(chan reading, 1), end: make(chan reading, 1)}
}

func (s *stretch) count() {
	switch int(s.seen.Add(1)) - 1 - s.n/4 {
	case 0:
		s.start <- s.rig.read()
	case s.n:
		s.end <- s.rig.read()
	}
}

// run runs the replicas until the stretch is over.
func (s *stretch) run(replicas ...*jobs.Client) result {
	tb := s.rig.tb
	ctx, stop := context.WithCancel(tb.Context())
	running, ctx := errgroup.WithContext(ctx)
	defer func() {
		stop()
		check(tb, running.Wait())
	}()
	for _, replica := range replicas {
		running.Go(func() error { return replica.Run(ctx) })
	}
	for seen := int64(-1); seen < s.seen.Load() && ctx.Err() == nil; { // a slow machine may take long, but not stand still
		seen = s.seen.Load()
		select {
		case end := <-s.end:
			return end.since(<-s.start, s.n)
		case <-time.After(stallLimit):
		case <-ctx.Done():
		}
	}
	tb.Fatalf("the replicas stopped after %d events", s.seen.Load())
	return result{}
}
