package postgres

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Definition is what a replica publishes about a job.
type Definition struct {
	engine.Plan
	Name, Cron, TimeZone, Resource string
	PerTenant                      bool
	LeaseTTL                       time.Duration
}

// identity is the part on which replicas must agree to share a schedule.
func (d Definition) identity() string {
	return fmt.Sprintf("%s|%s|%s|%t", d.Name, d.Cron, d.TimeZone, d.PerTenant)
}

const identitySQL = `concat_ws('|', job, schedule, time_zone, per_tenant::text)`

// Standing is a replica's authority at one moment.
type Standing struct {
	engine.Authority
	Allowed bool // its region and version may write
	Now     time.Time
}

// Standing reads the authority that an execution for tenant would start with.
func (a *Agenda) Standing(ctx context.Context, tenant string) (Standing, error) {
	s := Standing{Authority: engine.Authority{Tenant: tenant, Region: a.Region, Version: a.Version}}
	args := a.args()
	args["tenant"] = tenant
	err := a.Store.Pool.QueryRow(ctx, a.Store.sql(`SELECT now(), region_epoch, `+allowedSQL+`,
  coalesce((SELECT revision FROM `+tenantRow+`), 0) FROM `+namespaceRow), args).Scan(&s.Now, &s.RegionEpoch, &s.Allowed, &s.Revision)
	return s, err
}

// Register publishes the replica's jobs and providers, and gives each active tenant its
// schedules, from now on. It replaces another definition of a job that nobody has renewed
// for staleAfter. A replica that may not write replaces none, since it could not run the job.
func (a *Agenda) Register(ctx context.Context, standing Standing, staleAfter time.Duration) error {
	shared := pgx.NamedArgs{"read_at": standing.Now, "allowed": standing.Allowed, "stale_after": staleAfter.Seconds()}
	return a.Store.transact(ctx, shared, func(b *batch) {
		add := func(sql string, args pgx.NamedArgs) {
			maps.Copy(args, b.args)
			b.Queue(a.Store.sql(sql), args)
		}
		b.add(`SELECT pg_advisory_xact_lock(hashtextextended('jobsafety.registry ' || @namespace, 0))`)
		// A replica that froze since it read the clock would start schedules in the past.
		b.add(`SELECT jobsafety.require('FENCE_BACKEND_FAILURE', clock_timestamp() < @read_at::timestamptz + interval '1 minute')`)
		for _, d := range a.Jobs {
			args := pgx.NamedArgs{
				"job": d.Name, "schedule": d.Cron, "zone": d.TimeZone, "resource": d.Resource, "per_tenant": d.PerTenant,
				"lease_ttl": d.LeaseTTL.Seconds(), "max_attempts": d.MaxAttempts, "identity": d.identity(),
			}
			if d.Schedule == nil {
				add(registerJobSQL, args)
				continue
			}
			args["next"] = d.Schedule.Next(standing.Now)
			add(replanSQL, args)
			add(registerJobSQL, args)
			add(planSQL, args)
		}
		b.add(`DELETE FROM jobsafety.schedules x` + orphanSQL + ` AND schedule <> '')`)
		b.add(`DELETE FROM jobsafety.run_requests x` + orphanSQL + `)`)
		for name, promised := range a.Providers {
			add(registerProviderSQL, pgx.NamedArgs{"provider": name, "window": promised.DeduplicatesFor.Seconds(), "lookup": promised.CanLookUp})
		}
	})
}

const (
	replaceableSQL = `@allowed::boolean AND j.seen_at <= clock_timestamp() - make_interval(secs => @stale_after)`

	// A tick that has started is seen through, under whichever schedule.
	replanSQL = `UPDATE jobsafety.schedules SET next_tick = @next, due_at = @next
 WHERE namespace = @namespace AND job = @job AND NOT started AND @next > coalesce(last_tick, '-infinity')
   AND EXISTS (SELECT FROM jobsafety.jobs j
                WHERE namespace = @namespace AND job = @job AND ` + identitySQL + ` <> @identity AND ` + replaceableSQL + `)`

	registerJobSQL = `INSERT INTO jobsafety.jobs AS j (namespace, job, schedule, time_zone, resource, per_tenant, lease_ttl, max_attempts, seen_at)
VALUES (@namespace, @job, @schedule, @zone, @resource, @per_tenant, make_interval(secs => @lease_ttl), @max_attempts, now())
ON CONFLICT (namespace, job) DO UPDATE
   SET schedule = @schedule, time_zone = @zone, resource = @resource, per_tenant = @per_tenant,
       lease_ttl = excluded.lease_ttl, max_attempts = @max_attempts, seen_at = now()
 WHERE (j.schedule, j.time_zone, j.per_tenant) = (excluded.schedule, excluded.time_zone, excluded.per_tenant) OR ` + replaceableSQL

	planSQL = `INSERT INTO jobsafety.schedules (namespace, job, tenant, next_tick, due_at)
SELECT namespace, job, tenant, @next::timestamptz, @next::timestamptz FROM (` + jobTenantsSQL + `) runnable
 WHERE (job, schedule, time_zone) = (@job, @schedule, @zone)
ON CONFLICT DO NOTHING`

	orphanSQL = ` WHERE namespace = @namespace AND NOT EXISTS (
  SELECT FROM (` + jobTenantsSQL + `) runnable WHERE (job, tenant) = (x.job, x.tenant)`

	registerProviderSQL = `INSERT INTO jobsafety.providers (namespace, provider, deduplicates_for, can_look_up)
VALUES (@namespace, @provider, make_interval(secs => @window), @lookup)
ON CONFLICT (namespace, provider) DO UPDATE
   SET deduplicates_for = excluded.deduplicates_for, can_look_up = excluded.can_look_up, seen_at = now()`
)
