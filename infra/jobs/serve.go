package jobs

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
)

const (
	// upkeepLimit bounds each call to PostgreSQL that is not part of an execution.
	upkeepLimit = 30 * time.Second
	// stopLimit is how long cancelled work gets to record its end and release its leases.
	stopLimit = 10 * time.Second

	pollsPerBeat = 15
	// After this many heartbeats without one for its definition, a job's replicas count as gone.
	staleBeats = 4

	pruneInterval = time.Hour
	pruneLimit    = 10 * time.Minute
)

// Run runs ticks and delivers effects until ctx ends. Call it on every replica.
//
// It fails at once if PostgreSQL cannot be reached or its schema is missing or newer.
// From then on it outlasts outages of either server. When ctx ends it takes no more work,
// waits up to [Config.DrainTimeout] for what is running, cancels the rest, and returns nil;
// or an error, if something still runs 10 seconds after that.
func (c *Client) Run(ctx context.Context) error {
	if !c.running.CompareAndSwap(false, true) {
		return errors.New("jobs: Run is already running on this client")
	}
	defer c.running.Store(false)

	beat := &heartbeat{client: c}
	if err := c.start(ctx, beat); err != nil && ctx.Err() == nil {
		return err
	}
	work, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)

	var loops sync.WaitGroup
	loops.Go(func() { c.scheduler.Run(ctx, work) })
	loops.Go(func() { c.deliverEffects(ctx, work) })
	loops.Go(func() { redislease.WarnOfEviction(ctx, c.redis, c.config.Logger) })
	loops.Go(func() { c.every(ctx, c.beatInterval(), "cannot register the jobs", beat.send) })
	loops.Go(func() {
		c.try(ctx, "cannot prune", c.prune)
		c.every(ctx, pruneInterval, "cannot prune", c.prune)
	})
	drained := make(chan struct{})
	go func() {
		loops.Wait()
		close(drained)
	}()

	<-ctx.Done()
	if closes(drained, c.config.DrainTimeout) {
		return nil
	}
	cancel(engine.ErrShutdown)
	if closes(drained, stopLimit) {
		return nil
	}
	return fmt.Errorf("jobs: a job or provider still runs %s after it was cancelled; its leases are left to expire", stopLimit)
}

func (c *Client) start(ctx context.Context, beat *heartbeat) error {
	ctx, done := context.WithTimeout(ctx, upkeepLimit)
	defer done()
	if err := c.prepare(ctx); err != nil {
		return err
	}
	if err := beat.send(ctx); err != nil {
		return fmt.Errorf("jobs: register the jobs: %w", err)
	}
	return nil
}

func closes(done <-chan struct{}, within time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(within):
		return false
	}
}

func (c *Client) every(ctx context.Context, interval time.Duration, failure string, do func(context.Context) error) {
	for !closes(ctx.Done(), interval) {
		c.try(ctx, failure, do)
	}
}

func (c *Client) try(ctx context.Context, failure string, do func(context.Context) error) {
	if err := do(ctx); err != nil && ctx.Err() == nil {
		c.config.Logger.Error(failure, "error", err)
	}
}

func (c *Client) prune(ctx context.Context) error {
	ctx, done := context.WithTimeout(ctx, pruneLimit)
	defer done()
	return errors.Join(c.pruneEffects(ctx), c.store.Prune(ctx, c.config.KeepHistory, c.config.KeepKeys))
}

func (c *Client) beatInterval() time.Duration { return pollsPerBeat * c.config.PollInterval }

// heartbeat keeps a replica's jobs registered. The replica that gained the right to
// write last is taken for the newest deployment, so its definitions replace others.
type heartbeat struct {
	client        *Client
	sent, allowed bool
}

func (h *heartbeat) send(ctx context.Context) error {
	ctx, done := context.WithTimeout(ctx, upkeepLimit)
	defer done()
	c := h.client
	standing, err := c.agenda.Standing(ctx, "")
	if err != nil {
		return err
	}
	if err := c.registerProviders(ctx); err != nil {
		return err
	}
	renewal := postgres.Renewal{FreshFor: c.beatInterval() / 2}
	if h.allowed {
		renewal.StaleAfter = staleBeats * c.beatInterval()
	}
	if err := c.agenda.Register(ctx, standing, renewal); err != nil {
		return err
	}
	if !standing.Allowed && (h.allowed || !h.sent) {
		c.config.Logger.Warn("standing by: this replica runs no job until the write home and the rollout markers allow it",
			"region", c.config.Region, "version", c.config.Version)
	}
	h.sent, h.allowed = true, standing.Allowed
	return nil
}
