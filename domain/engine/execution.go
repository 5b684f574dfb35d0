package engine

import (
	"crypto/rand"
	"net/url"
	"time"
)

// Token is the ordered number that Redis issues with a resource lease. Zero is none.
type Token int64

// Owner is the opaque identity of one execution, and so of the leases it holds.
type Owner string

// RandomOwner is the source of owners outside the lab.
func RandomOwner() Owner { return Owner(rand.Text()) }

// Request asks for one tick or trigger of a job.
type Request struct {
	Job      string
	Key      string // the tick or trigger key; it commits at most once
	Resource string // the conflict key, shared by every job that writes the same data
	Authority

	// The rest is optional.
	Declared string    // the resource as the job names it, without a tenant
	At       time.Time // the tick; without one it is the time of the key's first claim
	Turn     *Turn     // of the queue's entry, if it runs for one
}

// Authority is what the worker believed when it was triggered. PostgreSQL
// compares it with the present. A zero Tenant, Region or Version is not checked.
type Authority struct {
	Tenant      string
	Revision    int64 // of the tenant's membership
	Region      string
	RegionEpoch int64
	Version     int // of the writer, and of the checkpoints that it writes
}

// Leadership names the leader lease. Escaping keeps job "a/b" apart from job "a" of tenant "b".
func (r Request) Leadership() string {
	if r.Tenant == "" {
		return url.PathEscape(r.Job)
	}
	return url.PathEscape(r.Job) + "/" + url.PathEscape(r.Tenant)
}

// Execution is one worker's attempt at a request.
type Execution struct {
	Request
	Start
	Owner   Owner
	Token   Token
	Batches int  // commits that have landed
	Done    bool // the final commit has landed, whatever failed after it
	State   State
	Reason  Reason
	Detail  string

	Permanent bool // the job failed, and said that a retry is of no use
}

// Start is what the store gave an execution with its claim.
type Start struct {
	ID        int64     // rises from one claim on a resource to the next
	StartedAt time.Time // by the store's clock
	Epoch     int64     // of the namespace

	Declaration int64 // the revision of what is stored about the job's resource
	Missed      int   // ticks that the claim passed over, and stored as missed

	// From the tick's record.
	Tick           time.Time
	Attempt        int  // 1, and the failures since its checkpoint last changed
	EarlierBatches int  // that other executions committed
	Resumed        bool // it had been given up, and runs by hand
}

// State is how far an execution has come.
type State string

// An execution without effects ends at Committed. One with effects goes on to
// Completed when each of them is final.
const (
	Requested              State = "REQUESTED"
	LeaderAcquired         State = "LEADER_ACQUIRED"
	FenceAcquired          State = "FENCE_ACQUIRED"
	Running                State = "RUNNING"
	Committed              State = "COMMITTED"
	EffectPending          State = "EFFECT_PENDING"
	ReconciliationRequired State = "RECONCILIATION_REQUIRED"
	ManualReview           State = "MANUAL_REVIEW"
	Completed              State = "COMPLETED"
	Skipped                State = "SKIPPED"
	Rejected               State = "REJECTED"
	Failed                 State = "FAILED"
)

// HasCommitted reports whether s is Committed or a state that follows it.
func (s State) HasCommitted() bool {
	switch s {
	case Committed, EffectPending, ReconciliationRequired, ManualReview, Completed:
		return true
	default:
		return false
	}
}
