package redislease

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// An execution's two leases lie in different slots. On one server a single script
// can still act on both, which saves a round trip. Elsewhere each gets its own.

// New returns Leases that use a single script if client is for one server.
func New(client redis.Cmdable, prefix string) Leases {
	l := Leases{Client: client, Prefix: prefix, idle: make(chan func())}
	if _, single := client.(*redis.Client); single {
		l.sharded = new(atomic.Bool)
	}
	return l
}

// Acquire implements [engine.Leases].
func (l Leases) Acquire(ctx context.Context, leader, resource engine.Lease) (engine.Token, error) {
	if l.unsharded() {
		if token, err := l.acquireBoth(ctx, leader, resource); !l.provesSharded(err) {
			return token, err
		}
	}
	if err := l.Lead(ctx, leader); err != nil {
		return 0, err
	}
	return l.Take(ctx, resource)
}

func (l Leases) acquireBoth(ctx context.Context, leader, resource engine.Lease) (engine.Token, error) {
	keys := []string{l.LeaseKey(resource.Kind, resource.Name), l.CounterKey(resource.Name), l.LeaseKey(leader.Kind, leader.Name)}
	reply, err := l.eval(ctx, bothScript, keys,
		string(resource.Owner), resource.TTL.Milliseconds(), string(leader.Owner), leader.TTL.Milliseconds())
	switch {
	case reply == "contended":
		return 0, engine.LeaderContended
	case errors.Is(err, redis.Nil):
		return 0, engine.FenceContended
	}
	return parseToken(reply, err)
}

// Release implements [engine.Leases].
func (l Leases) Release(ctx context.Context, leases ...engine.Lease) error {
	keys, owners := make([]string, len(leases)), make([]any, len(leases))
	for i, lease := range leases {
		keys[i], owners[i] = l.LeaseKey(lease.Kind, lease.Name), string(lease.Owner)
	}
	if l.unsharded() || len(leases) == 1 {
		if _, err := l.eval(ctx, releaseScript, keys, owners...); !l.provesSharded(err) {
			return err
		}
	}
	_, err := l.await(ctx, releaseScript, func() (string, error) {
		pipeline := l.Client.Pipeline()
		for i := range keys { // by its text, because a pipeline cannot fall back from a hash that the server does not know
			releaseScript.Eval(ctx, pipeline, keys[i:i+1], owners[i])
		}
		_, err := pipeline.Exec(ctx)
		return "", err
	})
	return err
}

func (l Leases) unsharded() bool { return l.sharded != nil && !l.sharded.Load() }

// provesSharded remembers a cluster behind one address, as some managed services offer.
// Such a server refuses before it runs any of the script, so the caller may try again.
func (l Leases) provesSharded(err error) bool {
	if l.sharded == nil || !redis.HasErrorPrefix(err, "CROSSSLOT") {
		return false
	}
	l.sharded.Store(true)
	return true
}
