package engine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"
)

// OperationID names an effect to its provider, on every attempt and in every lookup.
type OperationID string

// Effect is an operation that a provider must apply once a commit has landed.
type Effect struct {
	Provider    string
	Key         string // the business identity: enqueued again, it is not sent again
	OrderingKey string // effects of one provider that share it go oldest first
	Body        []byte
}

// ID depends on the provider and the business key alone, never on a token, tick or attempt.
func (e Effect) ID() OperationID {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(e.Provider), e.Provider, e.Key))
	return OperationID("op_" + hex.EncodeToString(sum[:16]))
}

// EffectState is what is known of an effect.
type EffectState string

// Confirmed, declined and abandoned are final. An effect in review waits for a person.
const (
	EffectQueued    EffectState = "PENDING"
	EffectInFlight  EffectState = "IN_FLIGHT"
	EffectUnknown   EffectState = "UNKNOWN"
	EffectConfirmed EffectState = "CONFIRMED"
	EffectDeclined  EffectState = "DECLINED"
	EffectInReview  EffectState = "MANUAL_REVIEW"
	EffectAbandoned EffectState = "ABANDONED"
)

// Directive replaces the relay's own choice of what to do with an effect.
type Directive string

// An operator gives them. A receipt that could not be stored leaves DirectConfirm too.
const (
	DirectLookUp  Directive = "LOOKUP"  // ask the provider, and send nothing
	DirectResend  Directive = "RESEND"  // send once, whatever the window
	DirectRetry   Directive = "RETRY"   // send once, if that still cannot duplicate it
	DirectConfirm Directive = "CONFIRM" // it was applied: store the receipt, and call nobody
)

// Provider is an external system. An error means that the outcome is unknown;
// the Reply that comes with it may still say when to try again.
type Provider interface {
	Guarantees() Guarantees
	Send(ctx context.Context, id OperationID, body []byte) (Reply, error)
	// LookUp is called only if Guarantees says that the provider can be asked.
	LookUp(ctx context.Context, id OperationID) (Reply, error)
}

// Guarantees is what a provider declares about itself. The zero value promises nothing.
type Guarantees struct {
	DeduplicatesFor time.Duration // how long it remembers an operation id
	CanLookUp       bool
}

// Answer is a provider's definite word on an operation.
type Answer string

// NotApplied means "not so far": a request that is still in flight may change that.
const (
	Applied    Answer = "applied"
	Declined   Answer = "declined"
	NotApplied Answer = "not applied"
)

// Reply is an answer and what came with it.
type Reply struct {
	Answer     Answer
	Text       string // for Applied, the receipt
	RetryAfter time.Duration
}

// Outbox is the port to stored effects.
type Outbox interface {
	// ClaimEffect reserves the next due effect of one of the providers for ttl.
	ClaimEffect(ctx context.Context, providers []string, ttl time.Duration) (attempt Attempt, found bool, err error)
	// CompleteEffect stores the outcome, unless a later attempt has begun.
	CompleteEffect(ctx context.Context, attempt Attempt, outcome Outcome) (stored bool, err error)
}

// Attempt is one relay's reservation of an effect.
type Attempt struct {
	Effect
	Number  int
	InDoubt bool          // an earlier attempt may have been applied
	Age     time.Duration // since the first attempt that may have been applied, by PostgreSQL's clock

	Directive Directive
	Receipt   string // for DirectConfirm
}

// Outcome is what an attempt learned.
type Outcome struct {
	State   EffectState
	Text    string
	RetryIn time.Duration

	NeverApplied   bool // it is certain that no attempt so far was applied
	LookedUp, Sent bool // the calls that the attempt made
}
