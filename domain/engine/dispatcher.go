package engine

import (
	"context"
	"log/slog"
	"time"
)

// pollLimit bounds each look at the outbox.
const pollLimit = 10 * time.Second

// Dispatcher is one replica's loop over one provider's effects. Each round stores the attempts that have
// ended and reserves as many new ones, in one transaction. It never waits for more to share a round.
type Dispatcher struct {
	Relay        *Relay
	MaxCalls     int // attempts at once
	PollInterval time.Duration
	Log          *slog.Logger
	Stored       func(Report) // called for each report that changed its effect
}

// dispatch is the state of one call of Run.
type dispatch struct {
	*Dispatcher
	ended   chan Report
	running int
	reports []Report // not stored yet
	due     bool     // effects may be

	poll   *time.Timer
	pollAt time.Time
}

// Run takes effects until accept ends, and returns once every attempt has ended and is stored.
// Attempts run under the context work, which should outlast accept.
func (d *Dispatcher) Run(accept, work context.Context) {
	storing, done := outliving(work)
	defer done()

	s := &dispatch{Dispatcher: d, ended: make(chan Report, d.MaxCalls), poll: time.NewTimer(0)}
	defer s.poll.Stop()
	for accept.Err() == nil {
		if len(s.reports) == 0 && (!s.due || s.running == d.MaxCalls) {
			s.await(accept)
		}
		s.collect()
		if !time.Now().Before(s.pollAt) {
			s.look(accept)
		}
		free := 0
		if accept.Err() == nil && (s.due || len(s.reports) > 0) { // the end of one effect may free the next
			free = d.MaxCalls - s.running
		}
		s.exchange(storing, work, free)
	}
	for s.exchange(storing, work, 0); s.running > 0; s.exchange(storing, work, 0) {
		s.take(<-s.ended)
		s.collect()
	}
}

func (s *dispatch) await(accept context.Context) {
	select {
	case report := <-s.ended:
		s.take(report)
	case <-s.poll.C:
	case <-accept.Done():
	}
}

func (s *dispatch) collect() {
	for len(s.ended) > 0 {
		s.take(<-s.ended)
	}
}

func (s *dispatch) take(report Report) {
	s.running, s.reports = s.running-1, append(s.reports, report)
}

func (s *dispatch) look(accept context.Context) {
	ctx, done := context.WithTimeout(accept, pollLimit)
	defer done()
	due, wait, err := s.Relay.Outbox.Poll(ctx)
	if err != nil && accept.Err() == nil {
		s.Log.Error("cannot read which effects are due", "error", err)
	}
	s.due, s.pollAt = due, time.Now().Add(s.PollInterval)
	s.poll.Reset(s.PollInterval)
	s.pollWithin(wait)
}

// pollWithin has the loop look again when a provider's pause ends, if that is before the next poll.
func (s *dispatch) pollWithin(pause time.Duration) {
	if at := time.Now().Add(pause); pause > 0 && at.Before(s.pollAt) {
		s.pollAt = at
		s.poll.Reset(pause)
	}
}

// exchange stores the reports, however many tries that takes, and starts up to free attempts.
func (s *dispatch) exchange(storing, work context.Context, free int) {
	for len(s.reports) > 0 || free > 0 {
		asked := time.Now()
		got, err := s.Relay.Outbox.Exchange(storing, s.reports, s.Relay.reservation(free))
		if err == nil {
			s.begin(work, got, asked)
			return
		}
		s.Log.Error("cannot update the outbox", "error", err, "attempts_to_store", len(s.reports))
		if s.due, free = false, 0; len(s.reports) > 0 && !sleep(storing, min(s.PollInterval, time.Second)) {
			s.reports = nil // their reservations expire, and leave the effects in doubt
		}
		s.collect()
	}
}

func (s *dispatch) begin(work context.Context, got Exchanged, asked time.Time) {
	for _, attempt := range got.Attempts {
		s.running++
		go func() { s.ended <- s.Relay.attempt(work, attempt, asked) }()
	}
	for i, report := range s.reports {
		s.pollWithin(report.Outcome.Pause)
		if got.Stored[i] || report.Changed {
			s.Stored(report)
		}
	}
	s.reports, s.due = nil, got.More
}
