package engine

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"time"
)

// Relay is the outbox worker. Any number may run at once.
type Relay struct {
	Outbox      Outbox
	Providers   map[string]Provider
	ClaimTTL    time.Duration // provider calls get the first half of it
	MaxAttempts int           // after these an open effect goes to manual review
	Backoff     Backoff
}

// Backoff doubles a wait from First up to Limit.
type Backoff struct{ First, Limit time.Duration }

// After is the wait that follows the given attempt, counted from 1.
func (b Backoff) After(attempt int) time.Duration {
	wait := b.First
	for ; attempt > 1 && wait < b.Limit; attempt-- {
		wait *= 2
	}
	return min(wait, b.Limit)
}

// DeliverNext makes one attempt at the next due effect, and reports whether there was one.
func (r *Relay) DeliverNext(ctx context.Context) (bool, error) {
	// The deadline starts before the claim, so a relay that wakes up late sends nothing.
	call, done := context.WithTimeout(ctx, r.ClaimTTL/2)
	defer done()

	attempt, found, err := r.Outbox.ClaimEffect(call, slices.Sorted(maps.Keys(r.Providers)), r.ClaimTTL)
	if err != nil || !found {
		return false, err
	}
	provider := &watched{Provider: r.Providers[attempt.Provider]}
	outcome := r.schedule(attempt, r.deliver(call, provider, attempt))
	outcome.LookedUp, outcome.Sent = provider.lookedUp, provider.sent

	ctx, done = cleanupContext(ctx)
	defer done()
	_, err = r.Outbox.CompleteEffect(ctx, attempt, outcome)
	return true, err
}

// deliver sends a fresh effect, and reconciles one that is in doubt.
func (r *Relay) deliver(ctx context.Context, provider Provider, attempt Attempt) (outcome Outcome) {
	defer func() {
		if value := recover(); value != nil {
			outcome = Outcome{State: EffectUnknown, Text: fmt.Sprintf("panic: %v\n%s", value, debug.Stack())}
		}
	}()
	if attempt.Directive == DirectConfirm {
		return Outcome{State: EffectConfirmed, Text: attempt.Receipt}
	}
	promised := provider.Guarantees()
	recognised := attempt.Age+r.ClaimTTL < promised.DeduplicatesFor
	if !attempt.InDoubt || attempt.Directive == DirectResend || attempt.Directive == DirectRetry && recognised {
		return send(ctx, provider, attempt)
	}
	if promised.CanLookUp {
		reply, err := provider.LookUp(ctx, attempt.ID())
		switch {
		case err != nil:
			return Outcome{State: EffectUnknown, Text: "lookup: " + err.Error(), RetryIn: reply.RetryAfter}
		case reply.Answer == Applied:
			return Outcome{State: EffectConfirmed, Text: reply.Text}
		case reply.Answer == Declined:
			return Outcome{State: EffectDeclined, Text: reply.Text}
		}
	}
	// "Not found" proves nothing while the first request may still be on its way.
	if attempt.Directive == DirectLookUp {
		outcome = Outcome{State: EffectInReview, Text: "the lookup found nothing"}
		if recognised {
			outcome.State = EffectUnknown
		}
		return outcome
	}
	if attempt.Number > r.MaxAttempts { // relays that died never reached schedule
		return Outcome{State: EffectUnknown, Text: "the last attempt never reported back"}
	}
	if recognised {
		return send(ctx, provider, attempt)
	}
	return Outcome{State: EffectInReview, Text: "the outcome is unknown, and the provider would not recognise a resend"}
}

func send(ctx context.Context, provider Provider, attempt Attempt) Outcome {
	reply, err := Reply{Answer: NotApplied, Text: "not sent: the relay ran out of time"}, error(nil)
	// The clock is asked as well, because after a freeze the context's timer may not have fired yet.
	if deadline, _ := ctx.Deadline(); ctx.Err() == nil && time.Now().Before(deadline) {
		reply, err = provider.Send(ctx, attempt.ID(), attempt.Body)
	}
	switch {
	case err != nil:
		return Outcome{State: EffectUnknown, Text: err.Error(), RetryIn: reply.RetryAfter}
	case reply.Answer == Applied:
		return Outcome{State: EffectConfirmed, Text: reply.Text}
	case reply.Answer == Declined && attempt.InDoubt: // that says nothing of the first request
		return Outcome{State: EffectInReview, Text: "the resend was declined: " + reply.Text}
	case reply.Answer == Declined:
		return Outcome{State: EffectDeclined, Text: reply.Text}
	case reply.Answer == NotApplied && !attempt.InDoubt:
		return Outcome{State: EffectQueued, Text: reply.Text, RetryIn: reply.RetryAfter}
	default:
		return Outcome{State: EffectUnknown, Text: reply.Text, RetryIn: reply.RetryAfter}
	}
}

// schedule gives an open outcome its next try, or hands it to a person.
func (r *Relay) schedule(attempt Attempt, outcome Outcome) Outcome {
	if outcome.State != EffectQueued && outcome.State != EffectUnknown {
		return outcome
	}
	if attempt.Number >= r.MaxAttempts {
		return Outcome{State: EffectInReview, NeverApplied: outcome.State == EffectQueued,
			Text: fmt.Sprintf("still open after %d attempts: %s", attempt.Number, outcome.Text)}
	}
	outcome.RetryIn = max(outcome.RetryIn, r.Backoff.After(attempt.Number))
	return outcome
}

// watched notes which calls an attempt makes.
type watched struct {
	Provider
	lookedUp, sent bool
}

func (w *watched) Send(ctx context.Context, id OperationID, body []byte) (Reply, error) {
	w.sent = true
	return w.Provider.Send(ctx, id, body)
}

func (w *watched) LookUp(ctx context.Context, id OperationID) (Reply, error) {
	w.lookedUp = true
	return w.Provider.LookUp(ctx, id)
}
