package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Provider delivers effects to another system, under an id that is the same on every
// attempt. An error means that the outcome is unknown; only RetryAfter is read of the
// Reply beside it. Calls are concurrent, and must return when their context ends.
type Provider interface {
	Guarantees() Guarantees
	// Send should pass id on as the system's idempotency key.
	Send(ctx context.Context, id string, body []byte) (Reply, error)
	// LookUp asks what became of id. It is called only if Guarantees has CanLookUp.
	LookUp(ctx context.Context, id string) (Reply, error)
}

// Guarantees is what a provider declares about itself. The zero value promises nothing.
type Guarantees struct {
	// DeduplicatesFor is how long the system ignores a repeated id. An effect that
	// may have been applied is sent again only inside this window.
	DeduplicatesFor time.Duration
	CanLookUp       bool
}

// Reply is a provider's answer, and what came with it.
type Reply struct {
	Answer     Answer
	Text       string        // for Applied, the receipt; the first 4,096 bytes are stored
	RetryAfter time.Duration // the least wait before the next attempt, up to 24 hours
}

// Answer is a provider's definite word on an effect.
type Answer = engine.Answer

// Any other value counts as an unknown outcome.
const (
	Applied    Answer = engine.Applied    // it has happened
	Declined   Answer = engine.Declined   // it has not, and never will
	NotApplied Answer = engine.NotApplied // it certainly has not so far; try again
)

// Receipt is an effect that has been applied.
type Receipt struct {
	Provider string
	Key      string
	ID       string // as the provider was given it
	Body     []byte // as it was sent
	Text     string // the provider's reply, or the note of the operator who marked it applied
}

// port is a Provider as the engine calls it.
type port struct{ provider Provider }

func (p port) Guarantees() engine.Guarantees { return engine.Guarantees(p.provider.Guarantees()) }

func (p port) Send(ctx context.Context, id engine.OperationID, body []byte) (engine.Reply, error) {
	return checked(p.provider.Send(ctx, string(id), body))
}

func (p port) LookUp(ctx context.Context, id engine.OperationID) (engine.Reply, error) {
	return checked(p.provider.LookUp(ctx, string(id)))
}

func checked(reply Reply, err error) (engine.Reply, error) {
	if err == nil && reply.Answer != Applied && reply.Answer != Declined && reply.Answer != NotApplied {
		err = fmt.Errorf("the provider returned neither an error nor a known Answer, but %q", reply.Answer)
	}
	reply.RetryAfter = min(reply.RetryAfter, day)
	return engine.Reply(reply), err
}
