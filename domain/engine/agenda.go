package engine

import (
	"context"
	"time"
)

// Agenda is the port to stored schedules and run requests. It shows a replica
// only what that replica may run, and every time in it is the database's.
type Agenda interface {
	// Peek changes nothing. It is all that an idle replica asks. Like Take, it passes
	// over the lanes in busy, so that a replica whose job hangs leaves the takeover to the others.
	Peek(ctx context.Context, busy []string) (Outlook, error)
	// Take returns up to limit turns that are due, and hides them from other replicas for hold.
	// That only saves effort: the leases and the claim decide who runs.
	Take(ctx context.Context, busy []string, limit int, hold time.Duration) ([]Turn, error)
	// Begin ties the schedule to tick until it is settled. It reports false if the turn is out of date.
	Begin(ctx context.Context, turn Turn, tick time.Time) (bool, error)
	// Postpone makes the turn due after wait, unless another replica has taken it since.
	Postpone(ctx context.Context, turn Turn, wait time.Duration) error
	// Retry counts a failure of tick, and makes it due after wait.
	Retry(ctx context.Context, turn Turn, tick time.Time, failure string, wait time.Duration) error
	// Finish moves the schedule past a tick, or removes the run request.
	Finish(ctx context.Context, turn Turn, result TickResult) error
}

// Outlook is what there is to do.
type Outlook struct {
	NextIn time.Duration // until a turn is due; at most 0 if one is
}

// Turn is one replica's go at a job's schedule or at a run request.
type Turn struct {
	Job string
	Authority
	Request   int64     // the run request's id, or 0 for the schedule
	Oldest    time.Time // the oldest tick that is not settled, or the time of the request
	Started   bool      // Oldest has begun, so no later tick replaces it
	Failures  int
	Now       time.Time
	HeldUntil time.Time
}

// Lane is what a replica runs one of at a time: a job for a tenant. A job's name has no slash.
func (t Turn) Lane() string { return t.Job + "/" + t.Tenant }

// TickOutcome is how a tick was settled.
type TickOutcome string

// Ticks that a later one replaced count as one TickMissed between them.
const (
	TickCommitted TickOutcome = "COMMITTED"
	TickGivenUp   TickOutcome = "GAVE_UP"
	TickMissed    TickOutcome = "MISSED"
)

// TickResult is a settled tick, and the one after it.
type TickResult struct {
	Tick, Next time.Time
	Outcome    TickOutcome
	Failure    string
}
