package console

import (
	"strings"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
)

const (
	// OverdueAfter is how long a tick may stay unsettled before it counts as late. The metrics use the same.
	OverdueAfter = time.Minute
	// Recently is how long the first page goes on reporting a lost tick or a failed run.
	Recently = 7 * 24 * time.Hour
)

// Job is the winning definition of a job, and how it stands.
type Job struct {
	ID          string // the name under which it is stored, which is its first
	Name        string
	Schedule    string // "" runs only on demand
	TimeZone    string
	Since       time.Time // when this schedule began to hold
	Resource    string
	PerTenant   bool
	CatchUp     int // 0 skips missed ticks
	LeaseTTL    time.Duration
	MaxAttempts int // 0 is until the next tick
	Paused      bool

	Ticks engine.Schedule // nil without a Schedule, or if this program cannot read it
	Zone  *time.Location

	Runners    int       // replicas that are running and may run it
	StandingBy int       // replicas that are running and have it, but may not run it
	SeenAt     time.Time // the last heartbeat of a replica that has it

	// These three are counted up to CountLimit.
	LaneCount int
	Overdue   int // lanes
	Requested int // runs on demand and past ticks that are in the queue

	Lanes    []Lane // the few whose ticks are oldest
	Requests []Lane // the few that are due first
	Losses   Losses
	Failed   *Execution // the latest run on demand that failed recently, unless it has been made good
}

// Losses are the ticks that a job has lost recently, and that have not been run since.
type Losses struct {
	Missed, GaveUp int
	More           bool // there are more records than were counted
	Latest         *time.Time
	Tenant         string // of the latest
}

// Lane is a job for one tenant, with its schedule's entry in the queue or with one request.
// A job that is not per tenant has one lane, with no tenant.
type Lane struct {
	Job      string // its ID
	Tenant   string
	Request  string // the key that was asked for; "" for the schedule
	Resource string
	Claimed  bool // the resource has a timeline
	Lease    Lease

	Oldest   *time.Time // the oldest tick that has no outcome
	NextTick *time.Time // the first tick that has not started
	Carried  int        // due ticks of an earlier schedule
	QueuedAt *time.Time
	DueAt    *time.Time // when a replica looks next

	// The tick that has started, or the request.
	Key               string // "" if there is none
	Tick              *time.Time
	Owner             string // the execution that has it
	WaitsForResource  bool
	WaitsBecause      Private
	Failures          int
	Takeovers         int
	Batches           int
	CheckpointVersion int
	NewestVersion     int // of the replicas that may run the job; 0 if one of them has no Version
	Error             Private

	// The last record that got an outcome.
	LastTick     *time.Time
	LastOutcome  engine.TickOutcome
	LastError    Private
	LastUnfenced bool

	RequestedAt *time.Time // of a "run now" that has not ended
}

// Late reports whether the lane's oldest tick, or its request, is overdue. A pause is not lateness.
func (l Lane) Late(job Job, now time.Time) bool {
	if l.Request != "" { // a past tick counts from when it was asked for
		return l.QueuedAt != nil && now.Sub(*l.QueuedAt) > OverdueAfter
	}
	return l.Oldest != nil && now.Sub(*l.Oldest) > OverdueAfter && !job.Paused
}

// Lease is a resource's lease in Redis, beside its claim in PostgreSQL.
type Lease struct {
	Known bool   // Redis answered, and nothing suggests that the services use another
	Owner string // "" while it is free
	Left  time.Duration
	Claim *Claim // nil unless an execution has claimed the resource and has not ended
}

// Claim is the execution that may write a resource.
type Claim struct {
	Resource, Owner, Job, Replica string
	Token                         int64
	At                            time.Time
}

// Lapsed reports whether the claim's execution has lost the lease.
func (l Lease) Lapsed() bool { return l.Known && l.Claim != nil && l.Claim.Owner != l.Owner }

// Twins are two jobs with one schedule and one resource that no release has together.
type Twins struct {
	Older, Newer string
	BothRun      bool
}

// KeyName says in words what a key stands for.
func KeyName(key string, tick time.Time) string {
	switch {
	case engine.IsTickKey(key):
		return "the tick of " + Stamp(tick.UTC())
	case strings.HasPrefix(key, engine.RunNowPrefix):
		return "an operator's run"
	}
	return "the request “" + strings.TrimPrefix(key, engine.TriggerKey("")) + "”"
}
