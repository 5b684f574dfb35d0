package engine

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// claimLimit keeps a replica that reaches Redis, but not PostgreSQL, from holding the leases for long.
	claimLimit = 30 * time.Second
	// cleanupLimit bounds each call that must go on after the job's context has ended.
	cleanupLimit = 5 * time.Second
	// giveWayFor is how long requests from outside the queue leave a resource's lease alone, once the store has
	// refused one for an entry that waits. If each took the lease to find that out, the entry would never get it.
	giveWayFor = 500 * time.Millisecond
)

// Work is a job's code. It may run more than once for a key; its commit lands at most once.
type Work[Tx any] func(ctx context.Context, run *Run[Tx]) error

// Coordinator takes executions through the protocol. It is safe for concurrent use.
type Coordinator[Tx any] struct {
	Leases   Leases
	Store    Store[Tx]
	LeaseTTL time.Duration
	NewOwner func() Owner
	Health   *Health // optional
	// RecordContention stores executions that found a lease taken too. That costs each loser a durable write.
	RecordContention bool

	givingWay sync.Map // its keys are resources
}

// Execute makes one attempt at request. Unless the execution committed, the
// error carries its Reason. Work's error is returned even if it came after the commit.
func (c *Coordinator[Tx]) Execute(ctx context.Context, request Request, work Work[Tx]) (Execution, error) {
	e, release, err := c.executeAndHold(ctx, request, work)
	release()
	return e, err
}

// executeAndHold is Execute, but keeps the leases until release is called.
func (c *Coordinator[Tx]) executeAndHold(ctx context.Context, request Request, work Work[Tx]) (e Execution, release func(), err error) {
	if _, waitedFor := c.givingWay.Load(request.Resource); waitedFor && request.Turn == nil {
		return Execution{Request: request, State: Skipped, Reason: FenceContended}, func() {}, &endError{FenceContended}
	}
	ctx, held := keepLeases(ctx, c.Leases, c.Health)
	e, err = c.execute(ctx, held, request, work)
	if e.Reason == FenceContended && e.Token != 0 && request.Turn == nil { // it had the lease, so the store refused it
		c.givingWay.Store(request.Resource, true)
		time.AfterFunc(giveWayFor, func() { c.givingWay.Delete(request.Resource) })
	}
	return e, func() { held.release(ctx) }, err
}

func (c *Coordinator[Tx]) execute(ctx context.Context, held *keeper, request Request, work Work[Tx]) (Execution, error) {
	run := &Run[Tx]{store: c.Store, health: c.Health, keeper: held, execution: Execution{Request: request, Owner: c.NewOwner(), State: Requested}}
	run.recordContention = c.RecordContention

	err := c.acquire(ctx, held, &run.execution)
	if err == nil {
		err = c.claim(ctx, run)
	}
	if err != nil {
		return run.end(ctx, err, FenceBackendFailure)
	}

	return run.end(ctx, run.perform(ctx, work), DomainFailure)
}

// acquire takes the leader lease, then the resource lease and its token.
func (c *Coordinator[Tx]) acquire(ctx context.Context, held *keeper, e *Execution) error {
	leader := Lease{Kind: LeaderLease, Name: e.Leadership(), Owner: e.Owner, TTL: c.LeaseTTL}
	token, err := held.acquire(ctx, leader, c.resourceLease(*e))
	if err == nil {
		e.State, e.Token = FenceAcquired, token
	}
	return err
}

// isLed reports whether some execution holds the request's leader lease.
func (c *Coordinator[Tx]) isLed(ctx context.Context, request Request) (bool, error) {
	ctx, held := keepLeases(ctx, c.Leases, nil)
	defer held.release(ctx)
	ctx, done := context.WithTimeout(ctx, c.LeaseTTL)
	defer done()
	err := c.acquire(ctx, held, &Execution{Request: request, Owner: c.NewOwner()})
	if errors.Is(err, LeaderContended) || errors.Is(err, FenceContended) {
		return errors.Is(err, LeaderContended), nil
	}
	return false, err
}

// claim shuts out every older execution before the job reads anything.
func (c *Coordinator[Tx]) claim(ctx context.Context, run *Run[Tx]) error {
	ctx, done := context.WithTimeout(ctx, claimLimit)
	defer done()
	e := &run.execution
	claim, err := c.Store.Claim(ctx, *e, e.ClaimChecks())
	if errors.Is(err, StaleFence) {
		if err = c.heal(ctx, e); err == nil {
			claim, err = c.Store.Claim(ctx, *e, e.ClaimChecks())
		}
	}
	if err != nil {
		return err
	}
	e.State, e.Start, run.checkpoint = Running, claim.Start, claim.Checkpoint
	return nil
}

// heal handles a token that was too low. If the lease is still ours, nobody came
// after us, so Redis must have lost history. If it is not, the refusal was right.
func (c *Coordinator[Tx]) heal(ctx context.Context, e *Execution) error {
	floor, err := c.Store.Floor(ctx, e.Resource)
	if err != nil {
		return err
	}
	token, err := c.Leases.Raise(ctx, c.resourceLease(*e), floor)
	if errors.Is(err, ErrLeaseLost) {
		return StaleFence
	}
	if err != nil {
		return err
	}
	e.Token = token
	return nil
}

func (c *Coordinator[Tx]) resourceLease(e Execution) Lease {
	return Lease{Kind: ResourceLease, Name: e.Resource, Owner: e.Owner, TTL: c.LeaseTTL}
}

// cleanupContext outlives ctx, but not by much.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
}
