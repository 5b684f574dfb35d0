// Package redislease keeps the engine's leases and token counters in Redis.
package redislease

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Leases implements [engine.Leases] under one key prefix, which must hold no braces.
type Leases struct {
	Client redis.Cmdable
	Prefix string

	sharded *atomic.Bool // nil counts as true
	idle    chan func()  // to goroutines that wait for a call; nil starts a new one for each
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

// Lead takes a leader lease, or returns LeaderContended.
func (l Leases) Lead(ctx context.Context, lease engine.Lease) error {
	_, err := l.run(ctx, leadScript, lease, engine.LeaderContended, lease.TTL.Milliseconds())
	return err
}

// Take takes a resource lease and the next token, or returns FenceContended.
func (l Leases) Take(ctx context.Context, lease engine.Lease) (engine.Token, error) {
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

// run returns the script's reply, or refused if it answers nil.
func (l Leases) run(ctx context.Context, s script, lease engine.Lease, refused error, number int64) (string, error) {
	keys := []string{l.LeaseKey(lease.Kind, lease.Name)}
	if lease.Kind == engine.ResourceLease {
		keys = append(keys, l.CounterKey(lease.Name))
	}
	reply, err := l.eval(ctx, s, keys, string(lease.Owner), number)
	if errors.Is(err, redis.Nil) {
		return "", refused
	}
	return reply, err
}

func (l Leases) eval(ctx context.Context, s script, keys []string, args ...any) (string, error) {
	return l.await(ctx, s, func() (string, error) { return s.Run(ctx, l.Client, keys, args...).Text() })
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
