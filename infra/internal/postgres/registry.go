package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Definition is what a replica publishes about a job.
type Definition struct {
	engine.Plan
	Name, Cron, TimeZone, Resource string
	PerTenant                      bool
	LeaseTTL                       time.Duration
}

// Roster names a set of definitions. A job's row lists the rosters that agree on its schedule,
// so a replica finds its own jobs by sending one number, however many they are.
type Roster int64

// RosterOf does not depend on the order of jobs.
func RosterOf(jobs []Definition) (roster Roster) {
	for _, d := range jobs {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s|%s|%s|%t|%q|%d|%d", d.Name, d.Cron, d.TimeZone, d.PerTenant, d.Resource, d.LeaseTTL, d.MaxAttempts))
		roster ^= Roster(binary.BigEndian.Uint64(sum[:]) >> 1)
	}
	return roster
}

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
	err := a.Store.queryRow(ctx, `SELECT now(), region_epoch, `+allowedSQL+`,
  coalesce((SELECT revision FROM `+tenantRow+`), 0) FROM `+namespaceRow, args).Scan(&s.Now, &s.RegionEpoch, &s.Allowed, &s.Revision)
	return s, err
}

// Renewal says what the age of a job's row means to [Agenda.Register].
type Renewal struct {
	FreshFor   time.Duration // a younger row of the same roster is left alone, so that more replicas do not mean more work
	StaleAfter time.Duration // an older row with another definition is replaced; with 0, any is
}

// Register publishes the replica's jobs, and gives each active tenant its schedules,
// from now on. A replica that may not write replaces no definition, since it could not run the job.
func (a *Agenda) Register(ctx context.Context, standing Standing, renewal Renewal) error {
	args := a.args()
	args["jobs"], args["read_at"], args["allowed"] = len(a.Jobs), standing.Now, standing.Allowed
	args["fresh_for"], args["stale_after"] = renewal.FreshFor.Seconds(), renewal.StaleAfter.Seconds()

	var needed bool
	err := a.Store.queryRow(ctx, neededSQL, args).Scan(&needed)
	if err != nil || !needed {
		return err
	}
	if args["definitions"], err = a.definitions(standing.Now); err != nil {
		return err
	}
	err = a.Store.transact(ctx, durable, args, func(b *batch) {
		b.add(`SELECT pg_advisory_xact_lock(hashtextextended('jobsafety.registry ' || @namespace, 0))`)
		// Replicas that start together queue for the lock, and the first does the work of all.
		b.add(`SELECT jobsafety.require('ALREADY_DONE', (` + neededSQL + `))`)
		// A replica that froze since it read the clock would start schedules in the past.
		b.add(`SELECT jobsafety.require('FENCE_BACKEND_FAILURE', clock_timestamp() < @read_at::timestamptz + interval '1 minute')`)
		// The planner takes a new namespace for one row, and would compare each job with every other.
		b.add(`SELECT set_config('enable_nestloop', 'off', true), set_config('jit', 'off', true)`)
		b.add(replanSQL)
		b.add(registerJobsSQL)
		b.add(planSQL)
		b.add(parkSQL)
		b.add(`DELETE FROM jobsafety.schedules x` + orphanSQL + ` AND schedule <> '')`)
		b.add(`DELETE FROM jobsafety.run_requests x` + orphanSQL + `)`)
	})
	if errors.Is(err, engine.AlreadyDone) {
		return nil
	}
	return err
}

// definitions is the JSON that definitionsSQL reads.
func (a *Agenda) definitions(now time.Time) (string, error) {
	type row struct {
		Job         string    `json:"job"`
		Schedule    string    `json:"schedule"`
		TimeZone    string    `json:"time_zone"`
		Resource    string    `json:"resource"`
		PerTenant   bool      `json:"per_tenant"`
		LeaseTTL    float64   `json:"lease_ttl"`
		MaxAttempts int       `json:"max_attempts"`
		Next        time.Time `json:"next,omitzero"`
	}
	rows := make([]row, len(a.Jobs))
	for i, d := range a.Jobs {
		rows[i] = row{d.Name, d.Cron, d.TimeZone, d.Resource, d.PerTenant, d.LeaseTTL.Seconds(), d.MaxAttempts, time.Time{}}
		if d.Schedule != nil {
			rows[i].Next = d.Schedule.Next(now).UTC()
		}
	}
	text, err := json.Marshal(rows)
	return string(text), err
}

