package naive

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// lockByJobName names the lock after the code instead of the data.
func lockByJobName(p *Ports) {
	p.Request.Resource = p.Request.Job
	p.Leases = otherName{p.Leases, p.differs}
}

// otherName only reports when the name is used.
type otherName struct {
	engine.Leases
	differs func()
}

func (l otherName) Acquire(ctx context.Context, leader, resource engine.Lease) (engine.Token, error) {
	defer l.differs()
	return l.Leases.Acquire(ctx, leader, resource)
}

// compareOwners has no counter. It fences with the one unique value at hand.
func compareOwners(p *Ports) {
	fenceWithoutClaim(p)
	p.Leases = ownerAsToken{p.Leases, p.differs}
}

type ownerAsToken struct {
	engine.Leases
	differs func()
}

// Acquire drops the ordered token, and reads the random owner as a number.
func (l ownerAsToken) Acquire(ctx context.Context, leader, resource engine.Lease) (engine.Token, error) {
	if _, err := l.Leases.Acquire(ctx, leader, resource); err != nil {
		return 0, err
	}
	l.differs()
	number, err := strconv.ParseInt(string(resource.Owner), 16, 64)
	return engine.Token(number), err
}

// trustTheCounter assumes that Redis never forgets.
func trustTheCounter(p *Ports) {
	p.Leases = neverRaised{p.Leases, p.differs}
}

type neverRaised struct {
	engine.Leases
	differs func()
}

// Raise takes a refused token as proof that someone newer holds the lease.
func (l neverRaised) Raise(context.Context, engine.Lease, engine.Token) (engine.Token, error) {
	l.differs()
	return 0, engine.ErrLeaseLost
}

// askRedisThenWrite replaces PostgreSQL's comparison with a last look at the lease.
func askRedisThenWrite(p *Ports) {
	trustTheLease(p)
	p.Store = checkedInRedis{p.Store, p.Leases, p.LeaseTTL, p.differs}
}

type checkedInRedis struct {
	Store
	leases  engine.Leases
	ttl     time.Duration
	differs func()
}

// Commit acts on an answer that was true when Redis gave it.
func (s checkedInRedis) Commit(ctx context.Context, c engine.Commit, checks []engine.Check, write func(*postgres.Tx) error) error {
	err := s.leases.Renew(ctx, engine.Lease{Kind: engine.ResourceLease, Name: c.Resource, Owner: c.Owner, TTL: s.ttl})
	if errors.Is(err, engine.ErrLeaseLost) {
		s.differs()
		return engine.StaleFence
	}
	if err != nil {
		return err
	}
	// Any amount of time can pass on this line.
	return s.Store.Commit(ctx, c, checks, write)
}
