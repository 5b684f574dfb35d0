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
	// FormerName, if set, is what the job was called in the previous release. The two are then one job,
	// with one schedule and one set of keys, also while both releases run. Later releases may drop it.
	// It is refused if an earlier release had the new name without it.
	FormerName string
	// Resource names the data that the job writes. It is required. Jobs that write the
	// same data must give the same name; they then take turns.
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
	// Jobs that share a Resource must agree on it. A tenant's ticks count from its activation.
	PerTenant bool

	// Of the ticks that fell due while nothing ran them, only the latest runs. CatchUp runs
	// that many of the latest instead, oldest first; the most is 1,000.
	CatchUp int
	// SkipMissed runs no tick that could not begin within a minute.
	SkipMissed bool

	// Timeout bounds one execution. The default is 1 hour.
	Timeout time.Duration
	// Retry counts only the job's own failures, never a takeover or an outage, and starts again with
	// each new checkpoint. By default the waits go from 10 seconds to 10 minutes, and a tick is given up
	// once it has failed 5 times and the next tick is due. A request has a day.
	Retry Retry
	// MaxTakeovers, if set, gives a tick up once that many of its executions have died or frozen, as they
	// do if it kills its process. Either way, each takeover after the first waits as a retry does.
	MaxTakeovers int
}

// Permanent marks an error that no retry can cure. If Work returns it, the tick is given up at once.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", engine.ErrPermanent, err)
}

// resolvedJob is a job as the scheduler runs it, and as other replicas and the console know it.
type resolvedJob struct {
	engine.Job[*postgres.Tx]
	definition postgres.Definition
}

// resolve fills in the defaults, and notes all that is wrong.
func (j Job) resolve(p *problems, c *Client) resolvedJob {
	field := func(name string) string { return fmt.Sprintf("job %q: %s", j.Name, name) }
	p.name("a job's Name", j.Name)
	if j.FormerName != "" {
		p.name(field("FormerName"), j.FormerName)
	}
	p.add(checkText(field("Resource, the name of the data that it writes,"), j.Resource))
	if j.Work == nil {
		p.addf("%s is nil", field("Work"))
	}
	bound(p, field("Timeout"), &j.Timeout, time.Hour, time.Millisecond, longest)
	retry := j.Retry.resolve(p, field("Retry"), Retry{0, 10 * time.Second, 10 * time.Minute})
	bound(p, field("MaxTakeovers"), &j.MaxTakeovers, 0, 0, 10_000)

	switch {
	case j.Cron == "" && (j.SkipMissed || j.CatchUp != 0):
		p.addf("%s", field("CatchUp and SkipMissed need Cron"))
	case j.SkipMissed && j.CatchUp != 0:
		p.addf("%s", field("CatchUp and SkipMissed exclude each other"))
	case !j.SkipMissed:
		bound(p, field("CatchUp"), &j.CatchUp, 1, 1, 1000)
	}
	plan := engine.Plan{CatchUp: j.CatchUp}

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

	work := func(ctx context.Context, run *engine.Run[*postgres.Tx]) error {
		e := run.Execution()
		return j.Work(ctx, &Run{
			Job: j.Name, Tick: e.Tick.In(zone), Key: e.Key, Tenant: e.Tenant, Attempt: e.Attempt, Token: int64(e.Token), client: c, run: run,
		})
	}
	return resolvedJob{
		engine.Job[*postgres.Tx]{Plan: plan, Name: j.Name, Resource: j.Resource, Timeout: j.Timeout, Work: work, Retry: engine.Retry{
			MaxAttempts: retry.MaxAttempts, MaxTakeovers: j.MaxTakeovers, Backoff: engine.Backoff{First: retry.Backoff, Limit: retry.MaxBackoff},
		}},
		postgres.Definition{
			Name: j.Name, FormerName: j.FormerName, Schedule: j.Cron, TimeZone: j.TimeZone, Resource: j.Resource, PerTenant: j.PerTenant,
			CatchUp: j.CatchUp, MaxAttempts: retry.MaxAttempts, LeaseTTL: c.config.LeaseTTL.Seconds(),
		},
	}
}

// checkTogether notes the jobs that cannot be in one service.
func checkTogether(p *problems, jobs []Job) {
	names, writers := map[string]bool{}, map[string]Job{}
	for _, job := range jobs {
		for _, name := range []string{job.Name, job.FormerName} {
			if names[name] {
				p.addf("two jobs are named %q, now or formerly", name)
			}
			names[name] = name != ""
		}
		if other, shared := writers[job.Resource]; shared && other.PerTenant != job.PerTenant {
			p.addf("job %q and job %q both write %q: %w", other.Name, job.Name, job.Resource, postgres.ErrSplitResource)
		}
		writers[job.Resource] = job
	}
}
