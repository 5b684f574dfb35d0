package engine

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// keeper renews an execution's leases, and cancels its context before one can have lapsed.
// It also does so, and stops renewing, if the replica could not commit: a healthy one should take over.
type keeper struct {
	leases   Leases
	health   *Health
	cancel   context.CancelCauseFunc
	held     []Lease // last taken first
	renewals *time.Timer
}

func keepLeases(ctx context.Context, leases Leases, health *Health) (context.Context, *keeper) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, &keeper{leases: leases, health: health, cancel: cancel}
}

// acquire takes both leases, and keeps them alive from then on.
func (k *keeper) acquire(ctx context.Context, leader, resource Lease) (Token, error) {
	asked := time.Now()
	token, err := k.leases.Acquire(ctx, leader, resource)
	switch {
	case errors.Is(err, LeaderContended):
	case errors.Is(err, FenceContended):
		k.held = []Lease{leader}
	default: // also after a failure: Redis may have granted them and lost the reply
		k.held = []Lease{resource, leader}
	}
	if err == nil { // a short execution ends before its first renewal, and so costs no goroutine
		k.renewals = time.AfterFunc(leader.TTL/3-time.Since(asked), func() {
			if k.health != nil {
				go k.health.probeUntilStalled(ctx, leader.TTL/3, k.surrender)
			}
			go k.renew(ctx, leader, asked)
			k.renew(ctx, resource, asked)
		})
	}
	return token, err
}

func (k *keeper) surrender(cause error) {
	k.cancel(fmt.Errorf("%w: this replica could not use PostgreSQL: %s", ErrLeaseLost, cause.Error()))
}

// awaitStore gives the leases up unless answered is called within a third of their TTL. It is for
// the calls after a failed commit, which has already shown that the replica may be the trouble.
func (k *keeper) awaitStore() (answered func() bool) {
	if k.health == nil {
		return func() bool { return true }
	}
	return time.AfterFunc(k.held[0].TTL/3, func() { k.surrender(errors.New("it did not say in time what became of a commit")) }).Stop
}

// renew counts a lease's life from the moment that it was asked for, which is
// no later than Redis counts it from. The alarm is a timer of its own, so it
// rings on time even if the Redis client ignores its deadline.
func (k *keeper) renew(ctx context.Context, lease Lease, asked time.Time) {
	trusted := lease.TTL - lease.TTL/10 // the margin covers clock drift and scheduling
	lost := func() { k.cancel(fmt.Errorf("%s lease %q: %w", lease.Kind, lease.Name, ErrLeaseLost)) }
	alarm := time.AfterFunc(trusted-time.Since(asked), lost)
	defer alarm.Stop()

	for pause := time.Duration(0); sleep(ctx, pause); {
		asked = time.Now()
		call, done := context.WithTimeout(ctx, lease.TTL/4)
		err := k.leases.Renew(call, lease)
		done()
		switch {
		case err == nil:
			alarm.Reset(trusted - time.Since(asked))
			pause = lease.TTL/3 - time.Since(asked)
		case errors.Is(err, ErrLeaseLost):
			lost()
		default:
			pause = lease.TTL / 20
		}
	}
}

// release frees the leases in reverse order. A failure costs a successor one TTL and nothing else.
func (k *keeper) release(ctx context.Context) {
	k.cancel(nil)
	if k.renewals != nil {
		k.renewals.Stop()
	}
	if len(k.held) > 0 {
		ctx, done := cleanupContext(ctx)
		defer done()
		_ = k.leases.Release(ctx, k.held...)
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
