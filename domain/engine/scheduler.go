package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// agendaLimit bounds each look at the agenda.
const agendaLimit = 10 * time.Second

// ErrShutdown is why a job's context ends when its replica stops waiting for it.
var ErrShutdown = errors.New("the replica is shutting down")

// Job is a job as the scheduler sees it.
type Job[Tx any] struct {
	Plan
	Resource string
	Timeout  time.Duration
	Work     func(ctx context.Context, run *Run[Tx], tick time.Time) error
}

// Scheduler is one replica's loop over ticks and run requests. Replicas
// elect nobody: each takes what is due, and the protocol decides whose commit lands.
type Scheduler[Tx any] struct {
	Coordinator Coordinator[Tx]
	Agenda      Agenda
	Jobs        map[string]Job[Tx]

	MaxJobs      int // executions at once
	PollInterval time.Duration

	Log      *slog.Logger
	Executed func(e Execution, took time.Duration)
	Settled  func(job string, outcome TickOutcome)

	inFlight sync.Map // lanes. A job that hangs keeps one slot, and not one after another
}

// Run takes work until accept ends, and returns once all that it took has ended.
// That work runs under the context work, which should outlast accept.
func (s *Scheduler[Tx]) Run(accept, work context.Context) {
	var running sync.WaitGroup
	defer running.Wait()

	slots, ended := make(chan struct{}, s.MaxJobs), newSignal()
	for accept.Err() == nil {
		turns, wait, err := s.poll(accept, cap(slots)-len(slots))
		if err != nil && accept.Err() == nil {
			s.Log.Error("cannot read what is due", "error", err)
		}
		for _, turn := range turns {
			slots <- struct{}{}
			running.Go(func() {
				defer ended.raise()
				defer func() { <-slots }()
				s.play(work, turn)
			})
		}
		select {
		case <-accept.Done():
		case <-ended:
		case <-time.After(wait):
		}
	}
}

// poll takes up to free turns, and says when to poll again.
func (s *Scheduler[Tx]) poll(ctx context.Context, free int) ([]Turn, time.Duration, error) {
	ctx, done := context.WithTimeout(ctx, agendaLimit)
	defer done()
	busy := []string{}
	for lane := range s.inFlight.Range {
		busy = append(busy, fmt.Sprint(lane))
	}
	outlook, err := s.Agenda.Peek(ctx, busy)
	if err != nil {
		return nil, s.PollInterval, err
	}
	switch {
	case free == 0:
		return nil, s.PollInterval, nil
	case outlook.NextIn > 0:
		return nil, min(outlook.NextIn, s.PollInterval), nil
	}
	turns, err := s.Agenda.Take(ctx, busy, free, s.Coordinator.LeaseTTL/3)
	if err != nil {
		return nil, s.PollInterval, err
	}
	return turns, s.PollInterval / 10, nil
}
