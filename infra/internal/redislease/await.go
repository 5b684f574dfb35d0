package redislease

import (
	"context"
	"fmt"
	"time"
)

// await returns when ctx ends even if the client ignores deadlines, as go-redis does by default.
func (l Leases) await(ctx context.Context, s script, call func() (string, error)) (string, error) {
	type result struct {
		reply string
		err   error
	}
	var r result
	replied := make(chan result, 1)
	l.aside(func() {
		reply, err := call()
		replied <- result{reply, err}
	})
	select {
	case <-ctx.Done():
		r.err = ctx.Err()
	case r = <-replied:
	}
	if r.err != nil {
		return "", s.failed(r.err)
	}
	return r.reply, nil
}

func (s script) failed(err error) error { return fmt.Errorf("redis %s: %w", s.name, err) }

// linger is how long a goroutine waits for another call.
const linger = 100 * time.Millisecond

// aside is the go statement, but reuses goroutines: growing a new stack to go-redis's depth is a large part of a call.
func (l Leases) aside(call func()) {
	select {
	case l.idle <- call:
		return
	default:
	}
	go func() {
		for timer := time.NewTimer(linger); ; {
			call()
			timer.Reset(linger)
			select {
			case call = <-l.idle:
			case <-timer.C:
				return
			}
		}
	}()
}
