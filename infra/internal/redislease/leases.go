// Package redislease keeps the engine's leases and token counters in Redis.
//
// Each script uses the keys of one hash slot. So it works alike on one server,
// on a cluster and behind a proxy that shards, and need not know which it has.
package redislease

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/coalesce"
)

// counterTTL is how long an unused counter stays. A lost one heals from PostgreSQL,
// at the cost of a few round trips, which this spares even a monthly job.
const counterTTL = 35 * 24 * time.Hour

// Leases implements [engine.Leases] under one key prefix, which must hold no braces.
type Leases struct {
	Client redis.Cmdable
	Prefix string

	idle   chan func()                   // to goroutines that wait for a call; nil starts a new one for each
	shared *coalesce.Group[call, string] // nil sends each call alone
}

var _ engine.Leases = Leases{}

// New returns Leases that reuse their goroutines, and share round trips. A client with several
// servers shares none, since its pipeline would keep every lease waiting for a server that is down.
func New(client redis.Cmdable, prefix string) Leases {
	l := Leases{Client: client, Prefix: prefix, idle: make(chan func())}
	if _, oneServer := client.(*redis.Client); oneServer {
		l.shared = l.share()
	}
	return l
}

// ProductionPrefix is the Prefix of a service's namespace.
func ProductionPrefix(namespace string) string { return "jobsafety:" + namespace }

// LeaseKey is a hash of the lease's owner and, for a resource, its token.
func (l Leases) LeaseKey(kind engine.LeaseKind, name string) string {
	return l.slot(kind, name) + ":lease"
}

// CounterKey holds the last token issued for a resource.
func (l Leases) CounterKey(resource string) string {
	return l.slot(engine.ResourceLease, resource) + ":counter"
}

// slot gives a resource's keys one hash tag, as a script on Redis Cluster needs.
// The kind keeps the tag from being empty, whatever braces the name holds.
func (l Leases) slot(kind engine.LeaseKind, name string) string {
	return l.Prefix + ":{" + string(kind) + ":" + name + "}"
}

// Acquire implements [engine.Leases].
func (l Leases) Acquire(ctx context.Context, leader, resource engine.Lease) (engine.Token, error) {
	if err := l.Lead(ctx, leader); err != nil {
		return 0, err
	}
	return l.Take(ctx, resource)
}

// Lead takes a leader lease, or returns LeaderContended.
func (l Leases) Lead(ctx context.Context, lease engine.Lease) error {
	_, err := l.run(ctx, leadScript, lease, engine.LeaderContended, lease.TTL.Milliseconds())
	return err
}

// Take takes a resource lease and the next token, or returns FenceContended.
func (l Leases) Take(ctx context.Context, lease engine.Lease) (engine.Token, error) {
	return parseToken(l.run(ctx, acquireScript, lease, engine.FenceContended, lease.TTL.Milliseconds(), counterTTL.Milliseconds()))
}

// Raise implements [engine.Leases].
func (l Leases) Raise(ctx context.Context, lease engine.Lease, floor engine.Token) (engine.Token, error) {
	return parseToken(l.run(ctx, raiseScript, lease, engine.ErrLeaseLost, int64(floor), counterTTL.Milliseconds()))
}

// Renew implements [engine.Leases].
func (l Leases) Renew(ctx context.Context, lease engine.Lease) error {
	_, err := l.run(ctx, renewScript, lease, engine.ErrLeaseLost, lease.TTL.Milliseconds())
	return err
}

// Release implements [engine.Leases], in one round trip.
func (l Leases) Release(ctx context.Context, leases ...engine.Lease) error {
	release := call{script: releaseScript}
	for _, lease := range leases {
		release.leases = append(release.leases, invocation{[]string{l.LeaseKey(lease.Kind, lease.Name)}, []any{string(lease.Owner)}})
	}
	_, err := l.send(ctx, release)
	return err
}

// run returns the script's reply, or refused if it answers nil.
func (l Leases) run(ctx context.Context, s script, lease engine.Lease, refused error, numbers ...int64) (string, error) {
	keys, args := []string{l.LeaseKey(lease.Kind, lease.Name)}, []any{string(lease.Owner)}
	if lease.Kind == engine.ResourceLease {
		keys = append(keys, l.CounterKey(lease.Name))
	}
	for _, number := range numbers {
		args = append(args, number)
	}
	c := call{script: s, leases: []invocation{{keys, args}}}
	if s.name == leadScript.name || s.name == acquireScript.name {
		c.left = ctx.Err
	}
	reply, err := l.send(ctx, c)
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
