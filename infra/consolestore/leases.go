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

var openClaimsSQL = `SELECT conflict_key AS resource, claimed_owner AS owner, ` + presentName("r.claimed_job") + ` AS job,
       coalesce(claimed_replica, '') AS replica, claimed_token AS token, claimed_at AS at
  FROM jobsafety.resources r WHERE namespace = $1 AND claim_open AND claimed_owner IS NOT NULL AND claimed_job IS NOT NULL`

// answer is what Redis has of one resource.
type answer struct {
	answered bool
	// Without the resource's counter, this Redis may not be the one that the services use, and a missing lease proves nothing.
	counts bool
	owner  string
	left   time.Duration
}

// ask reads the resources' leases in one round trip.
func (r *reader) ask(ctx context.Context, resources []string) []answer {
	answers := make([]answer, len(resources))
	if len(resources) == 0 || !r.redisUp {
		return answers
	}
	ctx, done := context.WithTimeout(ctx, leaseLimit)
	defer done()

	keys, pipe := redislease.Leases{Prefix: redislease.ProductionPrefix(r.scope.Namespace)}, r.store.redis.Pipeline()
	read := make([]func() answer, len(resources))
	for i, resource := range resources {
		key := keys.LeaseKey(engine.ResourceLease, resource)
		owner, left, counter := pipe.HGet(ctx, key, "owner"), pipe.PTTL(ctx, key), pipe.PTTL(ctx, keys.CounterKey(resource))
		read[i] = func() answer {
			const missing = -2 // PTTL's answer for a key that does not exist
			answered := (owner.Err() == nil || errors.Is(owner.Err(), redis.Nil)) && counter.Err() == nil
			return answer{answered, answered && counter.Val() != missing, owner.Val(), max(left.Val(), 0)}
		}
	}
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return answers
	}
	for i := range answers {
		answers[i] = read[i]()
	}
	return answers
}

// holders reads the claims after the leases. A worker ends its claim before it
// releases its lease, so one that has just finished is not taken for one that lost it.
func (r *reader) holders(ctx context.Context, resources []string) ([]console.Lease, error) {
	if len(resources) == 0 {
		return nil, nil
	}
	answers := r.ask(ctx, resources)
	claims, err := all[console.Claim](ctx, r, r.query(openClaimsSQL).and(`conflict_key = ANY (?)`, resources))
	byResource := map[string]*console.Claim{}
	for i, claim := range claims {
		byResource[claim.Resource] = &claims[i]
	}
	leases := make([]console.Lease, len(resources))
	for i, a := range answers {
		claim := byResource[resources[i]]
		// A claim from after this page began may have taken its lease after Redis answered.
		known := a.answered && (claim == nil || claim.Owner == a.owner || a.counts && claim.At.Before(r.scope.Now))
		leases[i] = console.Lease{Known: known, Owner: a.owner, Left: a.left, Claim: claim}
	}
	return leases, err
}
