package jobs

import (
	"context"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Provider delivers effects to another system, under an id that is the same on every
// attempt. An error means that the outcome is unknown; only RetryAfter is read of the
// Reply beside it. Calls are concurrent, and must return when their context ends.
// One that does not is logged, and keeps its place among MaxProviderCalls.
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
	// RepeatIsHarmless has an effect that may have been applied sent again, with
	// no window and no review. It suits e-mail, where a duplicate is better than a loss.
	RepeatIsHarmless bool
}

// Reply is a provider's answer, and what came with it.
type Reply struct {
	Answer     Answer
	Text       string        // for Applied, the receipt; a callback gets up to 1 MiB of it
	RetryAfter time.Duration // how long to send the provider nothing at all, up to 24 hours

	unavailable bool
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

// Decline is an effect that its provider has declined, or that an operator has abandoned.
type Decline struct {
	Provider string
	Key      string
	Body     []byte
	Text     string // the provider's reply, which a Webhook begins with the status; or "abandoned by an operator"
}

// ErrKeyConflict fails a commit that enqueues an effect whose key is taken by a different one:
// with another body, or for another tenant or another service's account. See [Effect.KeepFirst].
var ErrKeyConflict = engine.ErrKeyConflict

// port is a Provider as the engine calls it.
type port struct {
	provider Provider
	promised engine.Guarantees
}

func newPort(provider Provider) port { return port{provider, engine.Guarantees(provider.Guarantees())} }

func (p port) Guarantees() engine.Guarantees { return p.promised }

func (p port) Send(ctx context.Context, id engine.OperationID, body []byte) (engine.Reply, error) {
	return engineReply(p.provider.Send(ctx, string(id), body))
}

func (p port) LookUp(ctx context.Context, id engine.OperationID) (engine.Reply, error) {
	return engineReply(p.provider.LookUp(ctx, string(id)))
}

func engineReply(r Reply, err error) (engine.Reply, error) {
	return engine.Reply{Answer: r.Answer, Text: r.Text, RetryAfter: r.RetryAfter, Unavailable: r.unavailable}, err
}

func publicReply(r engine.Reply, err error) (Reply, error) {
	return Reply{Answer: r.Answer, Text: r.Text, RetryAfter: r.RetryAfter, unavailable: r.Unavailable}, err
}
