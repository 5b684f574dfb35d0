package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Agenda implements [engine.Agenda] for one replica.
type Agenda struct {
	Store   *Store
	Jobs    []Definition
	Roster  Roster // of Jobs
	Region  string
	Version int
}

var _ engine.Agenda = (*Agenda)(nil)

func (a *Agenda) args() pgx.NamedArgs {
	return pgx.NamedArgs{"roster": int64(a.Roster), "region": a.Region, "version": a.Version}
}

// Peek implements [engine.Agenda].
func (a *Agenda) Peek(ctx context.Context, busy []string) (o engine.Outlook, err error) {
	args := a.args()
	args["busy"] = busy
	b := a.Store.newBatch(args)
	b.add(walkIndexSQL)
	b.add(peekSQL).QueryRow(func(row pgx.Row) error { return row.Scan(&o.NextIn) })
	err = a.Store.Pool.SendBatch(ctx, &b.Batch).Close()
	return o, err
}

// Take implements [engine.Agenda].
func (a *Agenda) Take(ctx context.Context, busy []string, limit int, hold time.Duration) (turns []engine.Turn, err error) {
	args := a.args()
	args["busy"], args["limit"], args["hold"] = busy, limit, hold.Seconds()
	err = a.Store.transact(ctx, asynchronous, args, func(b *batch) { // a hold that a crash undoes costs a contended lease
		b.add(walkIndexSQL)
		b.add(takeSQL).Query(func(rows pgx.Rows) (err error) {
			turns, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (engine.Turn, error) {
				t := engine.Turn{Authority: engine.Authority{Region: a.Region, Version: a.Version}}
				err := row.Scan(&t.Job, &t.Tenant, &t.Request, &t.Oldest, &t.Started, &t.Failures, &t.HeldUntil, &t.Now, &t.Revision, &t.RegionEpoch)
				return t, err
			})
			return err
		})
	})
	return turns, err
}

// Begin implements [engine.Agenda].
func (a *Agenda) Begin(ctx context.Context, turn engine.Turn, tick time.Time) (bool, error) {
	return a.update(ctx, durable, turn, pgx.NamedArgs{"tick": tick},
		`UPDATE jobsafety.schedules SET next_tick = @tick, started = true`+turnRow+`
   AND (next_tick = @tick OR next_tick = @oldest AND NOT started)`,
		`SELECT FROM jobsafety.run_requests`+requestRow)
}

// Postpone implements [engine.Agenda].
func (a *Agenda) Postpone(ctx context.Context, turn engine.Turn, wait time.Duration) error {
	const later, stillHeld = ` SET due_at = now() + make_interval(secs => @wait)`, ` AND due_at = @held_until`
	_, err := a.update(ctx, durable, turn, pgx.NamedArgs{"wait": wait.Seconds(), "held_until": turn.HeldUntil},
		`UPDATE jobsafety.schedules`+later+turnRow+stillHeld, `UPDATE jobsafety.run_requests`+later+requestRow+stillHeld)
	return err
}

// Retry implements [engine.Agenda]. A run request is not retried.
func (a *Agenda) Retry(ctx context.Context, turn engine.Turn, tick time.Time, failure string, wait time.Duration) error {
	_, err := a.update(ctx, durable, turn, pgx.NamedArgs{"tick": tick, "failure": storable(failure), "wait": wait.Seconds()},
		`UPDATE jobsafety.schedules SET failures = failures + 1, last_error = @failure, due_at = now() + make_interval(secs => @wait)`+
			turnRow+` AND next_tick = @tick`, removeRequestSQL)
	return err
}

// Finish implements [engine.Agenda].
func (a *Agenda) Finish(ctx context.Context, turn engine.Turn, r engine.TickResult) error {
	current, d := ` AND next_tick = @tick`, durable
	switch r.Outcome {
	case engine.TickMissed:
		current = ` AND next_tick = @oldest AND NOT started`
	case engine.TickCommitted: // if a crash undoes this, the next claim finds the key done
		d = asynchronous
	default:
	}
	_, err := a.update(ctx, d, turn, pgx.NamedArgs{"tick": r.Tick, "next": r.Next, "outcome": string(r.Outcome), "failure": storable(r.Failure)},
		`UPDATE jobsafety.schedules
   SET next_tick = @next, due_at = @next, started = false, failures = 0,
       last_tick = @tick, last_outcome = @outcome, last_error = nullif(@failure, '')`+turnRow+current, removeRequestSQL)
	return err
}

