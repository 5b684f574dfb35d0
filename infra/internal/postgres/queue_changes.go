package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

func entryArgs(e engine.Entry) pgx.NamedArgs {
	return pgx.NamedArgs{
		"job": e.Job, "tenant": e.Tenant, "request": e.Request, "stamp": e.Stamp,
		"key": e.Key, "owner": string(e.Owner), "resource": e.Resource,
	}
}

// change runs the statements that fill adds if the entry has not moved on, and reports whether it ran them.
func (q *TickQueue) change(ctx context.Context, args pgx.NamedArgs, fill func(*batch)) (bool, error) {
	err := q.Replica.Store.transact(ctx, durable, args, func(b *batch) {
		b.add(holdEntrySQL)
		fill(b)
	})
	if errors.Is(err, engine.LeaderContended) {
		return false, nil
	}
	return err == nil, err
}

// beginTurn gives the entry to the execution whose claim this batch is. It refuses the
// claim if the entry has moved on, so the choice that the replica made from it still holds.
func (b *batch) beginTurn(e engine.Execution, missed *int) {
	b.args["request"], b.args["stamp"] = e.Turn.Entry.Request, e.Turn.Entry.Stamp
	b.setCursor(e.Turn.Choice.After)
	b.add(beginTurnSQL)
	b.addGaps(e.Turn.Choice.Missed, missed)
}

func (b *batch) setCursor(c engine.Cursor) {
	b.args["next_tick"], b.args["carried"] = orNull(c.Next), c.Carried
}

// addGaps stores ticks as missed, under the schedule that the entry has at that point, and adds their number to missed.
func (b *batch) addGaps(gaps []engine.Gap, missed *int) {
	for _, gap := range gaps {
		b.args["first"], b.args["last"], b.args["ticks"] = gap.First, gap.Last, gap.Ticks
		b.add(gapSQL).QueryRow(func(row pgx.Row) error {
			var stored int
			err := into(&stored)(row)
			*missed += stored
			return err
		})
	}
}

// Skip implements [engine.TickQueue].
func (q *TickQueue) Skip(ctx context.Context, turn engine.Turn) (missed int, err error) {
	stored, err := q.change(ctx, entryArgs(turn.Entry), func(b *batch) {
		b.setCursor(turn.Choice.After)
		b.addGaps(turn.Choice.Missed, &missed)
		b.add(skipSQL)
	})
	if !stored {
		return 0, err
	}
	return missed, nil
}

// Postpone implements [engine.TickQueue].
func (q *TickQueue) Postpone(ctx context.Context, entry engine.Entry, delay engine.Delay) error {
	args := entryArgs(entry)
	args["wait"], args["for_resource"], args["patience"] = delay.Wait.Seconds(), delay.ForResource, q.patience.Seconds()
	// If a crash undoes it, the entry is only looked at sooner.
	return q.Replica.Store.transact(ctx, asynchronous, args, func(b *batch) {
		b.args["because"] = b.errorText(delay.Because)
		if b.add(postponeSQL); delay.WakeFirst {
			b.add(wakeWaiterSQL)
		}
	})
}

// Fail implements [engine.TickQueue].
func (q *TickQueue) Fail(ctx context.Context, entry engine.Entry, v engine.Verdict) (bool, error) {
	args := entryArgs(entry)
	args["failures"], args["takeovers"], args["give_up"] = v.Failures, v.Takeovers, v.GiveUp
	args["wait"], args["because"], args["for_resource"] = v.Wait.Seconds(), "", false
	var open bool
	stored, err := q.change(ctx, args, func(b *batch) {
		b.args["error"] = b.errorText(v.Error)
		b.add(verdictSQL).Exec(foundRow(&open))
		b.add(postponeSQL)
		b.finish()
	})
	return stored && open, err
}

