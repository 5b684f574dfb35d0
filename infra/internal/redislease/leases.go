// Package redislease keeps the engine's leases and token counters in Redis.
package redislease

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Leases implements [engine.Leases] under one key prefix, which must hold no braces.
type Leases struct {
	Client redis.Cmdable
	Prefix string
}

var _ engine.Leases = Leases{}

// ProductionPrefix is the Prefix of a service's namespace.
func ProductionPrefix(namespace string) string { return "jobsafety:" + namespace }

// LeaseKey is a hash of the lease's owner and, for a resource, its token.
func (l Leases) LeaseKey(kind engine.LeaseKind, name string) string {
	return l.slot(kind, name) + ":lease"
}

// CounterKey holds the last token issued for a resource. It has no TTL.
func (l Leases) CounterKey(resource string) string {
	return l.slot(engine.ResourceLease, resource) + ":counter"
}

// slot gives a resource's keys one hash tag, as a script on Redis Cluster needs.
// The kind keeps the tag from being empty, whatever braces the name holds.
func (l Leases) slot(kind engine.LeaseKind, name string) string {
	return l.Prefix + ":{" + string(kind) + ":" + name + "}"
}

// Lead implements [engine.Leases].
func (l Leases) Lead(ctx context.Context, lease engine.Lease) error {
	_, err := l.run(ctx, leadScript, lease, engine.LeaderContended, lease.TTL.Milliseconds())
	return err
}

// Acquire implements [engine.Leases].
func (l Leases) Acquire(ctx context.Context, lease engine.Lease) (engine.Token, error) {
	return parseToken(l.run(ctx, acquireScript, lease, engine.FenceContended, lease.TTL.Milliseconds()))
}

// Raise implements [engine.Leases].
func (l Leases) Raise(ctx context.Context, lease engine.Lease, floor engine.Token) (engine.Token, error) {
	return parseToken(l.run(ctx, raiseScript, lease, engine.ErrLeaseLost, int64(floor)))
}

// Renew implements [engine.Leases].
func (l Leases) Renew(ctx context.Context, lease engine.Lease) error {
	_, err := l.run(ctx, renewScript, lease, engine.ErrLeaseLost, lease.TTL.Milliseconds())
	return err
}

// Release implements [engine.Leases].
func (l Leases) Release(ctx context.Context, leases ...engine.Lease) error {
	release := func(eval func(context.Context, redis.Scripter, []string, ...any) *redis.Cmd) error {
		pipeline := l.Client.Pipeline()
		for _, lease := range leases {
			eval(ctx, pipeline, []string{l.LeaseKey(lease.Kind, lease.Name)}, string(lease.Owner))
		}
		_, err := pipeline.Exec(ctx)
		return err
	}
	_, err := await(ctx, releaseScript, func() (string, error) {
		err := release(releaseScript.EvalSha)
		if redis.HasErrorPrefix(err, "NOSCRIPT") { // a pipeline does not fall back by itself
			err = release(releaseScript.Eval)
		}
		return "", err
	})
	return err
}

// run returns the script's reply, or refused if it answers nil.
func (l Leases) run(ctx context.Context, s script, lease engine.Lease, refused error, number int64) (string, error) {
	keys := []string{l.LeaseKey(lease.Kind, lease.Name)}
	if lease.Kind == engine.ResourceLease {
		keys = append(keys, l.CounterKey(lease.Name))
	}
	reply, err := await(ctx, s, func() (string, error) { return s.Run(ctx, l.Client, keys, string(lease.Owner), number).Text() })
	if errors.Is(err, redis.Nil) {
		return "", refused
	}
	return reply, err
}

func parseToken(reply string, err error) (engine.Token, error) {
	if err != nil {
		return 0, err
	}
	token, err := strconv.ParseInt(reply, 10, 64)
	if err != nil || token <= 0 {
		return 0, fmt.Errorf("redis issued %q, which is no token; delete the resource's counter and it will heal", reply)
	}
	return engine.Token(token), nil
}
