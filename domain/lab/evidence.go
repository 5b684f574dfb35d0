package lab

import (
	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// Layer is one of the four parts of the architecture.
type Layer string

// The layers.
const (
	API          Layer = "API"
	Coordination Layer = "COORDINATION"
	Database     Layer = "DATABASE"
	External     Layer = "EXTERNAL_EFFECT"
)

// Evidence is what one move did.
type Evidence struct {
	Events      []Event
	Comparisons []Comparison
	Traffic     []Exchange
	Code        []Symbol // what ran, in the order in which it was first seen
	// Naive lists the missing safeguards whose replacements behaved differently from the real code.
	Naive []scenario.Safeguard
}

// EventKind is a call on one of the engine's ports, or a change to the world.
type EventKind string

// The kinds of event.
const (
	LeadEvent       EventKind = "LEAD"
	AcquireEvent    EventKind = "ACQUIRE"
	RaiseEvent      EventKind = "RAISE_COUNTER"
	ClaimEvent      EventKind = "CLAIM"
	ReadEvent       EventKind = "READ"
	CheckLeaseEvent EventKind = "CHECK_LEASE"
	CommitEvent     EventKind = "COMMIT"
	SettleEvent     EventKind = "SETTLE"
	ReleaseEvent    EventKind = "RELEASE"

	ClaimEffectEvent    EventKind = "CLAIM_EFFECT"
	SendEvent           EventKind = "SEND"
	LookUpEvent         EventKind = "LOOK_UP"
	CompleteEffectEvent EventKind = "COMPLETE_EFFECT"
	ApplyEvent          EventKind = "APPLY" // a new line in the provider's ledger

	FreezeEvent          EventKind = "FREEZE"
	CrashEvent           EventKind = "CRASH"
	DropCommitReplyEvent EventKind = "DROP_COMMIT_REPLY"
	ExpireEvent          EventKind = "EXPIRE"
	LoseCounterEvent     EventKind = "LOSE_COUNTER"
	DropReplyEvent       EventKind = "DROP_REPLY"
	ExpireEffectsEvent   EventKind = "EXPIRE_EFFECTS"
	AuthorityEvent       EventKind = "CHANGE_AUTHORITY"
)

// Event is one call and its answer. Fields that do not apply to its kind are zero.
type Event struct {
	Kind  EventKind
	Actor string
	Owner engine.Owner
	Token engine.Token
	Lease engine.LeaseKind

	Reason engine.Reason // of a refusal
	Missed bool          // there was no lease, no effect, no commit or no reply

	Value       int64        // what was read or written
	Writes      bool         // a commit has a value to speak of
	RegionEpoch int64        // what a worker read when it started
	Epoch       int64        // the namespace epoch that a claim read
	Floor       engine.Token // what the counter was raised above

	Effect    string // a business key; for a commit, the one that it enqueued
	Operation engine.OperationID
	Attempt   int    // at an effect, from 1
	Answer    string // a provider's, or the state that the outbox stored
	Due       int    // how many effects became due
	Applied   int    // how many lines the ledger has now

	Authority invariant.Authority // after a change
}

// IsFault reports whether something went wrong in the event. Announcing a lost reply is not yet a fault.
func (e Event) IsFault() bool {
	switch e.Kind {
	case CrashEvent, ExpireEvent, LoseCounterEvent, AuthorityEvent:
		return true
	case CommitEvent, SendEvent:
		return e.Missed
	default:
		return false
	}
}

// Comparison is a check as PostgreSQL evaluated it just before a claim or a commit.
type Comparison struct {
	During   EventKind
	Check    engine.Check
	Values   string
	Holds    bool
	Enforced bool // false if a removed safeguard kept it out of the transaction
}

// Exchange is a command that went to a server, and its reply.
type Exchange struct {
	Layer   Layer
	Command string
	Reply   string
	Failed  bool
	Skipped bool // sent in a batch behind a statement that failed
}

// IsFence reports whether this is the textbook rule, incoming > last accepted.
func (c Comparison) IsFence() bool { return c.Check == engine.CheckFence }
