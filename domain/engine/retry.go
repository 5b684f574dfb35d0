package engine

import (
	"errors"
	"fmt"
	"time"
)

// leastAttempts is how often a tick is tried without a MaxAttempts, however soon the next one is due.
const leastAttempts = 5

// ErrPermanent marks a job's error that no retry can cure.
var ErrPermanent = errors.New("permanent failure")

// Retry says how long a tick is tried. Committing a new checkpoint resets both counts.
type Retry struct {
	MaxAttempts  int // failures after which it is given up; with 0, it is tried until Progress.Deadline
	MaxTakeovers int // executions that never report back after which it is given up; 0 is no limit
	Backoff      Backoff
}

// Progress is how an unsettled tick stands.
type Progress struct {
	Failures, Takeovers int
	Deadline            time.Time // when the next tick is due, or a day after a request was made
	Now                 time.Time
}

// Verdict is what follows an execution that did not commit.
type Verdict struct {
	Failures, Takeovers int // the new counts
	Error               string
	GiveUp              bool
	Wait                time.Duration // before the next execution
}

// AfterFailure judges a failure of the job's own.
func (r Retry) AfterFailure(p Progress, text string, permanent bool) Verdict {
	v := Verdict{Failures: p.Failures + 1, Takeovers: p.Takeovers, Error: text, GiveUp: permanent}
	v.Wait = r.Backoff.After(v.Failures)
	switch left := p.Deadline.Sub(p.Now); {
	case r.MaxAttempts > 0:
		v.GiveUp = v.GiveUp || v.Failures >= r.MaxAttempts
	case v.Failures >= leastAttempts:
		v.GiveUp, v.Wait = v.GiveUp || left <= 0, min(v.Wait, left)
	}
	return v
}

// AfterTakeover judges an execution that lost its lease and never reported back. The first is taken for
// an accident, and its successor starts at once. More of them may mean that the tick kills its process.
func (r Retry) AfterTakeover(p Progress) Verdict {
	v := Verdict{Failures: p.Failures, Takeovers: p.Takeovers + 1}
	v.Error = fmt.Sprintf("its worker died, froze or was cut off (takeover %d)", v.Takeovers)
	v.GiveUp = r.MaxTakeovers > 0 && v.Takeovers >= r.MaxTakeovers
	if v.Takeovers > 1 {
		v.Wait = r.Backoff.After(v.Takeovers - 1)
	}
	return v
}
