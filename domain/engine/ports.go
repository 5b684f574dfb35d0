package engine

import (
	"context"
	"time"
)

// LeaseKind tells the two leases of an execution apart.
type LeaseKind string

// The kinds, in the order in which they are taken.
const (
	LeaderLease   LeaseKind = "leader"
	ResourceLease LeaseKind = "resource"
)

// Lease identifies a lease and the owner that acts on it.
type Lease struct {
	Kind  LeaseKind
	Name  string
	Owner Owner
	TTL   time.Duration
}

// Leases is the coordination port. Every call is bound to the lease's owner, and may be repeated.
type Leases interface {
	// Acquire takes the leader lease, or returns LeaderContended. Then it takes the resource
	// lease and the next token, or returns FenceContended and keeps the first.
	Acquire(ctx context.Context, leader, resource Lease) (Token, error)
	// Raise gives a resource lease's holder a token above floor, or returns ErrLeaseLost.
	Raise(ctx context.Context, lease Lease, floor Token) (Token, error)
	// Renew restarts the TTL, or returns ErrLeaseLost.
	Renew(ctx context.Context, lease Lease) error
	// Release frees each lease that is still its owner's, in one round trip.
	Release(ctx context.Context, leases ...Lease) error
}

// Store is the database port. Tx is what a job writes through. A check that
// fails is returned as its Reason, and then nothing was stored.
type Store[Tx any] interface {
	// Claim makes the execution the resource's only possible writer, and stores it as running.
	Claim(ctx context.Context, execution Execution, checks []Check) (Claim, error)
	// Floor is the highest token that the resource has seen.
	Floor(ctx context.Context, resource string) (Token, error)
	// Commit runs write and the checks in one transaction. After an error that
	// is not a Reason, only Settle can say whether it landed.
	Commit(ctx context.Context, commit Commit, checks []Check, write func(Tx) error) error
	// Settle revokes the execution's claim unless its latest commit, which Batches
	// counts, has landed. Then it reports what became of its commits.
	Settle(ctx context.Context, execution Execution) (Settlement, error)
	// Record revokes the claim of an execution that ended without committing, and stores
	// how it ended. It returns once that, and so every commit before it, is durable.
	Record(ctx context.Context, execution Execution) error
}

// Claim is what a successful claim read.
type Claim struct {
	Start
	Checkpoint []byte // left by an earlier execution of the same key, or nil
}

// Commit is one fenced transaction. Execution.Batches counts it already.
type Commit struct {
	Execution
	Checkpoint []byte
	Final      bool // the key is done
	Implicit   bool // the job returned without making it
}

// Settlement is what PostgreSQL knows once no commit of the execution can land any more.
type Settlement struct {
	Batches    int
	Superseded bool // another execution had claimed the resource
}