const (
	entrySQL = `(x.namespace, x.job, x.tenant, x.request) = (@namespace, @job, @tenant, @request)`
	// An entry is as the replica took it, or else belongs to the replica's execution.
	currentSQL = entrySQL + ` AND (x.stamp = @stamp::uuid OR x.owner = @owner)`

	holdEntrySQL = `SELECT jobsafety.require('LEADER_CONTENDED', (SELECT true FROM jobsafety.tick_queue x WHERE ` + currentSQL + ` FOR UPDATE))`

	notWaitingSQL = `waits_because = NULL, waiting_for = NULL, waiting_since = NULL`
	cursorSQL     = `next_tick = @next_tick, carried = coalesce(@carried::timestamptz[], '{}')`

	begunSQL = `stamp = DEFAULT, owner = @owner, key = @key, tick = @tick, ` + cursorSQL + `, ` + notWaitingSQL

	beginTurnSQL = `WITH begun AS (
  UPDATE jobsafety.tick_queue x SET ` + begunSQL + `
   WHERE ` + entrySQL + ` AND stamp = @stamp::uuid
  RETURNING 1)
SELECT jobsafety.require('LEADER_CONTENDED', EXISTS (TABLE begun))`

	skipSQL = `UPDATE jobsafety.tick_queue x
   SET stamp = DEFAULT, ` + cursorSQL + `, ` + notWaitingSQL + `, due_at = coalesce((@carried::timestamptz[])[1], @next_tick, 'infinity')
 WHERE ` + entrySQL

	keepUntilSQL = `now() + make_interval(secs => @keep_keys)`

	// A tick that was run by hand has a record of its own, and is not counted.
	gapSQL = `WITH stored AS (
  INSERT INTO jobsafety.ticks AS r
    (namespace, job, key, tenant, tick, outcome, finished_at, keep_until, missed_last, missed_ticks, missed_schedule, missed_zone)
  SELECT namespace, job, 'missed:' || jobsafety.utc_text(@first), tenant, @first, 'MISSED', now(), ` + keepUntilSQL + `,
         @last, missed, schedule, time_zone
    FROM jobsafety.tick_queue x, LATERAL (
         SELECT @ticks::int - count(*) AS missed FROM jobsafety.ticks
          WHERE namespace = @namespace AND job = @job AND tenant = @tenant AND outcome IS NOT NULL
            AND key BETWEEN 'tick:' || jobsafety.utc_text(@first) AND 'tick:' || jobsafety.utc_text(@last)) counted
   WHERE ` + entrySQL + ` AND missed > 0
  ON CONFLICT DO NOTHING
  RETURNING key, missed_ticks),
noted AS (UPDATE jobsafety.tick_queue x SET last_key = stored.key FROM stored WHERE ` + entrySQL + `)
SELECT missed_ticks FROM stored`

	// The stamp stays if no execution had the entry, so that one which has the leases and has yet to claim can go on.
	postponeSQL = `UPDATE jobsafety.tick_queue x
   SET due_at = now() + make_interval(secs => @wait), waits_because = nullif(@because, ''),
       waiting_for = CASE WHEN @for_resource THEN @resource END,
       waiting_since = CASE WHEN @for_resource THEN coalesce(waiting_since, clock_timestamp()) END,
       stamp = CASE WHEN owner IS NULL THEN stamp ELSE gen_random_uuid() END, owner = NULL
 WHERE ` + currentSQL

	// A commit and a verdict lock the same record, so the tick gets one outcome or the other.
	verdictSQL = `INSERT INTO jobsafety.ticks AS r (namespace, job, key, tenant, tick, failures, takeovers, error, outcome, finished_at, keep_until)
SELECT namespace, job, key, tenant, tick, @failures::int, @takeovers::int, @error::text,
       CASE WHEN @give_up THEN 'GAVE_UP' END, CASE WHEN @give_up THEN now() END, CASE WHEN @give_up THEN ` + keepUntilSQL + ` END
  FROM jobsafety.tick_queue x WHERE ` + entrySQL + ` AND key = @key
ON CONFLICT (namespace, job, key, tenant) DO UPDATE
   SET failures = excluded.failures, takeovers = excluded.takeovers, error = excluded.error,
       outcome = excluded.outcome, finished_at = excluded.finished_at, keep_until = excluded.keep_until
 WHERE r.outcome IS NULL`
)
