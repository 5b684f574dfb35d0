package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// CallbackLimit bounds a callback, from when it has its transaction.
const CallbackLimit = 5 * time.Second

// Relay makes attempts at one provider's effects. Any number may run at once.
type Relay struct {
	Outbox      Outbox
	Provider    Provider
	ClaimTTL    time.Duration // the calls of an attempt get half of it
	MaxAttempts int           // after these an open effect goes to manual review
	Backoff     Backoff
	// Trace, if set, is called as an attempt begins, and its result as the attempt ends.
	Trace func(context.Context, Attempt) (context.Context, func(Outcome))
	// Overran, if set, is called when an attempt's reservation has run out and its provider still has not returned.
	Overran func(Attempt)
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
// A [Dispatcher] takes the same three steps for many effects at once.
func (r *Relay) DeliverNext(ctx context.Context) (bool, error) {
	asked := time.Now()
	got, err := r.Outbox.Exchange(ctx, nil, r.reservation(1))
	if err != nil || len(got.Attempts) == 0 {
		return false, err
	}
	report := r.attempt(ctx, got.Attempts[0], asked)

	ctx, done := cleanupContext(ctx)
	defer done()
	_, err = r.Outbox.Exchange(ctx, []Report{report}, Reservation{})
	return true, err
}

func (r *Relay) reservation(count int) Reservation {
	return Reservation{Count: count, TTL: r.ClaimTTL, Promised: r.Provider.Guarantees()}
}

// attempt acts on a reservation that was asked for at the given time.
func (r *Relay) attempt(ctx context.Context, attempt Attempt, asked time.Time) (report Report) {
	if r.Trace != nil {
		var end func(Outcome)
		ctx, end = r.Trace(ctx, attempt)
		defer func() { end(report.Outcome) }()
	}
	provider := &caller{provider: r.Provider, attempt: attempt, lastStart: asked.Add(r.ClaimTTL / 2)}
	deadline := time.Now().Add(r.ClaimTTL / 2)
	if latest := asked.Add(r.ClaimTTL * 3 / 4); latest.Before(deadline) {
		deadline = latest // the last quarter of the reservation is for the report
	}
	calls, done := context.WithDeadline(ctx, deadline)
	defer done()

	overrun := time.AfterFunc(r.ClaimTTL, func() {
		if r.Overran != nil {
			r.Overran(attempt)
		}
	})
	outcome := r.deliver(calls, provider, attempt)
	overrun.Stop()
	whole := strings.ToValidUTF8(strings.ReplaceAll(outcome.Text, "\x00", "\uFFFD"), "\uFFFD")
	whole = strings.ToValidUTF8(whole[:min(len(whole), MaxReceipt)], "")
	if outcome.Text = whole; outcome.State != EffectConfirmed {
		outcome.Text = Redact(whole)
	}
	outcome.LookedUp, outcome.Sent, outcome.Call = provider.lookedUp, provider.sent, provider.result
	outcome.NeverApplied = outcome.State == EffectQueued || outcome.State == EffectDeclined || outcome.State == EffectAbandoned && !attempt.InDoubt
	return r.conclude(ctx, Report{Attempt: attempt, Outcome: r.schedule(attempt, outcome, provider.reply), Reply: whole})
}

// deliver sends a fresh effect, and reconciles one that is in doubt.
func (r *Relay) deliver(ctx context.Context, provider *caller, attempt Attempt) Outcome {
	for state, directive := range awaitingCallback {
		if attempt.Directive == directive {
			return Outcome{State: state, Text: attempt.KnownReply}
		}
	}
	repeatable := r.repeatable(attempt)
	if attempt.Directive == DirectResend || attempt.Directive == DirectRetry && attempt.InDoubt && repeatable {
		return send(ctx, provider, attempt)
	}
	if (attempt.InDoubt || attempt.AskFirst) && r.Provider.Guarantees().CanLookUp {
		reply, err := provider.lookUp(ctx)
		switch {
		case errors.Is(err, ErrUselessLookup):
			return r.unfound(ctx, provider, attempt, err.Error())
		case err != nil:
			return Outcome{State: attempt.openState(), Text: "lookup: " + err.Error()}
		case reply.Answer == Applied:
			return Outcome{State: EffectConfirmed, Text: reply.Text}
		case reply.Answer == Declined:
			return Outcome{State: EffectDeclined, Text: reply.Text}
		}
		return r.unfound(ctx, provider, attempt, "the lookup found nothing")
	}
	return r.unfound(ctx, provider, attempt, "the outcome is unknown")
}

// unfound goes on with an effect that no lookup has found. That proves nothing while an earlier request may be on its way.
func (r *Relay) unfound(ctx context.Context, provider *caller, attempt Attempt, finding string) Outcome {
	switch {
	case !attempt.InDoubt:
		return send(ctx, provider, attempt)
	case !r.repeatable(attempt) && attempt.Elsewhere:
		return Outcome{State: EffectInReview, Text: finding + ", and the provider's destination has changed since it was sent"}
	case !r.repeatable(attempt):
		return Outcome{State: EffectInReview, Text: finding + ", and the provider would not recognise a resend"}
	case attempt.Directive == DirectLookUp:
		return Outcome{State: EffectUnknown, Text: finding}
	case attempt.Spent > r.MaxAttempts: // relays that died never reached schedule
		return Outcome{State: EffectInReview, Text: fmt.Sprintf("still open after %d attempts: the last never reported back", r.MaxAttempts)}
	}
	return send(ctx, provider, attempt)
}

// repeatable reports whether sending again can do no harm. The provider must have promised that
// when the effect was first sent, and must still promise it.
func (r *Relay) repeatable(attempt Attempt) bool {
	then, now := attempt.Promised, r.Provider.Guarantees()
	if then.RepeatIsHarmless && now.RepeatIsHarmless {
		return true
	}
	return !attempt.Elsewhere && attempt.Age >= 0 && attempt.Age+r.ClaimTTL < min(then.DeduplicatesFor, now.DeduplicatesFor)
}

func send(ctx context.Context, provider *caller, attempt Attempt) Outcome {
	reply, err := provider.send(ctx)
	switch {
	case errors.Is(err, errTooLate):
		return Outcome{State: attempt.openState(), Text: "not sent: " + err.Error()}
	case err != nil:
		return Outcome{State: EffectUnknown, Text: err.Error()}
	case reply.Answer == Applied:
		return Outcome{State: EffectConfirmed, Text: reply.Text}
	case reply.Answer == Declined && attempt.InDoubt: // that says nothing of the first request
		return Outcome{State: EffectInReview, Text: "the resend was declined: " + reply.Text}
	case reply.Answer == Declined:
		return Outcome{State: EffectDeclined, Text: reply.Text}
	default:
		return Outcome{State: attempt.openState(), Text: reply.Text}
	}
}

// openState is the effect's state if this attempt changes nothing at the provider.
func (a Attempt) openState() EffectState {
	if a.InDoubt {
		return EffectUnknown
	}
	return EffectQueued
}

// conclude runs the callback of a final outcome. If that cannot be done, the outcome
// is put aside, so that later attempts repeat the callback and never call the provider.
func (r *Relay) conclude(ctx context.Context, report Report) Report {
	attempt, outcome := report.Attempt, &report.Outcome
	if confirmed := outcome.State == EffectConfirmed; !outcome.State.Final() || confirmed && !attempt.OnReceipt || !confirmed && !attempt.OnDeclined {
		return report
	}
	ctx, done := outliving(ctx)
	defer done()
	stored, err := r.Outbox.Conclude(ctx, report)
	if err == nil {
		report.Concluded, report.Changed = true, stored
		return report
	}

	outcome.Directive, outcome.KnownReply = awaitingCallback[outcome.State], report.Reply
	outcome.Text = Redact(fmt.Sprintf("%s, but its callback has not committed: %v", outcome.State, err))
	switch {
	case errors.Is(err, ErrCallbackElsewhere):
		outcome.Free = true
	case errors.Is(err, ErrStoreUnavailable) && !errors.Is(err, ErrInterrupted):
		outcome.Free, outcome.RetryIn = true, min(r.Backoff.First, time.Second)
	default:
		outcome.RetryIn = r.Backoff.After(attempt.Spent)
	}
	if outcome.State = EffectUnknown; outcome.NeverApplied {
		outcome.State = EffectQueued
	}
	return report
}

// outliving is a context for storing what a provider has answered. It ends some time after ctx does.
func outliving(ctx context.Context) (context.Context, context.CancelFunc) {
	storing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(cleanupLimit, cancel) })
	return storing, func() {
		stop()
		cancel()
	}
}
