// Package coalesce lets calls that are ready at the same moment share a round trip.
//
// A call that finds no round trip under way is sent at once. Calls that arrive
// during one wait for it to end, or for [Patience], and are then sent together.
package coalesce

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// Patience is the longest that a slow round trip holds up the next.
	Patience = 10 * time.Millisecond
	// MaxCalls is how many calls one round trip carries.
	MaxCalls = 128
)

// Result is what one call returns.
type Result[Out any] struct {
	Value Out
	Err   error
	// Alone says that the shared round trip did nothing for this call, which is then made by itself.
	Alone bool
}

// Group is one kind of call. It must not be copied after its first use.
type Group[In, Out any] struct {
	// One makes a single call, under its caller's context.
	One func(context.Context, In) (Out, error)
	// Many makes two or more, and returns their results in order. It must not wait for
	// anything that concerns only one of them. Its context ends once every caller has left.
	Many func(context.Context, []In) []Result[Out]

	mu      sync.Mutex
	sending bool
	waiting []*call[In, Out]
}

type call[In, Out any] struct {
	ctx    context.Context //nolint:containedctx // it only says whether the caller still waits
	in     In
	result chan Result[Out]
}

// Do makes a call. If ctx ends first, the call may still take effect, as any call over a network may.
func (g *Group[In, Out]) Do(ctx context.Context, in In) (out Out, err error) {
	c := g.join(ctx, in)
	if c == nil {
		defer g.holdNext()()
		return g.One(ctx, in)
	}
	select {
	case result := <-c.result:
		if result.Alone {
			return g.One(ctx, in)
		}
		return result.Value, result.Err
	case <-ctx.Done():
		return out, ctx.Err()
	}
}

// join returns nil if the caller need not wait.
func (g *Group[In, Out]) join(ctx context.Context, in In) *call[In, Out] {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.sending {
		g.sending = true
		return nil
	}
	c := &call[In, Out]{ctx, in, make(chan Result[Out], 1)}
	g.waiting = append(g.waiting, c)
	return c
}

// holdNext sends the waiting calls when done is called, or else after Patience.
func (g *Group[In, Out]) holdNext() (done func()) {
	timer := time.AfterFunc(Patience, g.sendNext)
	return func() {
		if timer.Stop() {
			g.sendNext()
		}
	}
}

func (g *Group[In, Out]) sendNext() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting = slices.DeleteFunc(g.waiting, func(c *call[In, Out]) bool { return c.ctx.Err() != nil })
	calls := g.waiting[:min(len(g.waiting), MaxCalls)]
	g.waiting = slices.Clone(g.waiting[len(calls):])
	if g.sending = len(calls) > 0; g.sending {
		go g.send(calls)
	}
}

func (g *Group[In, Out]) send(calls []*call[In, Out]) {
	defer g.holdNext()()
	if len(calls) == 1 {
		value, err := g.One(calls[0].ctx, calls[0].in)
		calls[0].result <- Result[Out]{Value: value, Err: err}
		return
	}
	ctx, done := whileAnyWaits(calls)
	defer done()
	ins := make([]In, len(calls))
	for i, c := range calls {
		ins[i] = c.in
	}
	for i, result := range g.Many(ctx, ins) {
		calls[i].result <- result
	}
}

// whileAnyWaits returns a context that no single caller can end.
func whileAnyWaits[In, Out any](calls []*call[In, Out]) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	watch := time.AfterFunc(Patience, func() { // most round trips end before this, and so cost no goroutine
		for _, c := range calls {
			select {
			case <-c.ctx.Done():
			case <-ctx.Done():
			}
		}
		cancel()
	})
	return ctx, func() { watch.Stop(); cancel() }
}

// Failed is the results of n calls whose round trip failed as a whole.
func Failed[Out any](n int, err error) []Result[Out] {
	return slices.Repeat([]Result[Out]{{Err: err}}, n)
}

// Untouched is the results of n calls that must each be made alone.
func Untouched[Out any](n int) []Result[Out] {
	return slices.Repeat([]Result[Out]{{Alone: true}}, n)
}
