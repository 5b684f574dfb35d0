package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

func (c *Client) beatInterval() time.Duration { return pollsPerBeat * c.config.PollInterval }

// heartbeat keeps a replica, its jobs and its providers registered.
type heartbeat struct {
	*postgres.Heartbeat
	client  *Client
	allowed bool
}

// keep beats until ctx ends, and then leaves. It calls stop if the schema has become too new.
func (h *heartbeat) keep(ctx context.Context, stop context.CancelCauseFunc) {
	c := h.client
	c.every(ctx, c.beatInterval(), "cannot register the jobs", func(ctx context.Context) error {
		ctx, done := context.WithTimeout(ctx, upkeepLimit)
		defer done()
		err := postgres.CheckSchema(ctx, c.store.Pool, c.store.Schema)
		if errors.Is(err, postgres.ErrNewerSchema) {
			stop(err)
		}
		if err != nil {
			return err
		}
		return h.send(ctx)
	})

	because := "it was stopped"
	if errors.Is(context.Cause(ctx), postgres.ErrNewerSchema) {
		because = "it stands by, since a newer jobsafety has migrated the schema"
	}
	h.leave(ctx, because)
}

func (h *heartbeat) leave(ctx context.Context, because string) {
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), leaveLimit)
	defer done()
	_ = h.Leave(ctx, because) // otherwise the others notice its silence
}

func (h *heartbeat) send(ctx context.Context) error {
	c := h.client
	pulse, err := h.Beat(ctx)
	if err == nil && !pulse.Registered {
		err = c.register(ctx)
	}
	if err != nil {
		return err
	}
	if h.allowed && !pulse.Allowed {
		c.config.Logger.Warn("standing by: this replica runs no job until the write home and the rollout markers allow it",
			"region", c.config.Region, "version", c.config.Version)
	}
	h.allowed = pulse.Allowed
	return c.registerProviders(ctx, h.Heartbeat)
}
