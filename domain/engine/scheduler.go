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
	Trace     func(ctx context.Context, job string, r Request) (_ context.Context, end func(Execution, error))
	Executed  func(job string, e Execution, took time.Duration)
	Settled   func(job string, outcome TickOutcome, ticks int)
	TookOver  func(job string)
	Unplanned func() // see [Outlook]; it must not block
}

// Run takes work until accept ends, and returns once all that it took has ended.
// That work runs under the context work, which should outlast accept.
func (s *Scheduler[Tx]) Run(accept, work context.Context) {
	slots, ended := newSlots(s.MaxJobs, len(s.Jobs)), make(chan Lane, s.MaxJobs)
	var backlog sighting
	for accept.Err() == nil {
		entries, wait, err := s.poll(accept, slots, &backlog)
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

// backlogLife is how long a replica that gets all that it asks for goes on taking from the same lines, without looking again.
const backlogLife = 20 * time.Millisecond

// sighting is an outlook, and when it was read.
type sighting struct {
	Outlook
	at time.Time
}

// poll takes what is due, as far as there are slots, and says when to poll again.
func (s *Scheduler[Tx]) poll(ctx context.Context, slots *slots, backlog *sighting) (entries []Entry, wait time.Duration, err error) {
	ctx, done := context.WithTimeout(ctx, pollLimit)
	defer done()
	seen, reused := *backlog, time.Since(backlog.at) < backlogLife
	if *backlog = (sighting{}); !reused {
		if seen.Outlook, err = s.Queue.Peek(ctx, slots.busy()); err != nil {
			return nil, s.PollInterval, err
		}
		if seen.at = time.Now(); seen.Unplanned {
			s.Unplanned()
		}
	}
	wait = s.PollInterval
	for _, line := range seen.Lines {
		if line.DueIn > 0 {
			wait = min(wait, line.DueIn-time.Since(seen.at))
		}
	}
	shares, asked := slots.share(seen.Lines), 0
	for _, share := range shares {
		asked += share
	}
	if asked > 0 {
		entries, err = s.Queue.Take(ctx, slots.busy(), shares, s.Coordinator.LeaseTTL/3)
	}
	switch {
	case err != nil:
		return nil, s.PollInterval, err
	case asked > 0 && len(entries) == asked:
		*backlog = seen
	case reused || len(entries) > 0: // a line had less than its share, and its next entry may be near
		return entries, 0, nil
	case asked == 0:
		return nil, wait, nil
	}
	return entries, min(wait, s.PollInterval/10), nil
}
