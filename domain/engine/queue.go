package engine

import (
	"context"
	"time"
)

// TickQueue is the port to the work that replicas see through: each job's schedule, and
// requests. It shows a replica only what that replica may run. Every time in it is the database's.
//
// A change does nothing if the entry has moved on since it was read, so a replica that froze
// with an entry in hand harms nobody.
type TickQueue interface {
	// Peek changes nothing. It is all that an idle replica asks. Like Take, it passes over
	// the lanes in busy, so that a replica whose job hangs leaves the takeover to the others.
	Peek(ctx context.Context, busy []Lane) (Outlook, error)
	// Take returns due entries, at most shares[name] from each line, and hides them from other
	// replicas for hold. That only saves effort: the leases and the claim decide who runs.
	Take(ctx context.Context, busy []Lane, shares map[string]int, hold time.Duration) ([]Entry, error)
	// Progress reads what is stored of the entry's started tick now.
	Progress(ctx context.Context, entry Entry) (Progress, error)
	// GivenUp reports whether that is the stored outcome of the entry's tick.
	GivenUp(ctx context.Context, entry Entry) (bool, error)

	// Skip advances the cursor without running a tick, and returns the number of ticks that it stored as missed.
	Skip(ctx context.Context, turn Turn) (missed int, err error)
	// Postpone makes the entry due later, and counts nothing against it.
	Postpone(ctx context.Context, entry Entry, delay Delay) error
	// Fail stores a verdict on the execution that has the entry, and reports whether it was stored.
	// It is not, if the tick has an outcome.
	Fail(ctx context.Context, entry Entry, verdict Verdict) (bool, error)
	// Finish moves the entry past its tick, if that has an outcome. It also makes
	// the entry that has waited longest for the same resource due.
	Finish(ctx context.Context, entry Entry) error
}

// Lane is what runs one execution at a time: a job, for one tenant if it is per tenant.
type Lane struct{ Job, Tenant string }

// Outlook is what there is to do.
type Outlook struct {
	Lines     []Line
	Unplanned bool // a change of a job or a tenant has not reached the queue yet
}

// Line is a part of the queue. A job that can have many entries due at once, for tenants or
// for requests, has lines of its own, so that they never stand in front of another job's.
type Line struct {
	Name    string
	Job     string        // "" for the line that the other jobs share, with one entry each
	OneLane bool          // its entries run one after another
	DueIn   time.Duration // until its first entry is due; at most 0 if it is
}

// Entry is a lane's schedule, or one request, as a replica took it.
type Entry struct {
	Job string
	Authority
	Request  string // the key that was asked for; "" for the schedule
	Resource string // the conflict key
	Stamp    string // changes whenever an execution begins or ends, or the cursor moves
	Cursor   Cursor
	Now      time.Time

	// The tick that has started, and is seen through before any other. A request has one from the start.
	Key   string // "" if there is none
	Tick  time.Time
	Owner Owner // the execution that claimed it, until that reports back

	CheckpointVersion int  // the Version that wrote its checkpoint
	Settled           bool // it has an outcome, and only the entry has yet to move on
	Superseded        bool // another execution of the lane has claimed the resource since Owner did
	Behind            bool // another entry has waited longer for the resource
	Retired           bool // the tenant was removed, or the job no longer has this lane
}

// Turn is what an execution's claim writes to the entry that it runs for.
type Turn struct {
	Entry  Entry
	Choice Choice
}

// Delay puts an entry off.
type Delay struct {
	Wait        time.Duration
	Because     string // shown to operators
	ForResource bool   // the entry joins those that wait for its resource
	WakeFirst   bool   // and the first of them is made due, as by Finish
}

// TickOutcome is what became of a tick, trigger key or request.
type TickOutcome string

// Only running it again by hand turns one of the last two into the first.
const (
	TickCommitted TickOutcome = "COMMITTED"
	TickGivenUp   TickOutcome = "GAVE_UP"
	TickMissed    TickOutcome = "MISSED"
)
