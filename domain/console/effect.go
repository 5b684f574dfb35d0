package console

import (
	"regexp"
	"slices"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Open stands in a filter for every state that is not final.
const Open engine.EffectState = "OPEN"

// EffectStates are the states that a filter can ask for.
var EffectStates = []engine.EffectState{
	Open, engine.EffectInReview, engine.EffectUnknown, engine.EffectQueued, engine.EffectInFlight,
	engine.EffectConfirmed, engine.EffectDeclined, engine.EffectAbandoned,
}

// windowMargin is the time that a resend may need to reach its provider.
const windowMargin = 5 * time.Minute

// EffectFilter narrows the outbox. An empty field matches all.
type EffectFilter struct {
	Provider string
	Search   string // the start of a key, or a whole operation id
	State    engine.EffectState
	Owner    string // the execution that enqueued it
	Behind   string // an operation id: the open effects that wait for it
}

var operationID = regexp.MustCompile(`^op_[0-9a-f]{32}$`)

// ByOperation reports whether Search is an operation id.
func (f EffectFilter) ByOperation() bool { return operationID.MatchString(f.Search) }

// ErrInCall refuses a change for the moment. The same confirmation can be sent again.
const ErrInCall = ConflictError("a replica is calling the provider for this effect; send this again when that call has ended")

// Effect is a row of the outbox, with what its provider declares.
type Effect struct {
	ID          int64
	Operation   string
	Owner       string
	Provider    string
	Key         string
	OrderingKey string
	State       engine.EffectState
	Directive   engine.Directive
	Attempts    int
	DueAt       time.Time
	FirstSentAt *time.Time // nil while it is certainly not applied
	LastReply   Private
	CreatedAt   time.Time

	ProviderKnown      bool // a replica has declared it
	ProviderHeld       bool // by an operator
	ProviderWaitsUntil *time.Time
	DeduplicatesFor    time.Duration // the shorter of what it declares now, and what it did at the first send
	RepeatIsHarmless   bool
	CanLookUp          bool
	Moved              bool // no running replica has the destination to which it was sent

	BlockedBy string // the oldest open effect ahead of it with its ordering key
}

// EffectDetail is an effect with what is too costly for a list.
type EffectDetail struct {
	Effect
	Body     []byte // its start
	BodySize int
	Receipt  Private
	Tenant   string
	Source   string // what enqueued it, in words
	Blocks   int    // open effects behind it, up to CountLimit
	HasOwner bool   // its execution has not been pruned
}

// Attempt is one relay's turn at an effect.
type Attempt struct {
	Number     int
	Directive  engine.Directive
	StartedAt  time.Time
	FinishedAt *time.Time // nil if the relay has not reported
	LookedUp   bool
	Sent       bool
	Outcome    engine.EffectState
	Reply      Private
}

// Final reports whether no replica will attempt the effect again by itself.
func (e Effect) Final() bool { return e.State.Final() }

// Outcome is the final state of an effect that is open only because its callback has yet to commit, or "".
func (e Effect) Outcome() engine.EffectState {
	return map[engine.Directive]engine.EffectState{
		engine.DirectConfirm: engine.EffectConfirmed, engine.DirectDecline: engine.EffectDeclined, engine.DirectAbandon: engine.EffectAbandoned,
	}[e.Directive]
}

// ShownState does not call an effect unknown whose outcome is known.
func (e Effect) ShownState() string {
	if e.Outcome() != "" {
		return string(e.Outcome()) + ", callback pending"
	}
	return string(e.State)
}

// InCall reports whether an attempt has the effect reserved.
func (e Effect) InCall(now time.Time) bool {
	return e.State == engine.EffectInFlight && e.DueAt.After(now)
}

// Actions are those that make sense for the effect, in the order in which to consider them.
func (e Effect) Actions() []Action {
	switch {
	case e.State == engine.EffectDeclined:
		return []Action{Resend}
	case e.Final():
		return nil
	case e.Outcome() != "":
		return []Action{RetryCallback, Abandon}
	}
	return []Action{LookUp, MarkApplied, Resend, Abandon}
}

// WindowEnd is when the provider forgets the operation id. It is nil if no window has opened.
func (e Effect) WindowEnd() *time.Time {
	if e.FirstSentAt == nil || e.DeduplicatesFor == 0 {
		return nil
	}
	return new(e.FirstSentAt.Add(e.DeduplicatesFor))
}

// DuplicateRisk says why a resend could apply the effect twice, or is "".
func (e Effect) DuplicateRisk(now time.Time) string {
	end := e.WindowEnd()
	switch {
	case e.FirstSentAt == nil, e.RepeatIsHarmless, e.Final():
		return ""
	case e.Moved:
		return "the provider's destination has changed since it was sent"
	case end == nil:
		return "the provider does not deduplicate"
	case !now.Before(*end):
		return "the provider's deduplication window has ended"
	case end.Sub(now) < windowMargin:
		return "the provider's deduplication window may end before the resend arrives"
	}
	return ""
}

// Obstacle says why an action cannot be taken on the effect now, or is "". The store checks the same.
func (e Effect) Obstacle(action Action, now time.Time) string {
	switch {
	case e.Final() && !slices.Contains(e.Actions(), action):
		return "the effect is final"
	case action == RetryCallback && e.Outcome() == "":
		return "no callback is waiting"
	case !slices.Contains(e.Actions(), action):
		return "its outcome is known, and only its callback is left"
	case action != LookUp && action != Resend: // these can be prepared during a call
		return ""
	case e.InCall(now):
		return "a replica is calling the provider"
	case e.Directive != "":
		return "an earlier instruction is waiting for a replica"
	case action == LookUp && !e.CanLookUp:
		return "the provider cannot be asked"
	case action == LookUp && e.FirstSentAt == nil:
		return "the effect is known not to be applied"
	}
	return ""
}
