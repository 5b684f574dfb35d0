package naive

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// retryAsNewRequest answers a lost reply by simply asking again.
func retryAsNewRequest(p *Ports) {
	p.Provider = newIDEachTime{p.Provider, p.Nonce}
}

type newIDEachTime struct {
	engine.Provider
	nonce func() string
}

// Guarantees has no lookup, for there is no id to look up.
func (newIDEachTime) Guarantees() engine.Guarantees {
	return engine.Guarantees{DeduplicatesFor: math.MaxInt64}
}

// Send makes up an id, so the provider cannot tell a retry from a second order.
func (p newIDEachTime) Send(ctx context.Context, _ engine.OperationID, body []byte) (engine.Reply, error) {
	fresh := sha256.Sum256([]byte(p.nonce()))
	return p.Provider.Send(ctx, engine.OperationID(fmt.Sprintf("op_%x", fresh[:16])), body)
}

// resendWhenInDoubt prefers a duplicate to a person's attention.
func resendWhenInDoubt(p *Ports) {
	p.Provider = assumedIdempotent{p.Provider}
}

type assumedIdempotent struct{ engine.Provider }

// Guarantees claims a memory that the provider never promised.
func (p assumedIdempotent) Guarantees() engine.Guarantees {
	promised := p.Provider.Guarantees()
	promised.DeduplicatesFor = math.MaxInt64
	return promised
}
