package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Trigger runs a job here and now, without retries, and whether or not it is paused or
// Run has been called. A key commits at most once within [Config.KeepKeys].
//
// A nil error means that the key has committed: now, or before, in which case the result
// is [Skipped] for [AlreadyDone]. After any error it is safe to trigger the key again.
// To have a replica see the key through instead, use [Queue.Request].
func (c *Client) Trigger(ctx context.Context, job, key string) (Result, error) {
	return c.TriggerTenant(ctx, job, "", key)
}

// TriggerTenant is [Client.Trigger] for one tenant of a job that is per tenant.
func (c *Client) TriggerTenant(ctx context.Context, job, tenant, key string) (Result, error) {
	if err := errors.Join(c.checkLane(job, tenant), checkText("the key", key)); err != nil {
		return Result{}, fmt.Errorf("jobs: trigger %q: %w", job, err)
	}
	p, err := c.prepare(ctx)
	if err != nil {
		return unavailable(err)
	}
	request := engine.Request{Job: p.stored[job], Key: engine.TriggerKey(key), Authority: engine.Authority{Version: c.config.Version}}
	if tenant != "" || c.config.Region != "" { // otherwise there is no revision or region epoch to read
		standing, err := p.replica.Standing(ctx, tenant)
		if err != nil {
			return unavailable(err)
		}
		request.Authority = standing.Authority
	}
	return resultOf(p.scheduler.RunByHand(ctx, request))
}

// RunTick runs one past time of a job's schedule here and now, as [Client.Trigger] runs a key. The tick commits
// at most once, whether the schedule or this call gets to it first. One that was given up resumes from its
// checkpoint, and it may lie before the job was first registered. tenant is empty unless the job is per tenant.
//
// It refuses a time that is in the future, that is not on the schedule, or that is
// older than [Config.KeepKeys], since it is then no longer known whether the tick ran.
func (c *Client) RunTick(ctx context.Context, job, tenant string, tick time.Time) (Result, error) {
	refuse := func(err error) (Result, error) {
		return Result{}, fmt.Errorf("jobs: run %q for %s: %w", job, tick.Format(time.RFC3339Nano), err)
	}
	if err := errors.Join(c.checkLane(job, tenant), c.checkTick(job, tick)); err != nil {
		return refuse(err)
	}
	p, err := c.prepare(ctx)
	if err != nil {
		return unavailable(err)
	}
	standing, err := p.replica.Standing(ctx, tenant)
	if err != nil {
		return unavailable(err)
	}
	remembered, err := c.store.Remembers(ctx, p.stored[job], tenant, tick)
	switch {
	case err != nil:
		return unavailable(err)
	case tick.After(standing.Now):
		return refuse(errors.New("that is in the future"))
	case standing.Now.Sub(tick) > c.config.KeepKeys:
		return refuse(fmt.Errorf("that is older than KeepKeys, %s, so it is no longer known whether it ran", c.config.KeepKeys))
	case !remembered:
		return refuse(errors.New("the records of that time have been pruned, so it is no longer known whether it ran"))
	}
	return resultOf(p.scheduler.RunByHand(ctx, engine.Request{Job: p.stored[job], Key: engine.TickKey(tick), At: tick, Authority: standing.Authority}))
}

func (c *Client) checkLane(name, tenant string) error {
	switch job, known := c.jobs[name]; {
	case !known:
		return errors.New("there is no such job in Config.Jobs")
	case job.definition.PerTenant && tenant == "":
		return errors.New("the job is per tenant; name one, as TriggerTenant does")
	case !job.definition.PerTenant && tenant != "":
		return errors.New("the job is not per tenant; name none")
	case tenant != "":
		return checkText("the tenant", tenant)
	}
	return nil
}

func (c *Client) checkTick(name string, tick time.Time) error {
	switch job, known := c.jobs[name]; {
	case !known || engine.OnSchedule(job.Schedule, tick):
		return nil
	case job.Schedule == nil:
		return errors.New("the job has no Cron; use Trigger")
	default:
		return fmt.Errorf("that is not on the schedule %q in %s; its nearest tick is %s",
			job.definition.Schedule, job.definition.TimeZone, engine.NearestTick(job.Schedule, tick).In(tick.Location()).Format(time.RFC3339))
	}
}

func unavailable(err error) (Result, error) {
	return Result{State: Failed, Reason: FenceBackendFailure}, fmt.Errorf("%w: %w", FenceBackendFailure, err)
}

func resultOf(e engine.Execution, err error) (Result, error) {
	if e.Reason == AlreadyDone && !errors.Is(err, ErrOutcomeUnknown) {
		err = nil
	}
	return Result{State: e.State, Reason: e.Reason, Token: int64(e.Token)}, err
}
