package sandbox

import (
	"cmp"
	"context"
	"time"
)

// patience is how long a call may take before the servers' health is probed.
const patience = time.Second

// watch runs call, and turns a failure or a silence into the name of the server
// that is down. A call that is merely slow may go on until ctx ends.
func watch[T any](ctx context.Context, l *Lab, call func(context.Context) (T, error)) (none T, _ error) {
	type result struct {
		value T
		err   error
	}
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	finished := make(chan result, 1)
	go func() { // in a goroutine, because go-redis does not return when its context is cancelled
		value, err := call(ctx)
		finished <- result{value, err}
	}()

	for {
		select {
		case r := <-finished:
			if r.err == nil {
				return r.value, nil
			}
			if ctx.Err() != nil {
				return none, r.err
			}
			l.pool.Reset() // after a restart, its other connections are dead too
			return none, cmp.Or(l.backend.HealthSince(ctx, time.Now()).Err(), r.err)
		case <-time.After(patience):
			if err := l.backend.Health(ctx).Err(); err != nil {
				return none, err
			}
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
}
