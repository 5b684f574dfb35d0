package proxy

import (
	"bytes"
	"context"
	"slices"
	"time"
)

// Target picks an exchange by its bytes. The drill's messages are small, so each arrives in one read;
// one that did not would be missed, and not miscounted.
type Target struct {
	Request string   // what the request contains
	Next    bool     // take the request after that one, on the same connection
	Replies []string // the reply contains one of these; none means any reply
}

func (t Target) answeredBy(reply []byte) bool {
	return len(t.Replies) == 0 || slices.ContainsFunc(t.Replies, func(text string) bool { return bytes.Contains(reply, []byte(text)) })
}

type fault struct {
	Target
	delay time.Duration
	fired chan bool
}

// LoseReply breaks a connection in place of the target's reply. It reports whether it did before ctx ended.
func (p *Proxy) LoseReply(ctx context.Context, target Target) bool {
	return p.inflict(ctx, target, 0)
}

// Delay breaks the worker's end of a connection at the target, and hands the request to the
// server only after a while. It reports whether the server answered one before ctx ended.
func (p *Proxy) Delay(ctx context.Context, target Target, by time.Duration) bool {
	for ctx.Err() == nil {
		if p.inflict(ctx, target, by) {
			return true
		}
	}
	return false
}

// inflict arms a fault. Whoever disarms it owes the answer.
func (p *Proxy) inflict(ctx context.Context, target Target, delay time.Duration) bool {
	f := &fault{Target: target, delay: delay, fired: make(chan bool, 1)}
	p.armed.Store(f)
	defer context.AfterFunc(ctx, func() {
		if p.disarm(f) {
			f.fired <- false
		}
	})()
	return <-f.fired
}

func (p *Proxy) disarm(f *fault) bool { return p.armed.CompareAndSwap(f, nil) }
