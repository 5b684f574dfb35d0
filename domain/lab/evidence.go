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

	Reached   scenario.Point // where the move's actor is now
	Succeeded bool           // it has ended, and knows that it committed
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
	// Value is what was read or written, the epoch of a claim, the floor of a
	// raise, the number of an attempt, or a count of effects or of settled commits.
	Value     int64
	Reason    engine.Reason // of a refusal
	Missed    bool          // there was no lease, no effect or no reply
	Effect    string        // a business key; for a commit, the one that it enqueued
	Operation engine.OperationID
	Answer    string               // a provider's, or the state that the outbox stored
	Authority *invariant.Authority // after a change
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

// Snapshot is what the servers hold for one world.
type Snapshot struct {
	Summaries   []SummaryRow
	Resources   []ResourceRow
	Executions  []ExecutionRow // oldest first
	Checkpoints []CheckpointRow
	Effects     []EffectRow
	Authority   invariant.Authority
	Keys        []RedisKey
	Ledger      []LedgerLine
}

// SummaryRow is business state.
type SummaryRow struct {
	Resource string
	Value    int64
	Writers  []engine.Owner
}

// ResourceRow is a claim and a fence.
type ResourceRow struct {
	Resource     string
	ClaimedToken engine.Token
	ClaimedOwner engine.Owner
	Fence        engine.Token
}

// ExecutionRow is a stored execution.
type ExecutionRow struct {
	Owner              engine.Owner
	Job, Key, Resource string
	Token              engine.Token
	State              engine.State
	Reason             engine.Reason
}

// CheckpointRow is the progress of a tick or trigger.
type CheckpointRow struct {
	Job, Key string
	Owner    engine.Owner
	Done     bool
}

// EffectRow is an outbox entry, with its receipt if it has one.
type EffectRow struct {
	Key      string
	Owner    engine.Owner
	State    engine.EffectState
	Attempts int
	Receipt  string
}

// RedisKey is a lease or a counter. Owner and Token are zero while the key does not exist.
type RedisKey struct {
	Region string
	Kind   engine.LeaseKind // "" for a counter
	Name   string
	Owner  engine.Owner
	Token  engine.Token
}

// LedgerLine is one application of an effect by the provider.
type LedgerLine struct {
	Operation engine.OperationID
	Effect    string
}

// IsFence reports whether this is the textbook rule, incoming > last accepted.
func (c Comparison) IsFence() bool { return c.Check == engine.CheckFence }
