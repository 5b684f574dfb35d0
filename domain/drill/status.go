package drill

import (
	"context"
	"errors"
	"time"
)

// Runner runs one drill at a time, and remembers the last.
type Runner interface {
	// Start returns at once. It fails with [ErrRunning] until the last drill has ended.
	Start(options Options) error
	Status() Status
	// Stop ends the faults early. The drill is still healed and judged.
	Stop()
	// Act returns when the action has taken effect. One that already has does nothing, nor does any on a worker that is down.
	Act(ctx context.Context, worker int, action Action) error
}

// What a Runner refuses.
var (
	ErrRunning    = errors.New("one drill runs at a time; wait for its verdict, or stop it on the drill's page")
	ErrNotRunning = errors.New("workers can be frozen, thawed and killed only while a drill is running")
	ErrBusy       = errors.New("that worker is in the middle of another fault; try again")
)

// Action is what a person can do to a worker.
type Action string

// A worker that a person has frozen stays so until it is thawed or the drill ends. A killed one is replaced.
const (
	Freeze Action = "freeze"
	Thaw   Action = "thaw"
	Kill   Action = "kill"
)

// Phase is how far a drill has come. The zero Phase means that none has been started.
type Phase string

// The phases, in order.
const (
	Starting Phase = "Starting its servers"
	Running  Phase = "Running"
	Healing  Phase = "Healing"
	Draining Phase = "Draining the outbox"
	Judging  Phase = "Judging"
	Ended    Phase = "Ended"
)

// Status is a drill as it stands. Its totals are what the workers have said; only Report is evidence.
type Status struct {
	Options Options
	Phase   Phase
	Elapsed time.Duration // of the phase Running

	Commits, StaleRejected int
	Faults                 Tally
	Workers                []Worker
	Counters               []Counter
	Log                    []Event // the latest MaxEvents, oldest first
	ByHand                 []Event // the same, of a person's own faults and what came of them

	// Once it has ended, one of these is set.
	Report *Report
	Err    error
}

// Active reports whether the drill has begun and not ended.
func (s Status) Active() bool { return s.Phase != "" && s.Phase != Ended }

// LostUpdates is how far the counters are behind their commits.
func (s Status) LostUpdates() (lost int) {
	for _, counter := range s.Counters {
		lost += counter.Lost()
	}
	return lost
}

// WorkerState is the state of a worker's process.
type WorkerState string

// The states.
const (
	Working WorkerState = "working"
	Frozen  WorkerState = "frozen"
	Down    WorkerState = "down"
)

// Worker is one place in the fleet. Its totals cover every process that has filled it.
type Worker struct {
	Number, PID            int
	State                  WorkerState
	Fault                  Kind   // the one that it is under, if any
	Asked                  Action // by a person, and not yet done
	Holding                int    // the counter with which that fault caught it, or 0
	Commits, StaleRejected int
}

// Counter is a business row. A commit sets Value to one more than it read, and PostgreSQL adds one to Version.
type Counter struct{ Number, Value, Version int }

// Lost is the number of increments that were overwritten.
func (c Counter) Lost() int { return c.Version - c.Value }

// MaxEvents bounds [Status.Log].
const MaxEvents = 40

// Event is a line of the log.
type Event struct {
	Number int
	At     time.Duration
	Tone   Tone
	Text   string
}

// Tone says what kind of news an event is.
type Tone string

// The tones.
const (
	Inflicted Tone = "fault"
	Recovered Tone = "recovery"
	Refused   Tone = "refusal"
	Harmed    Tone = "harm"
)
