package engine

import (
	"context"
	"errors"
	"time"
)

// ErrCallbackElsewhere means that an effect's callback must run, and that this replica lacks it or may not write.
var ErrCallbackElsewhere = errors.New("it waits for a replica that has its callback and may write")

// Outbox is the port to one provider's stored effects, as one replica may serve them.
// Only Conclude is for concurrent use.
type Outbox interface {
	// Poll looks for effects that are due. If the provider must be left alone, it says for how long.
	Poll(ctx context.Context) (due bool, wait time.Duration, err error)
	// Exchange stores reports and then reserves due effects, in one transaction. A report is ignored if a later
	// attempt may have sent its effect, unless it says that the effect was applied. It may be repeated.
	Exchange(ctx context.Context, reports []Report, want Reservation) (Exchanged, error)
	// Conclude stores a final outcome in one transaction with its callback's writes.
	Conclude(ctx context.Context, report Report) (stored bool, err error)
}

// Reservation asks for effects to attempt.
type Reservation struct {
	Count    int
	TTL      time.Duration
	Promised Guarantees // stored with each effect that is about to be sent for the first time
}

// Exchanged is the result of [Outbox.Exchange].
type Exchanged struct {
	Stored   []bool // for each report, whether it changed its effect
	Attempts []Attempt
	More     bool // further effects may be due
}

// Attempt is one relay's reservation of an effect. Its times are by PostgreSQL's clock.
type Attempt struct {
	Effect
	Operation OperationID // as it was stored, whatever [Effect.ID] makes of the effect today
	Serial    int64       // rises in the order in which effects were enqueued
	Number    int
	Spent     int // the attempts that count towards the limit, with this one
	StartedAt time.Time

	InDoubt   bool          // an earlier attempt may have been applied
	Age       time.Duration // since the first such attempt
	Promised  Guarantees    // by the provider at that attempt
	Elsewhere bool          // that attempt went to another destination

	AskFirst bool // a failover may have lost the record of an earlier attempt

	Directive  Directive
	KnownReply string // for a directive that waits for its callback

	OnReceipt, OnDeclined bool // that callback must run, here or on another replica

	Outage    Outage
	Suspected bool // the provider has refused this effect before, and has answered another since
}

// Outage is the run of a provider's calls that have failed since its last definite answer.
type Outage struct {
	Failures int
	For      time.Duration
	Probing  bool // the provider has been left alone, and this attempt finds out whether it is back
}

// Outcome is what an attempt learned.
type Outcome struct {
	State   EffectState
	Text    string
	RetryIn time.Duration

	Directive  Directive // for the next attempt
	KnownReply string

	NeverApplied   bool // it is certain that no attempt so far was applied
	LookedUp, Sent bool // the calls that the attempt made
	Free           bool // the attempt does not count towards the limit

	Call  CallResult
	Pause time.Duration // for which no effect is sent to the provider
}

// CallResult is what the last call of an attempt shows of its provider.
type CallResult int

// A call that was refused has certainly changed nothing. One that was lost may have.
const (
	NotCalled CallResult = iota
	CallAnswered
	CallRefused
	CallLost
)

// Report is an attempt that has ended.
type Report struct {
	Attempt   Attempt
	Outcome   Outcome
	Reply     string // for the callback: the outcome's text, before it was made fit to log
	Concluded bool   // [Outbox.Conclude] has dealt with the outcome, so only the news of the provider is left
	Changed   bool   // and it has changed the effect
}
