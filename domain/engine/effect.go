package engine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"
)

// MaxReceipt bounds the bytes of a receipt that are stored and given to a callback.
const MaxReceipt = 1 << 20

var (
	// ErrKeyConflict means that an effect's key is taken by a different effect.
	ErrKeyConflict = errors.New("the effect's key is taken by a different effect")
	// ErrUselessLookup means that a provider's lookup also finds operations that do not exist.
	ErrUselessLookup = errors.New("the lookup also finds an id that was never sent, so it proves nothing")
)

// OperationID names an effect to its provider, on every attempt and in every lookup.
type OperationID string

// Effect is an operation that a provider must apply once a commit has landed.
type Effect struct {
	Namespace   string // empty in the lab, so that a scenario shows the same ids each time
	Provider    string
	Key         string // the business identity: enqueued again, it is not sent again
	OrderingKey string // effects of one provider that share it go oldest first
	Body        []byte
	KeepFirst   bool   // if a different effect has the key, this one is dropped and is no conflict
	TraceParent string // of the span that enqueued it, as W3C Trace Context writes it
}

// ID depends on the namespace, the provider and the business key, never on a token, tick or attempt.
func (e Effect) ID() OperationID {
	sum := sha256.Sum256(fmt.Appendf([]byte(e.scope()), "%d:%s%s", len(e.Provider), e.Provider, e.Key))
	return OperationID("op_" + hex.EncodeToString(sum[:16]))
}

func (e Effect) scope() string {
	if e.Namespace == "" {
		return ""
	}
	return "/" + e.Namespace + "/"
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

// Final reports whether no relay will attempt the effect again by itself.
func (s EffectState) Final() bool { return awaitingCallback[s] != "" }

// Directive replaces the relay's own choice of what to do with an effect.
type Directive string

// An operator gives these.
const (
	DirectLookUp Directive = "LOOKUP" // ask the provider, and send nothing
	DirectResend Directive = "RESEND" // send once, whatever the window
	DirectRetry  Directive = "RETRY"  // send once, if that still cannot duplicate it
)

// With these the effect's final state is known, and waits for its callback. The provider is not called.
const (
	DirectConfirm Directive = "CONFIRM"
	DirectDecline Directive = "DECLINE"
	DirectAbandon Directive = "ABANDON"
)

var awaitingCallback = map[EffectState]Directive{EffectConfirmed: DirectConfirm, EffectDeclined: DirectDecline, EffectAbandoned: DirectAbandon}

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
	DeduplicatesFor  time.Duration // how long it remembers an operation id
	CanLookUp        bool
	RepeatIsHarmless bool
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
	Answer      Answer
	Text        string // for Applied, the receipt
	RetryAfter  time.Duration
	Unavailable bool // the request was turned away for a reason that would hold for any other
}
