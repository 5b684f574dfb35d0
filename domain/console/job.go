package console

import "time"

// silence is how long replicas may skip their heartbeat before the console says so.
const silence = 2 * time.Minute

// Job is a job as its replicas last described it.
type Job struct {
	Name        string
	Schedule    string // "" runs only on demand
	TimeZone    string
	Resource    string
	PerTenant   bool
	LeaseTTL    time.Duration
	MaxAttempts int
	Paused      bool
	SeenAt      time.Time

	LaneCount int
	Lanes     []Lane // in a list of jobs, the few whose ticks are oldest
}

// Unattended reports whether no replica seems to be running the job.
func (j Job) Unattended(now time.Time) bool { return now.Sub(j.SeenAt) > silence }

// Lane is a job for one tenant. A job that is not per tenant has one, with no tenant.
type Lane struct {
	Job         string
	Tenant      string
	Resource    string
	Claimed     bool // the resource has a timeline
	NextTick    *time.Time
	Overdue     bool
	Failures    int
	DueAt       *time.Time // after a failure, the retry
	LastTick    *time.Time
	LastOutcome string
	LastError   string
	RequestedAt *time.Time // of a run that an operator asked for and that has not ended
	Lease       Lease
}

// Lease is what Redis says of a lease.
type Lease struct {
	Known    bool   // Redis answered
	Owner    string // "" while it is free
	Left     time.Duration
	Token    int64 // 0 until the holder has claimed its resource
	Recorded bool  // the holder has an execution to show
}
