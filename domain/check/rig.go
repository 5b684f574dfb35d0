package check

import (
	"context"
	"time"
)

// Rig runs the job on private servers, and records. It judges nothing.
type Rig interface {
	// Reset puts all three servers back to the starting state, and forgets the events.
	Reset(context.Context, Start) error
	// Run runs one worker alone, to its end.
	Run(ctx context.Context, worker Worker, tick string) (Exit, error)
	// Inflict runs A and B under a schedule, until both have ended.
	Inflict(context.Context, Schedule) (Attempt, error)
	// Jump lets time pass, so that leases end.
	Jump(context.Context) error
	// Observe reads the job's result.
	Observe(context.Context) (Observation, error)
	// Restore gives some tables their starting rows.
	Restore(ctx context.Context, tables []string) error
	// Events lists what has happened since Reset, if that asked for a recording.
	Events() []Event
	// SetPace says what the clean runs have shown.
	SetPace(Pace)
}

// Start says how a run begins.
type Start struct {
	// MoveSequences shows which columns hold serial numbers.
	MoveSequences bool
	// Record keeps each event, with what is stored after it.
	Record bool
}

// Pace is what a rig must know of a job to tell waiting from working.
type Pace struct {
	// Startup is the time to the job's first request, Active the time from there to its end, and
	// Gap the longest silence in that.
	Startup, Active, Gap time.Duration
	// Counts has the most times that a clean run sent each step. A worker that sends one more often may be polling.
	Counts map[string]int
	// Jump is what a jump of time takes from each Redis TTL.
	Jump time.Duration
}

// Worker names one run of the command within a schedule.
type Worker string

// The workers. Every run of recovery is Retry.
const (
	A     Worker = "A"
	B     Worker = "B"
	Retry Worker = "Retry"
)

// MaxRequests bounds the steps that are kept of one worker's run.
const MaxRequests = 10_000

// Exit is how a worker's run went.
type Exit struct {
	Tick     string
	Requests []Request
	Status   int
	Output   string // the end of it
	// TimedOut is the limit at which the worker was killed, or zero.
	TimedOut time.Duration
	Flooded  bool // it was killed for printing too much
	Forked   bool // other processes went on working after it
	// Refused says why a proxy ended one of its connections.
	Refused              string
	Startup, Active, Gap time.Duration // as in [Pace]
}

// Failed reports whether a scheduler would retry the tick.
func (e Exit) Failed() bool { return e.Status != 0 }

// cutShort reports whether the rig ended the run, and not as the schedule's fault.
func (e Exit) cutShort() bool { return e.TimedOut > 0 || e.Flooded }

// Attempt is how a schedule went, before recovery.
type Attempt struct {
	// Reached says whether the fault fired, and ReachedB whether B was held as well.
	Reached, ReachedB bool
	A, B              Exit
	// WhileHeld counts the requests that B made before A went on.
	WhileHeld int
	// Silences counts the turns that ended because a worker sent nothing.
	Silences int
	// Elapsed is the time from A's first step to its last.
	Elapsed time.Duration
	// Expired says that a Redis key ran out in real time.
	Expired bool
}

// Event is one line of a recording.
type Event struct {
	Kind    EventKind
	Worker  Worker
	Request Request // of Sent, Held and ReplyLost
	Text    string  // the tick of Started, and the particulars of others
	Stored  Stored  // afterwards
}

// EventKind is what happened.
type EventKind int

// The kinds of event.
const (
	Began     EventKind = iota // the starting state
	Started                    // a worker gets its first turn
	Sent                       // a request was answered
	ReplyLost                  // a request was executed, and the worker never learned of it
	Held
	Waiting // the worker cannot go on, so the other gets a turn
	Resumed
	Killed
	Succeeded
	Failed
	Jumped
	Disconnected
	Flushed
)

// Stored is what the servers hold, as far as it is committed. Of a large table it has the newest rows.
type Stored struct {
	Tables map[string][]string // each row as a JSON object
	Keys   map[string]Key
	Calls  []Call
}

// Key is the content of a Redis key.
type Key struct {
	Value string
	TTL   time.Duration // zero if it has none
}

// Call is an operation that the provider has applied.
type Call struct{ Method, Target, ContentType, Body string }

// Observation is the job's result as it was read.
type Observation struct {
	Tables []Table
	Calls  []Call
}

// Table is the answer to one query of observe or, without observe, a whole table.
type Table struct {
	Name    string
	Columns []Column
	Rows    [][]string // each value as text, or Null
	// Missing is the error of a query whose table does not exist, or not yet.
	Missing error
}

// Null stands for SQL's NULL. No text from PostgreSQL can equal it.
const Null = "\x00"

// Column is one column of a [Table].
type Column struct {
	Name      string
	Timestamp bool
}
