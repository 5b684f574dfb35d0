package engine

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// pollLimit bounds each look at the outbox.
const pollLimit = 10 * time.Second

// Dispatcher is one replica's loop over effects.
type Dispatcher struct {
	Due          func(ctx context.Context) (providers []string, err error)
	Relays       map[string]*Relay // one for each provider, so that none can use up another's workers
	MaxCalls     int               // attempts at once, for each provider
	PollInterval time.Duration
	Log          *slog.Logger
}

// Run takes effects until accept ends, and returns once every attempt has ended.
// Attempts run under the context work, which should outlast accept.
func (d *Dispatcher) Run(accept, work context.Context) {
	var running sync.WaitGroup
	defer running.Wait()

	relays := map[string]signal{}
	for provider, relay := range d.Relays {
		due := newSignal()
		relays[provider] = due
		for range d.MaxCalls {
			running.Go(func() { d.deliver(accept, work, relay, due) })
		}
	}
	for len(relays) > 0 {
		ctx, done := context.WithTimeout(accept, pollLimit)
		providers, err := d.Due(ctx)
		done()
		if err != nil && accept.Err() == nil {
			d.Log.Error("cannot read which effects are due", "error", err)
		}
		for _, provider := range providers {
			relays[provider].raise()
		}
		if !sleep(accept, d.PollInterval) {
			return
		}
	}
}

// deliver is one of a provider's workers. Whenever it finds an effect it wakes another.
func (d *Dispatcher) deliver(accept, work context.Context, relay *Relay, due signal) {
	woken := *relay
	woken.Outbox = wakingOutbox{relay.Outbox, due}
	for {
		select {
		case <-accept.Done():
			return
		case <-due:
		}
		for found := true; found && accept.Err() == nil; {
			var err error
			if found, err = woken.DeliverNext(work); err != nil {
				d.Log.Error("cannot update the outbox", "error", err)
				break
			}
		}
	}
}

type wakingOutbox struct {
	Outbox
	due signal
}

func (o wakingOutbox) ClaimEffect(ctx context.Context, providers []string, ttl time.Duration) (Attempt, bool, error) {
	attempt, found, err := o.Outbox.ClaimEffect(ctx, providers, ttl)
	if found {
		o.due.raise()
	}
	return attempt, found, err
}
