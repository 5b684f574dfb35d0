// Package model judges the history of a simulated service against the documented guarantees.
//
// It is pure, and shares no code with the engine: it has its own calendar, and its own idea of which
// release decides a schedule. Where the guarantees allow several results, it accepts each of them.
package model

import "time"

// History is what the simulation did to a service, and what it found afterwards.
// Every time in it is by PostgreSQL's clock, and every list is oldest first.
type History struct {
	Start time.Time
	// From Calm to End nothing failed, and the clock stopped at every tick. Calm is zero while the life goes on.
	Calm, End time.Time

	Policies map[string]Policy // by the job's first name, as is every job here
	Replicas []ReplicaChange
	Tenants  []Switch
	Pauses   []Switch
	Floors   []Floor
	Failures []Failure
	Calls    []Call
	// Interruptions are the times at which a replica died, hung, woke, or lost a reply from PostgreSQL.
	Interruptions []time.Time

	Records  []Record
	Landings []Landing
	Balances map[string]int // each landing adds 1 to its account, to a value that it read before its commit

	Deliveries []Delivery
	Effects    map[string]EffectState
	Receipts   map[string]int // the rows that OnReceipt wrote for each effect
}

// Policy is the part of a job that no deployment changes.
type Policy struct {
	CatchUp     int // 0 skips late ticks
	MaxAttempts int // 0 is the default
	Parts       int // the commits that make one tick
}

// Definition is the part of a job that deployments change.
type Definition struct {
	Schedule  Schedule
	PerTenant bool
}

// Release is a program, as far as it decides which ticks there are and where effects go.
type Release struct {
	Version  int
	Jobs     map[string]Definition
	Accounts map[string]Account // by the provider's name
}

// Switch turns a tenant, or the pause of a job, on or off.
type Switch struct {
	At   time.Time
	Name string
	On   bool
}

// Floor is a rise of the minimum writer.
type Floor struct {
	At      time.Time
	Version int
}

// Lane is a job, for one tenant if it is per tenant.
type Lane struct{ Job, Tenant string }

// Unit is what commits once: a tick or a trigger key of a lane.
type Unit struct {
	Lane
	Key string
}

func (u Unit) String() string {
	if u.Tenant == "" {
		return u.Job + " " + u.Key
	}
	return u.Job + " of " + u.Tenant + " " + u.Key
}

// TickKey is the documented key of a tick.
func TickKey(tick time.Time) string { return "tick:" + tick.UTC().Format(time.RFC3339) }

// Failure is an execution in which the job's own code failed.
type Failure struct {
	Unit
	At        time.Time
	Part      int  // the one that it was working on
	Overran   bool // the timeout may have passed during any part
	Permanent bool
}

// Call is a run on demand.
type Call struct {
	Unit
	At        time.Time
	Committed bool // the caller was told so
	Queued    bool // a replica is to see it through
}

// Landing is a business row. Each commit of a job inserts one.
type Landing struct {
	Unit
	Promise
	Service string
	Tick    time.Time
	Part    int
	Account string
	At      time.Time
	Version int           // of its writer
	Keep    time.Duration // its writer's KeepKeys
}

// The outcomes of a record.
const (
	Committed = "COMMITTED"
	GaveUp    = "GAVE_UP"
	Missed    = "MISSED"
)

// Record is a row of the engine's table ticks. A row whose outcome changes is in a history once for each.
type Record struct {
	Unit
	Tick     time.Time
	Outcome  string // "" while it has none
	Finished time.Time
	Gone     time.Time // when the row was found changed or deleted; zero if it is still there
	Pruned   bool

	// A run of missed ticks lasts from Tick to Last.
	Last     time.Time
	Count    int
	Schedule Schedule
}
