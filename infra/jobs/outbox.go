package jobs

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// routes describes the configuration's providers, as they are stored with its effects.
func (c Config) routes() map[string]engine.Route {
	var names []string
	for _, job := range c.Jobs {
		if names = append(names, job.Name); job.FormerName != "" {
			names = append(names, job.FormerName)
		}
	}
	slices.Sort(names)
	routes := map[string]engine.Route{}
	for name, provider := range c.Providers {
		route := engine.Route{Provider: name, Jobs: names, OnReceipt: c.OnReceipt != nil, OnDeclined: c.OnDeclined != nil}
		route.Destination = strings.TrimPrefix(fmt.Sprintf("%T", provider), "*")
		if hook, ok := provider.(interface{ identify() (string, string) }); ok {
			route.Destination, route.Credentials = hook.identify()
		}
		routes[name] = route
	}
	return routes
}

// deliverEffects delivers effects until accept ends. Attempts that have begun go on under work.
// Each provider has a loop and workers of its own, so that none holds up another.
func (c *Client) deliverEffects(accept, work context.Context) {
	var loops sync.WaitGroup
	for name := range c.config.Providers {
		dispatcher := engine.Dispatcher{
			Relay: c.relay(name), MaxCalls: c.config.MaxProviderCalls, PollInterval: c.config.PollInterval,
			Log: c.config.Logger.With("provider", name), Stored: c.attempted,
		}
		loops.Go(func() { dispatcher.Run(accept, work) })
	}
	loops.Wait()
}

// relay delivers one provider's effects.
func (c *Client) relay(name string) *engine.Relay {
	outbox, retry := c.store.Outbox(name), c.config.EffectRetry
	outbox.Callback, outbox.Region, outbox.Version = c.callback, c.config.Region, c.config.Version
	return &engine.Relay{
		Outbox: tracedOutbox{outbox, c.tracing}, Provider: newPort(c.config.Providers[name]), ClaimTTL: 2 * c.config.ProviderTimeout,
		MaxAttempts: retry.MaxAttempts, Backoff: engine.Backoff{First: retry.Backoff, Limit: retry.MaxBackoff}, Trace: c.tracing.delivery,
		Overran: func(a engine.Attempt) {
			c.config.Logger.Error("a provider ignores the end of its context, and holds one of MaxProviderCalls until it returns",
				"provider", name, "key", a.Key, "attempt", a.Number)
		},
	}
}

func (c *Client) callback(ctx context.Context, tx *postgres.Tx, report engine.Report) error {
	a, text := report.Attempt, report.Reply
	if report.Outcome.State == engine.EffectConfirmed {
		return c.config.OnReceipt(ctx, Tx{tx, c}, Receipt{Provider: a.Provider, Key: a.Key, ID: string(a.Operation), Body: a.Body, Text: text})
	}
	return c.config.OnDeclined(ctx, Tx{tx, c}, Decline{Provider: a.Provider, Key: a.Key, Body: a.Body, Text: text})
}

// attempted logs and counts an attempt that changed its effect.
func (c *Client) attempted(report engine.Report) {
	a, outcome := report.Attempt, report.Outcome
	level, attributes := slog.LevelDebug, []any{"provider", a.Provider, "key", a.Key, "attempt", a.Number, "state", outcome.State}
	if outcome.State != engine.EffectConfirmed {
		level, attributes = slog.LevelWarn, append(attributes, "reply", outcome.Text)
	}
	if outcome.Pause > 0 {
		attributes = append(attributes, "provider_paused_for", outcome.Pause)
	}
	c.config.Logger.Log(context.Background(), level, "effect attempted", attributes...)
	c.metrics.attempts.WithLabelValues(a.Provider, string(outcome.State)).Inc()
}

// registerProviders is the outbox's part of a heartbeat.
func (c *Client) registerProviders(ctx context.Context, beat *postgres.Heartbeat) error {
	declared := map[string]engine.Guarantees{}
	for name, provider := range c.config.Providers {
		declared[name] = newPort(provider).Guarantees()
	}
	return beat.RegisterProviders(ctx, declared)
}

// providerBacklogs is the outbox's part of a scrape.
func (c *Client) providerBacklogs(ctx context.Context) ([]postgres.ProviderBacklog, error) {
	return c.store.ProviderBacklogs(ctx, slices.Sorted(maps.Keys(c.config.Providers)))
}
