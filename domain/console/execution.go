package console

import (
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// NeverFinished is an execution that is stored as running and holds no lease: its worker died or froze.
const NeverFinished engine.State = "NEVER_FINISHED"

// ExecutionStates are the states that a filter can ask for. Committed includes those that follow it.
var ExecutionStates = []engine.State{
	engine.Running, NeverFinished, engine.Committed, engine.EffectPending, engine.ReconciliationRequired,
	engine.ManualReview, engine.Completed, engine.Skipped, engine.Rejected, engine.Failed,
}

// Reasons are those that a filter can ask for.
var Reasons = []engine.Reason{
	engine.StaleFence, engine.StaleMembership, engine.WrongRegion, engine.IncompatibleVersion, engine.StaleNamespace,
	engine.DomainFailure, engine.FenceBackendFailure, engine.LeaderContended, engine.FenceContended, engine.AlreadyDone,
}

// ExecutionFilter narrows the executions. An empty field matches all.
type ExecutionFilter struct {
	Job, Tenant, Resource, Key string
	State                      engine.State
	Reason                     engine.Reason
}

// Execution is one worker's attempt at a tick or trigger.
type Execution struct {
	ID         int64
	Owner      string
	Job        string
	Tenant     string
	Key        string
	Resource   string
	Token      int64
	Batches    int
	State      engine.State
	Reason     engine.Reason
	Detail     Private // after a commit, what the job then returned
	LeaseLost  bool    // it failed because its lease had run out, which is no outage
	Unfenced   bool    // the job returned without calling Commit
	Replica    string
	StartedAt  time.Time
	FinishedAt *time.Time
	Claimed    bool // false if it was turned away before it could read

	// Only on a resource's timeline: the next execution to claim the resource.
	NextOwner string
	NextToken int64
	NextAt    *time.Time
}

// Meaning explains the Reason, or is "".
func (e Execution) Meaning() string {
	switch {
	case e.Reason == "":
		return ""
	case e.State.HasCommitted():
		return "The job returned an error after its commit. The commit stands, and the key does not run again."
	case e.LeaseLost && e.Reason == engine.FenceBackendFailure:
		return "Its lease ran out before it could commit: the replica froze, or could not reach Redis in time. That costs no attempt."
	}
	return e.Reason.Error() + "."
}

// TakenOver reports whether a successor claimed the resource while this execution still had the claim.
func (e Execution) TakenOver() bool {
	if !e.Claimed || e.NextAt == nil || e.State.HasCommitted() {
		return false
	}
	return e.FinishedAt == nil || e.Reason == engine.StaleFence || e.FinishedAt.After(*e.NextAt)
}

// Resource is a conflict key's claim and fence.
type Resource struct {
	Key          string
	ClaimedToken int64
	ClaimedOwner string // "" once revoked
	Fence        int64
	FenceBatch   int
	Lease        Lease
}
