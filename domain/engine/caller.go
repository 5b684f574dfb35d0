package engine

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var errTooLate = errors.New("the relay was stopped, or ran out of time")

// caller makes the calls of one attempt, and notes how they went.
type caller struct {
	provider  Provider
	attempt   Attempt
	lastStart time.Time // no call begins after this, so a relay that wakes up late sends nothing

	lookedUp, sent bool
	result         CallResult // of the last call
	reply          Reply
}

func (c *caller) send(ctx context.Context) (Reply, error) {
	reply, err := c.call(ctx, &c.sent, func() (Reply, error) { return c.provider.Send(ctx, c.attempt.Operation, c.attempt.Body) })
	if err == nil && reply.Answer == NotApplied {
		c.result = CallRefused
	}
	return reply, err
}

func (c *caller) lookUp(ctx context.Context) (Reply, error) {
	reply, err := c.call(ctx, &c.lookedUp, func() (Reply, error) { return c.provider.LookUp(ctx, c.attempt.Operation) })
	switch {
	case c.result != CallLost:
	case errors.Is(err, ErrUselessLookup):
		c.result = CallAnswered
	case reply.Unavailable || reply.RetryAfter > 0 || !c.attempt.InDoubt:
		c.result = CallRefused
	}
	return reply, err
}

func (c *caller) call(ctx context.Context, made *bool, request func() (Reply, error)) (Reply, error) {
	// The clock is asked as well, because after a freeze the context's timer may not have fired yet.
	if ctx.Err() != nil || time.Now().After(c.lastStart) {
		return Reply{}, errTooLate
	}
	*made, c.reply, c.result = true, Reply{}, CallAnswered
	err := Guard(func() (err error) {
		c.reply, err = request()
		return err
	})
	if answer := c.reply.Answer; err == nil && answer != Applied && answer != Declined && answer != NotApplied {
		err = fmt.Errorf("the provider returned neither an error nor a known Answer, but %q", answer)
	}
	if err != nil {
		c.result = CallLost
	}
	return c.reply, err
}
