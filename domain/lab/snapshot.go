package lab

import (
	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// Snapshot is the state of one world: what its servers hold, and where its actors are.
type Snapshot struct {
	Summaries   []SummaryRow
	Resources   []ResourceRow
	Executions  []ExecutionRow // oldest first
	Checkpoints []CheckpointRow
	Effects     []EffectRow
	Authority   invariant.Authority
	Keys        []RedisKey
	Ledger      []LedgerLine

	Actors           []ActorState // the workers that have started, and the relay during an attempt
	DropsReply       bool         // the provider will lose its next reply
	DropsCommitReply bool         // the next commit will lose its reply
	Nonces           int          // how many ids and keys the lab has made up
}

// ActorState is a worker's latest execution, or the relay's current attempt.
type ActorState struct {
	Name      string
	At        scenario.Point
	Owner     engine.Owner
	Committed bool   // it has ended, and knows that it committed
	Memory    string // what it has learned that none of its events shows yet
}

// Actor finds an actor. One that is not listed is at the start.
func (s Snapshot) Actor(name string) ActorState {
	for _, a := range s.Actors {
		if a.Name == name {
			return a
		}
	}
	return ActorState{Name: name, At: scenario.Start}
}

// Underway reports whether the actor has started and not ended.
func (a ActorState) Underway() bool { return a.At != scenario.Start && a.At != scenario.Done }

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
	Due      bool // a relay could claim it now
	Waiting  bool // it is open, and under a claim or a backoff
	Place    int  // among the open effects, in the order in which relays take them once they are due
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

// Applied counts the ledger's lines for an effect.
func (s Snapshot) Applied(effect string) (times int) {
	for _, line := range s.Ledger {
		if line.Effect == effect {
			times++
		}
	}
	return times
}

// Effect finds an effect in the outbox. It returns the zero row if there is none.
func (s Snapshot) Effect(key string) EffectRow {
	return find(s.Effects, func(row EffectRow) bool { return row.Key == key })
}

func (s Snapshot) execution(owner engine.Owner) ExecutionRow {
	return find(s.Executions, func(row ExecutionRow) bool { return row.Owner == owner })
}
