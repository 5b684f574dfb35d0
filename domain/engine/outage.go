package engine

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// A failed call may be the fault of its effect or of the provider. Unless the reply says which, the provider
// is blamed once outageCalls have failed in a row, or slowOutageCalls over at least a longestPause.
const (
	outageCalls     = 100
	slowOutageCalls = 5

	// longestPause bounds the time between two probes, unless the provider asks for more.
	longestPause      = time.Minute
	longestRetryAfter = 24 * time.Hour
)

// schedule decides who waits after an open outcome: the provider, the effect, or a person.
// reply is that of the attempt's last call.
func (r *Relay) schedule(attempt Attempt, outcome Outcome, reply Reply) Outcome {
	if outcome.State != EffectQueued && outcome.State != EffectUnknown {
		return outcome
	}
	retryAfter, outage := min(reply.RetryAfter, longestRetryAfter), attempt.Outage
	// Each pause lasts as long as the outage has so far, and so they double.
	pause := min(max(outage.For, r.Backoff.First), r.Backoff.Limit, longestPause)
	switch failures := outage.Failures + 1; {
	case outcome.Call == NotCalled || outcome.Call == CallAnswered:
	case retryAfter > 0:
		outcome.Pause = jitter(retryAfter)
	case outage.Probing, reply.Unavailable && !attempt.Suspected,
		failures >= outageCalls, failures >= slowOutageCalls && outage.For >= longestPause:
		outcome.Pause = jitter(pause)
	}

	// An attempt is free if it changed nothing, and the effect is not to blame for that.
	outcome.Free = outcome.Call == NotCalled || outcome.Call == CallRefused && (retryAfter > 0 || !attempt.Suspected)
	switch {
	case outcome.Free:
		if outcome.Directive = attempt.Directive; outcome.Call == CallRefused && outcome.Pause == 0 {
			outcome.RetryIn = pause
		}
	case attempt.Spent >= r.MaxAttempts:
		outcome.State, outcome.Text = EffectInReview, Redact(fmt.Sprintf("still open after %d attempts: %s", attempt.Spent, outcome.Text))
	default:
		outcome.RetryIn = max(retryAfter, r.Backoff.After(attempt.Spent))
	}
	return outcome
}

// jitter adds up to a tenth, so that services which were turned away together do not return together.
func jitter(wait time.Duration) time.Duration {
	return wait + rand.N(wait/10+1) //nolint:gosec // nothing depends on its being unpredictable
}
