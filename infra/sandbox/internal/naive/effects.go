package naive

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// retryAsNewRequest answers a lost reply by simply asking again.
func retryAsNewRequest(p *Ports) {
	p.Provider = newIDEachTime{p.Provider, p.Nonce, p.differs}
}

type newIDEachTime struct {
	engine.Provider
	nonce   func() string
	differs func()
}

// Guarantees has no lookup, for there is no id to look up.
func (newIDEachTime) Guarantees() engine.Guarantees {
	return engine.Guarantees{DeduplicatesFor: math.MaxInt64}
}

// Send makes up an id, so the provider cannot tell a retry from a second order.
func (p newIDEachTime) Send(ctx context.Context, _ engine.OperationID, body []byte) (engine.Reply, error) {
	defer p.differs()
	return p.Provider.Send(ctx, madeUpID(p.nonce()), body)
}

func madeUpID(nonce string) engine.OperationID {
	sum := sha256.Sum256([]byte(nonce))
	return engine.OperationID(fmt.Sprintf("op_%x", sum[:16]))
}

// resendWhenInDoubt prefers a duplicate to a person's attention.
func resendWhenInDoubt(p *Ports) {
	p.Provider = assumedIdempotent{p.Provider, p.differs}
}

type assumedIdempotent struct {
	engine.Provider
	differs func()
}

// Guarantees claims a memory that the provider never promised.
func (p assumedIdempotent) Guarantees() engine.Guarantees {
	promised := p.Provider.Guarantees()
	if promised.DeduplicatesFor == 0 {
		promised.DeduplicatesFor = math.MaxInt64
		p.differs()
	}
	return promised
}

// chargeWhileWorking calls the provider as it would call any function.
func chargeWhileWorking(p *Ports) {
	differs := p.differs
	p.Finish = func(ctx context.Context, run *engine.Run[*postgres.Tx], write func(*postgres.Tx) error, effect engine.Effect) error {
		_, err := p.Provider.Send(ctx, madeUpID(p.Nonce()), effect.Body)
		if differs(); err != nil {
			return err
		}
		// A refusal here undoes the write, and not the charge.
		return run.Commit(ctx, write)
	}
}

// chargeAfterCommit writes to two systems, one after the other.
func chargeAfterCommit(p *Ports) {
	differs := p.differs
	p.Finish = func(ctx context.Context, run *engine.Run[*postgres.Tx], write func(*postgres.Tx) error, effect engine.Effect) error {
		if err := run.Commit(ctx, write); err != nil {
			return err
		}
		differs()
		// A crash on this line leaves a finished tick, and no trace of the charge.
		_, err := p.Provider.Send(ctx, effect.ID(), effect.Body)
		return err
	}
}
