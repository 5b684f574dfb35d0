package jobs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// timedStore blames the job for a commit that PostgreSQL cut off for taking too long.
// That looks like an outage, and outages are retried without limit.
type timedStore struct{ *postgres.Store }

func (s timedStore) Commit(ctx context.Context, commit engine.Commit, checks []engine.Check, write func(*postgres.Tx) error) error {
	var lent *postgres.Tx
	err := s.Store.Commit(ctx, commit, checks, func(tx *postgres.Tx) error {
		lent = tx
		return write(tx)
	})
	if lent != nil && errors.Is(err, engine.ErrStoreUnavailable) && lent.Outlasted(err) {
		return fmt.Errorf("the commit outlasted CommitTimeout, %s; raise it or commit in batches: %s", s.TransactionLimit, err.Error())
	}
	return err
}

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
