package jobs

import "github.com/jobsafety/jobsafety/domain/engine"

// Result is how an execution ended.
type Result struct {
	State  State
	Reason Reason // empty if it committed
	Token  int64  // 0 if it got none
}

// State is where an execution ended.
type State = engine.State

// Committed says nothing of the execution's effects, which are delivered later.
const (
	Committed State = engine.Committed
	Skipped   State = engine.Skipped
	Rejected  State = engine.Rejected
	Failed    State = engine.Failed
)

// Reason says why an execution did not commit. It is an error, so both
// errors.Is(err, jobs.StaleFence) and errors.AsType[jobs.Reason](err) work.
type Reason = engine.Reason //nolint:errname // a stored value first, and an error second

// The reasons, by the state that they lead to: skipped, rejected, failed.
//
//nolint:errname // named as they are stored and shown
const (
	LeaderContended Reason = engine.LeaderContended // the job is running elsewhere
	FenceContended  Reason = engine.FenceContended  // another job holds the resource
	AlreadyDone     Reason = engine.AlreadyDone     // the tick or key has committed before

	StaleFence          Reason = engine.StaleFence          // a newer execution has claimed the resource
	StaleMembership     Reason = engine.StaleMembership     // the tenant is not active, or changed meanwhile
	WrongRegion         Reason = engine.WrongRegion         // Config.Region is not the write home
	IncompatibleVersion Reason = engine.IncompatibleVersion // the rollout markers exclude Config.Version
	StaleNamespace      Reason = engine.StaleNamespace      // the namespace epoch advanced meanwhile

	FenceBackendFailure Reason = engine.FenceBackendFailure // Redis or PostgreSQL failed, or a lease was lost
	DomainFailure       Reason = engine.DomainFailure       // the job failed, panicked or timed out
)

// ErrOutcomeUnknown means that PostgreSQL did not say in time whether a commit
// has landed for good. Running the same key again is safe.
var ErrOutcomeUnknown = engine.ErrOutcomeUnknown

// ErrLeaseLost means that an execution was stopped because it could not keep its leases: Redis
// did not renew them, or its replica could not use PostgreSQL. It comes with [FenceBackendFailure],
// and is the [context.Cause] of Work's context.
var ErrLeaseLost = engine.ErrLeaseLost
