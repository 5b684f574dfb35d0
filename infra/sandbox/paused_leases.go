package sandbox

import (
	"context"
	"errors"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
)

// pausedLeases parks an actor before each call to Redis, and records the answer.
type pausedLeases struct {
	*actor
	real redislease.Leases
}

// Acquire parks before each lease: on a cluster they are two calls, so others may act in between.
func (p pausedLeases) Acquire(_ context.Context, leader, resource engine.Lease) (engine.Token, error) {
	if err := p.pause(scenario.Start); err != nil {
		return 0, err
	}
	if err := p.record(lab.Event{Kind: lab.LeadEvent, Lease: leader.Kind}, p.real.Lead(p.life, leader)); err != nil {
		return 0, err
	}
	if err := p.pause(scenario.Leading); err != nil {
		return 0, err
	}
	token, err := p.real.Take(p.life, resource)
	return token, p.record(lab.Event{Kind: lab.AcquireEvent, Lease: resource.Kind, Token: token}, err)
}

func (p pausedLeases) Raise(_ context.Context, lease engine.Lease, floor engine.Token) (engine.Token, error) {
	if err := p.pause(scenario.Behind); err != nil {
		return 0, err
	}
	p.raised = true
	token, err := p.real.Raise(p.life, lease, floor)
	return token, p.record(lab.Event{Kind: lab.RaiseEvent, Token: token, Value: int64(floor)}, err)
}

// Renew is reached only by a naive variant: the engine's first renewal is due long after the sandbox has gone.
func (p pausedLeases) Renew(_ context.Context, lease engine.Lease) error {
	if err := p.life.Err(); err != nil {
		return err
	}
	return p.record(lab.Event{Kind: lab.CheckLeaseEvent}, p.real.Renew(p.life, lease))
}

// Release parks before each lease: a pipeline is not atomic, so others may act in between.
func (p pausedLeases) Release(_ context.Context, leases ...engine.Lease) (err error) {
	for _, lease := range leases {
		err = errors.Join(err, p.release(lease))
	}
	return err
}

func (p pausedLeases) release(lease engine.Lease) error {
	point := scenario.Committed
	if lease.Kind == engine.LeaderLease {
		point = scenario.Released
	}
	if err := p.pause(point); err != nil {
		return err
	}
	gone := p.world.expired[heldLease{lease.Kind, lease.Owner}]
	return p.record(lab.Event{Kind: lab.ReleaseEvent, Lease: lease.Kind, Missed: gone}, p.real.Release(p.life, lease))
}
