// Package tape captures the commands that a move sends, and their replies.
// Each client has a hook that writes to the Tape in the call's context, if there is one.
package tape

import (
	"context"
	"sync"

	"github.com/jobsafety/jobsafety/domain/lab"
)

// Tape is a list of exchanges. A nil Tape records nothing.
type Tape struct {
	mu        sync.Mutex
	exchanges []lab.Exchange
}

type key struct{}

// With makes calls under the returned context go on t. A nil t silences them.
func With(ctx context.Context, t *Tape) context.Context { return context.WithValue(ctx, key{}, t) }

func from(ctx context.Context) *Tape {
	t, _ := ctx.Value(key{}).(*Tape)
	return t
}

func (t *Tape) add(exchange lab.Exchange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.exchanges = append(t.exchanges, exchange)
}

// Annotate adds to the latest reply the row that came with it, which pgx does not show to a tracer.
func Annotate(ctx context.Context, row string) {
	if t := from(ctx); t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.exchanges[len(t.exchanges)-1].Reply += ": " + row
	}
}

// Take empties the tape.
func (t *Tape) Take() []lab.Exchange {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	exchanges := t.exchanges
	t.exchanges = nil
	return exchanges
}
