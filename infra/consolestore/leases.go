package consolestore

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
)

// leaseLimit leaves a page the time to finish without Redis.
const leaseLimit = 2 * time.Second

// leases asks Redis about each name in one round trip. A lease that it cannot read is not Known.
func (r *reader) leases(ctx context.Context, kind engine.LeaseKind, names []string) []console.Lease {
	leases := make([]console.Lease, len(names))
	if len(names) == 0 || r.store.backend.Health(ctx).Err() != nil {
		return leases
	}
	ctx, done := context.WithTimeout(ctx, leaseLimit)
	defer done()

	keys, pipe := redislease.Leases{Prefix: redislease.ProductionPrefix(r.scope.Namespace)}, r.store.redis.Pipeline()
	owners, left := make([]*redis.StringCmd, len(names)), make([]*redis.DurationCmd, len(names))
	for i, name := range names {
		key := keys.LeaseKey(kind, name)
		owners[i], left[i] = pipe.HGet(ctx, key, "owner"), pipe.PTTL(ctx, key)
	}
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return leases
	}
	for i := range leases {
		owner, err := owners[i].Result()
		leases[i] = console.Lease{Known: err == nil || errors.Is(err, redis.Nil), Owner: owner, Left: max(left[i].Val(), 0)}
	}
	return leases
}

// holders is leases with the execution behind each owner. Without the leases' resources, that search would read them all.
func (r *reader) holders(ctx context.Context, kind engine.LeaseKind, names, resources []string) ([]console.Lease, error) {
	leases := r.leases(ctx, kind, names)
	held := map[string]*console.Lease{}
	var owners []string
	for i, lease := range leases {
		if lease.Owner != "" {
			held[lease.Owner], owners = &leases[i], append(owners, lease.Owner)
		}
	}
	if owners == nil {
		return leases, nil
	}
	var executions []console.Execution
	err := r.tx.SelectContext(ctx, &executions, `SELECT owner, coalesce(token, 0) AS token FROM jobsafety.executions
 WHERE namespace = $1 AND owner = ANY ($2) AND conflict_key = ANY ($3)`, r.scope.Namespace, owners, resources)
	for _, e := range executions {
		held[e.Owner].Token, held[e.Owner].Recorded = e.Token, true
	}
	return leases, err
}
