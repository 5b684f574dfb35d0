package jobs

import (
	"cmp"
	"context"
	"fmt"
	"time"
	_ "time/tzdata" // so that TimeZone works in an image without a zone database

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/crontab"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// Job is work that runs on a schedule, on demand, or both.
type Job struct {
	// Name identifies the job's schedule and history. It is required.
	Name string
	// Resource names the data that the job writes. It is required. Jobs that write the
	// same data must give the same name; they then run one at a time.
	Resource string
	// Work reads, computes and calls [Run.Commit]. It may run more than once for a
	// tick. Its context ends at Timeout, at shutdown, and before a lease can have lapsed.
	// Returning nil without a commit marks the tick done; an error or a panic fails the attempt.
	Work func(ctx context.Context, run *Run) error

	// Cron is five fields, a descriptor such as "@daily", or "@every 90s", which counts
	// from the Unix epoch. Without it the job runs only on demand.
	Cron string
	// TimeZone is an IANA name such as "Europe/Paris". The default is UTC. A time of day
	// that daylight saving skips runs when the gap ends; one that it repeats runs once.
	TimeZone string
	// PerTenant runs the job for each active tenant, on the resource "Resource:tenant".
	PerTenant bool

	// Of the ticks that fell due while nothing ran them, only the latest runs. CatchUp runs
	// that many of the latest instead, oldest first; the most is 1,000.
	CatchUp int
	// SkipMissed runs no tick that could not begin within a minute.
	SkipMissed bool

	// Timeout bounds one execution. The default is 1 hour.
	Timeout time.Duration
	// Retry counts only the job's own failures, never a takeover or an outage. The
	// default is 5 attempts, from 10 seconds to 10 minutes apart. Then the tick is given up.
	Retry Retry
}

// resolve checks the job, and returns it as the scheduler runs it and as the console shows it.
func (j Job) resolve(p *problems, c *Client) (engine.Job[*postgres.Tx], postgres.Definition) {
	field := func(name string) string { return fmt.Sprintf("job %q: %s", j.Name, name) }
	p.name("a job's Name", j.Name)
	p.add(checkText(field("Resource, the name of the data that it writes,"), j.Resource))
	if j.Work == nil {
		p.addf("%s is nil", field("Work"))
	}
	bound(p, field("Timeout"), &j.Timeout, time.Hour, time.Millisecond, longest)
	retry := j.Retry.resolve(p, field("Retry"), Retry{5, 10 * time.Second, 10 * time.Minute})

	switch {
	case j.Cron == "" && (j.SkipMissed || j.CatchUp != 0):
		p.addf("%s", field("CatchUp and SkipMissed need Cron"))
	case j.SkipMissed && j.CatchUp != 0:
		p.addf("%s", field("CatchUp and SkipMissed exclude each other"))
	case !j.SkipMissed:
		bound(p, field("CatchUp"), &j.CatchUp, 1, 1, 1000)
	}
	plan := engine.Plan{CatchUp: j.CatchUp, MaxAttempts: retry.MaxAttempts, Backoff: engine.Backoff{First: retry.Backoff, Limit: retry.MaxBackoff}}

	j.TimeZone = cmp.Or(j.TimeZone, "UTC")
	zone, err := time.LoadLocation(j.TimeZone)
	if err != nil || zone == time.Local { // replicas could disagree about Local
		p.addf("%s is %q; it needs an IANA name such as Europe/Paris", field("TimeZone"), j.TimeZone)
		zone = time.UTC
	}
	if j.Cron != "" {
		if plan.Schedule, err = crontab.Parse(j.Cron, zone); err != nil {
			p.addf("%s is %q: %w", field("Cron"), j.Cron, err)
		}
	}

	work := func(ctx context.Context, run *engine.Run[*postgres.Tx], tick time.Time) error {
		e := run.Execution()
		return j.Work(ctx, &Run{Tick: tick.In(zone), Key: e.Key, Tenant: e.Tenant, Token: int64(e.Token), client: c, run: run})
	}
	return engine.Job[*postgres.Tx]{Plan: plan, Resource: j.Resource, Timeout: j.Timeout, Work: work},
		postgres.Definition{
			Plan: plan, Name: j.Name, Cron: j.Cron, TimeZone: j.TimeZone, Resource: j.Resource,
			PerTenant: j.PerTenant, LeaseTTL: c.config.LeaseTTL,
		}
}
