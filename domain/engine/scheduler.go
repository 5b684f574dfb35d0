package engine

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// ErrShutdown is why a job's context ends when its replica stops waiting for it.
var ErrShutdown = errors.New("the replica is shutting down")

// Job is a job as the scheduler sees it.
type Job[Tx any] struct {
	Plan
	Name     string // in logs and metrics
	Resource string
	Retry    Retry
	Timeout  time.Duration
	Work     Work[Tx]
}

// Scheduler is one replica's loop over ticks and requests. Replicas elect
// nobody: each takes what is due, and the protocol decides whose commit lands.
type Scheduler[Tx any] struct {
	Coordinator Coordinator[Tx]
	Queue       TickQueue
	Jobs        map[string]Job[Tx] // by the name under which each is stored

	MaxJobs      int // executions at once
	PollInterval time.Duration

	Log       *slog.Logger
	Executed  func(job string, e Execution, took time.Duration)
	Settled   func(job string, outcome TickOutcome, ticks int)
	TookOver  func(job string)
	Unplanned func() // see [Outlook]; it must not block
}

// Run takes work until accept ends, and returns once all that it took has ended.
// That work runs under the context work, which should outlast accept.
func (s *Scheduler[Tx]) Run(accept, work context.Context) {
	slots, ended := newSlots(s.MaxJobs, len(s.Jobs)), make(chan Lane, s.MaxJobs)
	for accept.Err() == nil {
		entries, wait, err := s.poll(accept, slots)
		if err != nil && accept.Err() == nil {
			s.Log.Error("cannot read what is due", "error", err)
		}
		for _, entry := range entries {
			lane := Lane{entry.Job, entry.Tenant}
			slots.add(lane, 1)
			go func() {
				defer func() { ended <- lane }()
				s.takeTurn(work, entry)
			}()
		}
		select {
		case <-accept.Done():
		case <-time.After(wait):
		case lane := <-ended:
			slots.add(lane, -1)
		}
		for len(ended) > 0 { // one poll serves all that have ended
			slots.add(<-ended, -1)
		}
	}
	for range slots.used {
		<-ended
	}
}

// poll takes what is due, as far as there are slots, and says when to poll again.
func (s *Scheduler[Tx]) poll(ctx context.Context, slots *slots) ([]Entry, time.Duration, error) {
	ctx, done := context.WithTimeout(ctx, pollLimit)
	defer done()
	outlook, err := s.Queue.Peek(ctx, slots.busy())
	if err != nil {
		return nil, s.PollInterval, err
	}
	if outlook.Unplanned {
		s.Unplanned()
	}
	wait := s.PollInterval
	for _, line := range outlook.Lines {
		if line.DueIn > 0 {
			wait = min(wait, line.DueIn)
		}
	}
	shares := slots.share(outlook.Lines)
	if len(shares) == 0 {
		return nil, wait, nil
	}
	entries, err := s.Queue.Take(ctx, slots.busy(), shares, s.Coordinator.LeaseTTL/3)
	switch {
	case err != nil:
		return nil, s.PollInterval, err
	case len(entries) > 0 && slots.used+len(entries) < slots.limit: // a line had less than its share, or the next entry is near
		return entries, 0, nil
	}
	return entries, min(wait, s.PollInterval/10), nil
}
