package sandbox

import (
	"context"
	"errors"
	"slices"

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

// Acquire is production's own call, unless the move ends between the two leases.
// They are two commands, so others may act in between.
func (p pausedLeases) Acquire(_ context.Context, leader, resource engine.Lease) (engine.Token, error) {
	if err := p.pause(scenario.Start); err != nil {
		return 0, err
	}
	lead := lab.Event{Kind: lab.LeadEvent, Lease: leader.Kind, RegionEpoch: p.world.authority.RegionEpoch}
	if p.passes(scenario.Leading) {
		p.world.recorder.Function(p.real.Acquire) // its commands go out from another goroutine
		token, err := p.real.Acquire(p.life, leader, resource)
		if errors.Is(err, engine.LeaderContended) {
			return 0, p.record(lead, err)
		}
		_ = p.record(lead, nil) // it passes on the error that it is given
		return token, p.record(lab.Event{Kind: lab.AcquireEvent, Lease: resource.Kind, Token: token}, err)
	}
	if err := p.record(lead, p.real.Lead(p.life, leader)); err != nil {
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
	return token, p.record(lab.Event{Kind: lab.RaiseEvent, Token: token, Floor: floor}, err)
}

// Renew is reached only by a naive variant: the engine's first renewal is due long after the sandbox has gone.
func (p pausedLeases) Renew(_ context.Context, lease engine.Lease) error {
	if err := p.life.Err(); err != nil {
		return err
	}
	return p.record(lab.Event{Kind: lab.CheckLeaseEvent}, p.real.Renew(p.life, lease))
}

// Release is production's own call too, unless the move ends between the two leases.
func (p pausedLeases) Release(_ context.Context, leases ...engine.Lease) error {
	for len(leases) > 0 {
		point, together := scenario.Committed, 1
		if leases[0].Kind == engine.LeaderLease {
			point = scenario.Released
		}
		if err := p.pause(point); err != nil {
			return err
		}
		if p.passes(scenario.Released) {
			together = len(leases)
		}
		if err := p.release(leases[:together]); err != nil {
			return err
		}
		leases = leases[together:]
	}
	return nil
}

// release first asks Redis which of the leases are still the actor's, because the engine does not care to know.
func (p pausedLeases) release(leases []engine.Lease) error {
	keys, err := p.world.readKeys(p.life)
	if err == nil {
		err = p.real.Release(p.life, leases...)
	}
	if err != nil {
		return p.check(err)
	}
	for _, lease := range leases {
		held := slices.ContainsFunc(keys, func(k redisKey) bool { return k.Kind == lease.Kind && k.Owner == lease.Owner })
		_ = p.record(lab.Event{Kind: lab.ReleaseEvent, Lease: lease.Kind, Missed: !held}, nil) // as above
	}
	return nil
}
