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
	// leaveLimit bounds telling the other replicas that this one has stopped.
	leaveLimit = 2 * time.Second

	pollsPerBeat = 15

	pruneInterval = time.Hour
	pruneLimit    = 10 * time.Minute
)

// Run runs ticks and delivers effects until ctx ends. Call it on every replica.
//
// It fails at once if PostgreSQL cannot be reached or its schema is missing or too new. From then on it outlasts
// outages of either server, and stands by if the schema becomes too new. When ctx ends it takes no more work,
// waits up to [Config.DrainTimeout] for what is running, cancels the rest, and returns nil;
// or an error, if something still runs 10 seconds after that.
func (c *Client) Run(ctx context.Context) error {
	if !c.running.CompareAndSwap(false, true) {
		return errors.New("jobs: Run is already running on this client")
	}
	defer c.running.Store(false)

	beat, err := c.start(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	for {
		if err := c.serve(ctx, beat); err != nil || ctx.Err() != nil {
			return err
		}
		c.config.Logger.Error("standing by: this replica runs nothing until it is upgraded", "cause", postgres.ErrNewerSchema)
		for postgres.CheckSchema(ctx, c.store.Pool, c.store.Schema) != nil {
			if closes(ctx.Done(), c.beatInterval()) {
				return nil
			}
		}
	}
}

func (c *Client) start(ctx context.Context) (*heartbeat, error) {
	ctx, done := context.WithTimeout(ctx, upkeepLimit)
	defer done()
	if err := postgres.CheckSchema(ctx, c.store.Pool, c.store.Schema); err != nil {
		return nil, fmt.Errorf("jobs: %w", err)
	}
	p, err := c.prepare(ctx)
	if err != nil {
		return nil, err
	}
	beat := &heartbeat{Heartbeat: p.replica.NewHeartbeat(), client: c, allowed: true}
	if err = beat.Join(ctx); err == nil {
		err = beat.send(ctx)
	}
	if err != nil {
		beat.leave(ctx, "it did not finish starting") // or its definitions would go on winning
		return nil, fmt.Errorf("jobs: register the jobs: %w", err)
	}
	return beat, nil
}

// serve works until ctx ends or the schema is too new, and then drains.
func (c *Client) serve(ctx context.Context, beat *heartbeat) error {
	accept, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	work, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)

	p := c.prepared.Load()
	var loops sync.WaitGroup
	loops.Go(func() { p.scheduler.Run(accept, work) })
	loops.Go(func() { c.deliverEffects(accept, work) })
	loops.Go(func() { c.keepPlanned(accept, p.unplanned) })
	loops.Go(func() { redislease.WarnOfEviction(accept, c.redis, c.config.Logger) })
	loops.Go(func() { beat.keep(accept, stop) })
	loops.Go(func() {
		c.try(accept, "cannot prune", c.prune)
		c.every(accept, pruneInterval, "cannot prune", c.prune)
	})
	drained := make(chan struct{})
	go func() {
		loops.Wait()
		close(drained)
	}()

	<-accept.Done()
	if closes(drained, c.config.DrainTimeout) {
		return nil
	}
	cancel(engine.ErrShutdown)
	if closes(drained, stopLimit) || ctx.Err() == nil {
		return nil
	}
	return fmt.Errorf("jobs: a job or provider still runs %s after it was cancelled; its leases are left to expire", stopLimit)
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
	return errors.Join(c.store.PruneEffects(ctx), c.store.Prune(ctx, c.config.KeepHistory))
}
