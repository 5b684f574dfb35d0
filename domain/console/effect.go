package console

import (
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
	Search string // the start of a key, or a whole operation id
	State  engine.EffectState
	Owner  string // the execution that enqueued it
	Behind string // an operation id: the open effects that wait for it
}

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

	ProviderKnown   bool // a replica has declared it
	DeduplicatesFor time.Duration
	CanLookUp       bool

	BlockedBy string // the oldest open effect ahead of it with its ordering key
}

// EffectDetail is an effect with what is too costly for a list.
type EffectDetail struct {
	Effect
	Body     []byte // its start
	BodySize int
	Receipt  Private
	Blocks   int  // open effects behind it, up to CountLimit
	HasOwner bool // its execution has not been pruned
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

// Final reports whether nothing more will happen to the effect.
func (e Effect) Final() bool {
	return e.State == engine.EffectConfirmed || e.State == engine.EffectDeclined || e.State == engine.EffectAbandoned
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
	case e.FirstSentAt == nil:
		return ""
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
	case e.Final():
		return "the effect is final"
	case e.State == engine.EffectInFlight && e.DueAt.After(now):
		return "a replica is calling the provider"
	case action == Abandon:
		return ""
	case e.Directive == engine.DirectConfirm, e.Directive != "" && action != MarkApplied:
		return "an earlier instruction is waiting for a replica"
	case action == LookUp && !e.CanLookUp:
		return "the provider cannot be asked"
	case action == LookUp && e.FirstSentAt == nil:
		return "the effect is known not to be applied"
	}
	return ""
}
