package engine

import (
	"errors"
	"fmt"
)

// Reason says why an execution did not commit. It is an error, so
// errors.Is(err, StaleFence) and errors.As both work.
type Reason string //nolint:errname // a stored value first, and an error second

// The reasons, by the state that they lead to: skipped, rejected, failed.
//
//nolint:errname // named as they are stored and shown
const (
	LeaderContended Reason = "LEADER_CONTENDED"
	FenceContended  Reason = "FENCE_CONTENDED"
	AlreadyDone     Reason = "ALREADY_DONE"

	StaleFence          Reason = "STALE_FENCE"
	StaleMembership     Reason = "STALE_MEMBERSHIP"
	WrongRegion         Reason = "WRONG_REGION"
	IncompatibleVersion Reason = "INCOMPATIBLE_VERSION"
	StaleNamespace      Reason = "STALE_NAMESPACE"

	FenceBackendFailure Reason = "FENCE_BACKEND_FAILURE"
	DomainFailure       Reason = "DOMAIN_FAILURE"
)

var meanings = map[Reason]string{
	LeaderContended:     "another worker leads this job",
	FenceContended:      "another worker holds the resource",
	AlreadyDone:         "this tick or trigger has already committed",
	StaleFence:          "a newer worker has claimed the resource",
	StaleMembership:     "the tenant was removed or changed",
	WrongRegion:         "this region is not the current write home",
	IncompatibleVersion: "the rollout does not allow this writer version",
	StaleNamespace:      "the namespace epoch has advanced",
	FenceBackendFailure: "Redis or PostgreSQL failed",
	DomainFailure:       "the job failed",
}

func (r Reason) Error() string { return string(r) + ": " + meanings[r] }

// State is where an execution ends for this reason.
func (r Reason) State() State {
	switch r {
	case LeaderContended, FenceContended, AlreadyDone:
		return Skipped
	case FenceBackendFailure, DomainFailure:
		return Failed
	default:
		return Rejected
	}
}

// ReasonOf returns the reason that err carries, or "" if it carries none.
func ReasonOf(err error) Reason {
	reason, _ := errors.AsType[Reason](err)
	return reason
}

// because gives err a reason.
func because(reason Reason, err error) error { return fmt.Errorf("%w: %w", reason, err) }

var (
	// ErrLeaseLost means that a lease is no longer this owner's, or may not be.
	ErrLeaseLost = errors.New("the lease was lost")
	// ErrOutcomeUnknown means that a commit failed and PostgreSQL could not be asked
	// whether it landed. Repeating the request under the same key is safe.
	ErrOutcomeUnknown = errors.New("it is unknown whether the commit landed")
	// ErrAlreadyCommitted means that a run was used after its final commit. That fails the execution.
	ErrAlreadyCommitted = errors.New("the run has already made its final commit")
	// ErrCommitInProgress refuses a commit inside, or beside, another of the same run.
	ErrCommitInProgress = errors.New("the run is already in a commit; make them one after another")
	// ErrStoreUnavailable marks a failure of a connection or of the engine's own statements. It is never the job's.
	ErrStoreUnavailable = errors.New("PostgreSQL is unavailable")
	// ErrInterrupted is an [ErrStoreUnavailable] that struck while the job was using PostgreSQL.
	// The job may have caused it, so a key is excused only a few in a row.
	ErrInterrupted = fmt.Errorf("%w to the job", ErrStoreUnavailable)
	// ErrIdled marks a connection that PostgreSQL closed because of the job. It looks like an outage, and is none.
	ErrIdled = errors.New("the transaction was idle for longer than idle_in_transaction_session_timeout")
	// ErrDeadlock marks a commit that PostgreSQL rolled back to break a deadlock. It certainly did not land.
	ErrDeadlock = errors.New("the commit lost a deadlock")
)