const (
	definitionsSQL = `json_to_recordset(@definitions::text::json) d (job text, schedule text, time_zone text,
       resource text, per_tenant boolean, lease_ttl float8, max_attempts integer, next timestamptz)`

	// A row from the future is not fresh, or setting the clock back would put off every heartbeat.
	freshSQL = `jobsafety.jobs j WHERE j.namespace = @namespace AND @roster = ANY (rosters)
   AND seen_at < clock_timestamp() AND seen_at > clock_timestamp() - make_interval(secs => @fresh_for)`
	// A replica without jobs still parks and tidies.
	neededSQL = `SELECT count(*) < greatest(@jobs::int, 1) FROM ` + freshSQL

	// By now(), which stands still, so that no definition is replaced without being planned again.
	replaceableSQL = `@allowed::boolean AND (@stale_after::float8 = 0 OR j.seen_at <= now() - make_interval(secs => @stale_after))`
	agreesSQL      = `(j.schedule, j.time_zone, j.per_tenant) = (excluded.schedule, excluded.time_zone, excluded.per_tenant)`

	// A tick that has started is seen through, under whichever schedule.
	replanSQL = `UPDATE jobsafety.schedules s SET next_tick = d.next, due_at = d.next
  FROM ` + definitionsSQL + ` JOIN jobsafety.jobs j USING (job)
 WHERE j.namespace = @namespace AND (j.schedule, j.time_zone, j.per_tenant) <> (d.schedule, d.time_zone, d.per_tenant) AND ` + replaceableSQL + `
   AND s.namespace = @namespace AND s.job = d.job AND NOT started AND d.next > coalesce(last_tick, '-infinity')`

	// now() is from before the wait for the lock. By it, a queue of replicas would each find the last one's rows old.
	// A roster that falls off the end of the list returns with its next heartbeat.
	registerJobsSQL = `INSERT INTO jobsafety.jobs AS j (namespace, job, schedule, time_zone, resource, per_tenant, lease_ttl, max_attempts, seen_at, rosters)
SELECT @namespace::text, job, schedule, time_zone, resource, per_tenant, make_interval(secs => lease_ttl), max_attempts, clock_timestamp(), ARRAY[@roster::bigint]
  FROM ` + definitionsSQL + `
 WHERE NOT EXISTS (SELECT FROM ` + freshSQL + ` AND j.job = d.job)
ON CONFLICT (namespace, job) DO UPDATE
   SET schedule = excluded.schedule, time_zone = excluded.time_zone, resource = excluded.resource, per_tenant = excluded.per_tenant,
       lease_ttl = excluded.lease_ttl, max_attempts = excluded.max_attempts, seen_at = excluded.seen_at,
       rosters = (excluded.rosters || CASE WHEN ` + agreesSQL + ` THEN array_remove(j.rosters, @roster) END)[:16]
 WHERE ` + agreesSQL + ` OR ` + replaceableSQL

	planSQL = `INSERT INTO jobsafety.schedules (namespace, job, tenant, next_tick, due_at)
SELECT namespace, job, tenant, next, next FROM (` + jobTenantsSQL + `) runnable
  JOIN ` + definitionsSQL + ` USING (job, schedule, time_zone)
 WHERE next IS NOT NULL AND NOT EXISTS (
       SELECT FROM jobsafety.schedules s WHERE (s.namespace, s.job, s.tenant) = (@namespace, runnable.job, runnable.tenant))
ON CONFLICT DO NOTHING`

	parkSQL = `UPDATE jobsafety.schedules s SET parked = NOT parked FROM jobsafety.jobs j
 WHERE s.namespace = @namespace AND j.namespace = @namespace AND j.job = s.job
   AND parked <> (paused OR seen_at < now() - interval '1 hour')`

	orphanSQL = ` WHERE namespace = @namespace AND NOT EXISTS (
  SELECT FROM (` + jobTenantsSQL + `) runnable WHERE (job, tenant) = (x.job, x.tenant)`
)