// update runs the statement for the turn's kind, and reports whether it found the row.
func (a *Agenda) update(ctx context.Context, d durability, turn engine.Turn, args pgx.NamedArgs, ofSchedule, ofRequest string) (found bool, err error) {
	sql := ofSchedule
	if turn.Request != 0 {
		sql = ofRequest
	}
	args["job"], args["tenant"], args["oldest"], args["request"] = turn.Job, turn.Tenant, turn.Oldest, turn.Request
	err = a.Store.transact(ctx, d, args, func(b *batch) { b.add(sql).Exec(foundRow(&found)) })
	return found, err
}

const (
	turnRow = `
 WHERE namespace = @namespace AND job = @job AND tenant = @tenant`
	requestRow       = turnRow + ` AND id = @request`
	removeRequestSQL = `DELETE FROM jobsafety.run_requests` + requestRow

	// allowedSQL is true of a namespace's row if the replica's claims would not be refused.
	allowedSQL = `@region::text IN ('', home_region) AND (@version::int = 0 OR @version BETWEEN min_writer AND checkpoint_schema)`

	// These are subqueries with one value, which the planner cannot turn into joins. So it walks the
	// index on due_at and stops at the limit, and steps only over the due turns of other replicas' jobs.
	freeSQL = ` x
   WHERE namespace = @namespace AND job || '/' || tenant <> ALL (@busy::text[])
     AND (SELECT ` + allowedSQL + ` FROM ` + namespaceRow + `)
     AND (tenant = '' OR (SELECT active FROM jobsafety.tenants t WHERE (t.namespace, t.tenant) = (x.namespace, x.tenant)))`

	// A replica leaves a job alone while another definition of it is the registered one.
	mineSQL = ` @roster = ANY (rosters) FROM jobsafety.jobs j WHERE (j.namespace, j.job) = (x.namespace, x.job))`

	myTicksSQL    = `jobsafety.schedules` + freeSQL + ` AND NOT parked AND (SELECT NOT paused AND schedule <> '' AND` + mineSQL
	myRequestsSQL = `jobsafety.run_requests` + freeSQL + ` AND id > 0 AND (SELECT` + mineSQL

	peekSQL = `SELECT least(now() + interval '1 day',
         (SELECT due_at FROM ` + myTicksSQL + ` ORDER BY due_at LIMIT 1),
         (SELECT due_at FROM ` + myRequestsSQL + ` ORDER BY due_at LIMIT 1)) - now()`

	takeSQL = `WITH requests AS MATERIALIZED (
  SELECT ctid FROM ` + myRequestsSQL + ` AND due_at <= now()
   ORDER BY due_at LIMIT @limit::int FOR UPDATE SKIP LOCKED),
ticks AS MATERIALIZED (
  SELECT ctid FROM ` + myTicksSQL + ` AND due_at <= now()
   ORDER BY due_at LIMIT @limit::int - (SELECT count(*) FROM requests) FOR UPDATE SKIP LOCKED),
requested AS (
  UPDATE jobsafety.run_requests SET due_at = now() + make_interval(secs => @hold) WHERE ctid = ANY (ARRAY(TABLE requests))
  RETURNING job, tenant, id, requested_at, false AS started, 0 AS failures, due_at),
scheduled AS (
  UPDATE jobsafety.schedules SET due_at = now() + make_interval(secs => @hold) WHERE ctid = ANY (ARRAY(TABLE ticks))
  RETURNING job, tenant, 0::bigint, next_tick, started, failures, due_at)
SELECT turn.*, now(),
       coalesce((SELECT revision FROM jobsafety.tenants WHERE namespace = @namespace AND tenant = turn.tenant), 0),
       (SELECT region_epoch FROM ` + namespaceRow + `)
  FROM (TABLE requested UNION ALL TABLE scheduled) turn`
)
