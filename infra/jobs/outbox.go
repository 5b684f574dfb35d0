package jobs

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// deliverEffects delivers effects until accept ends. Attempts that have begun go on under work.
func (c *Client) deliverEffects(accept, work context.Context) {
	dispatcher := engine.Dispatcher{
		Due:    func(ctx context.Context) ([]string, error) { return c.store.DueProviders(ctx, c.providerNames()) },
		Relays: map[string]*engine.Relay{}, MaxCalls: c.config.MaxProviderCalls, PollInterval: c.config.PollInterval, Log: c.config.Logger,
	}
	for name, provider := range c.config.Providers {
		dispatcher.Relays[name] = c.relay(name, port{provider})
	}
	dispatcher.Run(accept, work)
}

// registerProviders is the outbox's part of a heartbeat.
func (c *Client) registerProviders(ctx context.Context) error {
	declared := map[string]engine.Guarantees{}
	for name, provider := range c.config.Providers {
		declared[name] = port{provider}.Guarantees()
	}
	return c.store.RegisterProviders(ctx, declared)
}

// pruneEffects is the outbox's part of pruning.
func (c *Client) pruneEffects(ctx context.Context) error {
	return c.store.PruneEffects(ctx, c.config.KeepKeys)
}

// providerBacklogs is the outbox's part of a scrape.
func (c *Client) providerBacklogs(ctx context.Context) ([]postgres.ProviderBacklog, error) {
	return c.store.ProviderBacklogs(ctx, c.providerNames())
}

func (c *Client) providerNames() []string { return slices.Sorted(maps.Keys(c.config.Providers)) }

// relay delivers one provider's effects.
func (c *Client) relay(name string, provider engine.Provider) *engine.Relay {
	retry := c.config.EffectRetry
	backoff := engine.Backoff{First: retry.Backoff, Limit: retry.MaxBackoff}
	var outbox engine.Outbox = c.store
	if c.config.OnReceipt != nil {
		outbox = postgres.ReceiptOutbox{Store: c.store, OnReceipt: c.onReceipt, Backoff: backoff}
	}
	return &engine.Relay{
		Outbox: reportingOutbox{outbox, c}, Providers: map[string]engine.Provider{name: provider},
		ClaimTTL:    2 * c.config.ProviderTimeout,
		MaxAttempts: retry.MaxAttempts, Backoff: backoff,
	}
}

func (c *Client) onReceipt(ctx context.Context, tx *postgres.Tx, e engine.Effect, text string) error {
	return c.config.OnReceipt(ctx, Tx{tx, c}, Receipt{Provider: e.Provider, Key: e.Key, ID: string(e.ID()), Body: e.Body, Text: text})
}

// reportingOutbox logs and counts each attempt that changed its effect.
type reportingOutbox struct {
	engine.Outbox
	client *Client
}

func (o reportingOutbox) CompleteEffect(ctx context.Context, a engine.Attempt, outcome engine.Outcome) (bool, error) {
	stored, err := o.Outbox.CompleteEffect(ctx, a, outcome)
	if err != nil {
		return stored, fmt.Errorf("effect %q of provider %q: %w", a.Key, a.Provider, err)
	}
	if stored {
		level, attributes := slog.LevelDebug, []any{"provider", a.Provider, "key", a.Key, "attempt", a.Number, "state", outcome.State}
		if outcome.State != engine.EffectConfirmed {
			level, attributes = slog.LevelWarn, append(attributes, "reply", outcome.Text)
		}
		o.client.config.Logger.Log(ctx, level, "effect attempted", attributes...)
		o.client.metrics.attempts.WithLabelValues(a.Provider, string(outcome.State)).Inc()
	}
	return stored, nil
}
