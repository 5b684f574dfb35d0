package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/crontab"
)

// planBatch is about how many lanes one transaction plans.
const planBatch = 2000

// Planned is what one batch of planning did.
type Planned struct {
	More   bool           // there may be more to plan
	Lost   bool           // it stored nothing, because another replica was first or an entry had moved
	Missed map[string]int // the ticks that it dropped, by the job's name
}

// Plan brings one batch of the queue up to date with the tenants and the winning definitions. All that it
// needs is stored, so any replica can plan any job. It reads without locks, and writes only if nothing
// has changed since: a replica that freezes in between holds nobody up.
func (s *Store) Plan(ctx context.Context) (Planned, error) {
	var (
		work    planning
		changes []tenantChange
	)
	args := pgx.NamedArgs{"batch": planBatch}
	err := s.transact(ctx, asynchronous, args, func(b *batch) {
		b.add(walkIndexSQL)
		b.add(`SELECT revision, now() FROM jobsafety.lineups WHERE namespace = @namespace`).QueryRow(into(&work.revision, &work.now))
		b.add(tenantChangesSQL).Query(collect(&changes, pgx.RowToStructByPos[tenantChange]))
	})
	if err != nil || work.revision == 0 {
		return Planned{}, err
	}
	sql := lanesOfJobsSQL
	if work.changes = changes; len(changes) > 0 { // they are older than what the table tenants says now
		sql, args["changes"] = lanesOfTenantsSQL, mustJSON(changes)
	}
	err = s.transact(ctx, asynchronous, args, func(b *batch) {
		b.add(`SELECT set_config('jit', 'off', true)`)
		b.add(sql).Query(collect(&work.lanes, scanLane))
	})
	if err != nil || len(changes)+len(work.lanes) == 0 {
		return Planned{}, err
	}
	return s.storePlans(ctx, work)
}

type planning struct {
	revision int64
	now      time.Time
	changes  []tenantChange
	lanes    []lane
}

type tenantChange struct {
	Tenant string    `json:"tenant"`
	ID     int64     `json:"id"`
	Active bool      `json:"active"`
	At     time.Time `json:"at"`
}

// cron is a schedule as it is stored. Without an expression there is none.
type cron struct{ expression, zone string }

// lane is what a job's schedule should be for one tenant, and what its entry in the queue says.
type lane struct {
	engine.Lane
	name       string
	catchUp    int
	wanted     cron
	changedAt  time.Time
	wantedFrom time.Time // not before the tenant was switched on

	stamp  string // "" if it has no entry
	had    cron
	cursor engine.Cursor
}

func scanLane(row pgx.CollectableRow) (l lane, err error) {
	err = row.Scan(&l.Job, &l.Tenant, &l.name, &l.catchUp, &l.wanted.expression, &l.wanted.zone, &l.changedAt, &l.wantedFrom,
		&l.stamp, &l.had.expression, &l.had.zone, &l.cursor.Carried, (*nullTime)(&l.cursor.Next))
	return l, err
}

