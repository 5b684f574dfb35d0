package jobs

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// promptBatches is how much planning a registration waits for. That is all of it
// for most services. With more lanes, the rest follows while jobs already run.
const promptBatches = 5

// register plans before it changes definitions, so that what fell due under the old ones is accounted for.
func (c *Client) register(ctx context.Context) error {
	err := c.planSome(ctx)
	if err == nil {
		err = c.prepared.Load().replica.Register(ctx)
	}
	if err == nil {
		err = c.planSome(ctx)
	}
	return err
}

func (c *Client) planSome(ctx context.Context) error {
	for range promptBatches {
		if planned, err := c.planBatch(ctx); !planned.More {
			return err
		}
	}
	return nil
}

// keepPlanned brings changes of jobs and tenants into the queue, whenever a poll has found some.
func (c *Client) keepPlanned(ctx context.Context, unplanned <-chan struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-unplanned:
			c.try(ctx, "cannot plan the schedules", c.plan)
		}
	}
}

// plan leaves the work to another replica that turns out to be doing it.
func (c *Client) plan(ctx context.Context) error {
	for {
		planned, err := c.planBatch(ctx)
		if planned.Lost || err != nil {
			closes(ctx.Done(), c.config.PollInterval)
		}
		if planned.Lost || !planned.More {
			return err
		}
	}
}

func (c *Client) planBatch(ctx context.Context) (postgres.Planned, error) {
	planned, err := c.store.Plan(ctx)
	for job, ticks := range planned.Missed {
		c.config.Logger.Warn("ticks that were due will not run, since their schedule or tenant has changed", "job", job, "ticks", ticks)
		c.metrics.settled(job, engine.TickMissed, ticks)
	}
	return planned, err
}