// replan returns the lane's new cursor, and false if the entry can stay as it is.
func (l lane) replan(parsed schedules, now time.Time) (choice engine.Choice, changed bool, err error) {
	wanted, errWanted := parsed.of(l.wanted)
	had, errHad := parsed.of(l.had)
	if err := errors.Join(errWanted, errHad); err != nil {
		return choice, false, fmt.Errorf("job %q: %w", l.name, err)
	}
	plan := engine.Plan{Schedule: wanted, CatchUp: l.catchUp}
	switch {
	case l.cursor.Next.IsZero():
		return plan.Replace(nil, l.cursor, earlier(l.wantedFrom, now)), wanted != nil, nil
	case l.had == l.wanted:
		choice.After = plan.Rewind(l.cursor, now)
		return choice, !choice.After.Next.Equal(l.cursor.Next), nil
	default:
		return plan.Replace(had, l.cursor, earlier(l.changedAt, now)), true, nil
	}
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// schedules parses each stored schedule once.
type schedules map[cron]engine.Schedule

func (s schedules) of(c cron) (engine.Schedule, error) {
	if schedule, known := s[c]; known || c.expression == "" {
		return schedule, nil
	}
	zone, err := time.LoadLocation(c.zone)
	if err != nil {
		return nil, err
	}
	s[c], err = crontab.Parse(c.expression, zone)
	return s[c], err
}

// plannedEntry is a row of plansSQL.
type plannedEntry struct {
	Job      string      `json:"job"`
	Tenant   string      `json:"tenant"`
	Stamp    string      `json:"stamp,omitzero"`
	Schedule string      `json:"schedule"`
	TimeZone string      `json:"time_zone"`
	Next     time.Time   `json:"next_tick,omitzero"`
	Carried  []time.Time `json:"carried"`
}

func (s *Store) storePlans(ctx context.Context, work planning) (Planned, error) {
	var (
		parsed  = schedules{}
		entries = []plannedEntry{}
		gaps    = make([][]engine.Gap, len(work.lanes))
		missed  = make([]int, len(work.lanes))
	)
	for i, l := range work.lanes {
		choice, changed, err := l.replan(parsed, work.now)
		if err != nil {
			return Planned{}, err
		}
		if gaps[i] = choice.Missed; changed {
			entries = append(entries, plannedEntry{
				l.Job, l.Tenant, l.stamp, l.wanted.expression, l.wanted.zone, choice.After.Next, append([]time.Time{}, choice.After.Carried...),
			})
		}
	}
	args := pgx.NamedArgs{"revision": work.revision, "plans": mustJSON(entries), "request": ""}
	err := s.transact(ctx, durable, args, func(b *batch) {
		b.add(lockPlanningSQL)
		b.add(nextRevisionSQL)
		b.add(walkIndexSQL)
		b.add(holdPlannedSQL)
		for i, l := range work.lanes {
			b.args["job"], b.args["tenant"] = l.Job, l.Tenant
			b.addGaps(gaps[i], &missed[i])
		}
		b.add(storePlansSQL)
		b.add(removeEndedSQL)
		b.notePlanned(work)
	})
	if errors.Is(err, errNothingToDo) {
		return Planned{More: true, Lost: true}, nil
	}
	if err != nil {
		return Planned{}, err
	}
	planned := Planned{More: true, Missed: map[string]int{}}
	for i, l := range work.lanes {
		if missed[i] > 0 {
			planned.Missed[l.name] += missed[i]
		}
	}
	return planned, nil
}

// notePlanned removes the tenants' changes, or moves each job's mark past the tenants that were read.
func (b *batch) notePlanned(work planning) {
	if len(work.changes) > 0 {
		b.args["changes"] = mustJSON(work.changes)
		b.add(removeChangesSQL)
		return
	}
	var jobs []string
	for _, l := range work.lanes {
		if len(jobs) == 0 || jobs[len(jobs)-1] != l.Job {
			jobs = append(jobs, l.Job)
		}
	}
	last := work.lanes[len(work.lanes)-1]
	b.args["jobs"], b.args["job"], b.args["tenant"], b.args["full"] = jobs, last.Job, last.Tenant, len(work.lanes) == planBatch
	b.add(markPlannedSQL)
}

// mustJSON is for rows of strings, numbers and times, which always encode.
func mustJSON[T any](rows []T) string {
	text, _ := json.Marshal(rows)
	return string(text)
}

const (
	lockPlanningSQL = `SELECT pg_advisory_xact_lock(hashtextextended('jobsafety.registry ' || @namespace, 0))`

	// The oldest change of each tenant, for as many tenants as make a batch of lanes.
	tenantChangesSQL = `SELECT DISTINCT ON (tenant) tenant, id, active, at FROM jobsafety.tenant_changes WHERE namespace = @namespace
 ORDER BY tenant, id
 LIMIT (SELECT greatest(@batch::int / greatest(count(*), 1), 1) FROM jobsafety.jobs WHERE namespace = @namespace AND per_tenant)`

	changesSQL = `json_to_recordset(@changes::text::json) c (tenant text, id bigint, active boolean, at timestamptz)`

	// Each row of l has a job's columns, and tenant, runs, changed_at and wanted_from.
	lanesSQL = `
SELECT l.job, l.tenant, name, catch_up, CASE WHEN runs THEN l.schedule ELSE '' END, l.time_zone, changed_at, wanted_from,
       coalesce(stamp::text, ''), coalesce(x.schedule, ''), coalesce(x.time_zone, ''), carried, next_tick
  FROM l LEFT JOIN LATERAL (
       SELECT * FROM jobsafety.tick_queue WHERE namespace = @namespace AND job = l.job AND tenant = l.tenant AND request = '' LIMIT 1) x ON true
 ORDER BY l.job, l.tenant`

	lanesOfTenantsSQL = `WITH l AS (
  SELECT j.*, tenant, active AS runs, at AS changed_at, greatest(at, since) AS wanted_from
    FROM jobsafety.jobs j, ` + changesSQL + ` WHERE namespace = @namespace AND per_tenant)` + lanesSQL

	// A job that is not per tenant goes through the tenants only if it once was.
	lanesOfJobsSQL = `WITH l AS (
  SELECT j.*, tenant, runs, since AS changed_at, greatest(t.changed_at, since) AS wanted_from
    FROM (SELECT * FROM jobsafety.jobs WHERE namespace = @namespace AND unplanned_from IS NOT NULL ORDER BY job LIMIT @batch::int) j,
         LATERAL (SELECT '' AS tenant, NOT per_tenant AS runs, since AS changed_at UNION ALL (
           SELECT tenant, per_tenant AND active, changed_at FROM jobsafety.tenants
            WHERE namespace = @namespace AND tenant > unplanned_from AND (per_tenant OR EXISTS (
                  SELECT FROM jobsafety.tick_queue WHERE namespace = @namespace AND job = j.job AND tenant > ''))
            ORDER BY tenant LIMIT @batch::int)) t
   ORDER BY job, tenant LIMIT @batch::int)` + lanesSQL

	nextRevisionSQL = `WITH next AS (
  UPDATE jobsafety.lineups SET revision = revision + 1 WHERE namespace = @namespace AND revision = @revision RETURNING 1)
SELECT jobsafety.require('` + string(errNothingToDo) + `', EXISTS (TABLE next))`

	plansSQL = `json_to_recordset(@plans::text::json) p (
       job text, tenant text, stamp uuid, schedule text, time_zone text, next_tick timestamptz, carried timestamptz[])`
	plannedEntrySQL = `jobsafety.tick_queue x WHERE namespace = @namespace AND job = p.job AND tenant = p.tenant AND request = ''`

	holdPlannedSQL = `SELECT count(jobsafety.require('` + string(errNothingToDo) + `', stamp = (SELECT stamp FROM ` + plannedEntrySQL + ` FOR UPDATE)))
  FROM ` + plansSQL + ` WHERE stamp IS NOT NULL`

	// A tick that has started is seen through, under whichever schedule. Its backoff was chosen to end by the old schedule's next tick.
	storePlansSQL = `INSERT INTO jobsafety.tick_queue AS x (namespace, job, tenant, request, schedule, time_zone, next_tick, carried, queued_at, due_at, parked)
SELECT @namespace::text, job, tenant, '', schedule, time_zone, next_tick, carried, now(), coalesce(carried[1], next_tick, now()),
       tenant = '' AND (SELECT ` + parkedSQL + ` FROM jobsafety.jobs WHERE namespace = @namespace AND job = p.job FOR SHARE)
  FROM ` + plansSQL + `
ON CONFLICT (namespace, job, tenant, request) DO UPDATE
   SET stamp = DEFAULT, schedule = excluded.schedule, time_zone = excluded.time_zone, next_tick = excluded.next_tick, carried = excluded.carried,
       queued_at = now(), waiting_for = NULL, waiting_since = NULL,
       due_at = CASE WHEN x.key IS NULL THEN excluded.due_at WHEN x.next_tick IS NULL THEN x.due_at ELSE least(x.due_at, excluded.next_tick) END`

	removeEndedSQL = `DELETE FROM jobsafety.tick_queue WHERE ctid = ANY (ARRAY(
  SELECT (SELECT ctid FROM ` + plannedEntrySQL + ` AND key IS NULL) FROM ` + plansSQL + ` WHERE next_tick IS NULL))`

	removeChangesSQL = `DELETE FROM jobsafety.tenant_changes WHERE ctid = ANY (ARRAY(
  SELECT (SELECT ctid FROM jobsafety.tenant_changes WHERE namespace = @namespace AND tenant = c.tenant AND id = c.id) FROM ` + changesSQL + `))`

	markPlannedSQL = `UPDATE jobsafety.jobs SET unplanned_from = CASE WHEN @full AND job = @job THEN @tenant END
 WHERE namespace = @namespace AND job = ANY (@jobs::text[])`
)
