package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/coalesce"
)

// Finish implements [engine.TickQueue]. If a crash undoes it, the next replica finds the outcome and finishes again.
func (q *TickQueue) Finish(ctx context.Context, entry engine.Entry) error {
	_, err := q.finishes.Do(ctx, entry)
	return err
}

func (q *TickQueue) finishOne(ctx context.Context, entry engine.Entry) (struct{}, error) {
	args := entryArgs(entry)
	args["patience"] = q.patience.Seconds()
	return struct{}{}, q.Replica.Store.transact(ctx, asynchronous, args, func(b *batch) {
		b.finish()
		b.add(wakeWaiterSQL)
	})
}

// finish moves an entry past a tick that has an outcome. An entry with nothing more to come is removed.
func (b *batch) finish() {
	b.add(advanceSQL)
	b.add(removeSQL)
}

// finishMany leaves out an entry that is locked or has no outcome, and one for whose resource another waits.
func (q *TickQueue) finishMany(ctx context.Context, entries []engine.Entry) []coalesce.Result[struct{}] {
	type member struct {
		Index    int    `json:"index"`
		Job      string `json:"job"`
		Tenant   string `json:"tenant"`
		Request  string `json:"request"`
		Key      string `json:"key"`
		Resource string `json:"resource"`
	}
	members := make([]member, len(entries))
	for i, e := range entries {
		members[i] = member{i, e.Job, e.Tenant, e.Request, e.Key, e.Resource}
	}
	var finished []int
	args := pgx.NamedArgs{"members": mustJSON(members), "patience": q.patience.Seconds()}
	err := q.Replica.Store.transact(ctx, asynchronous+byKey, args, func(b *batch) {
		b.add(finishManySQL).Query(collect(&finished, pgx.RowTo[int]))
	})
	if err != nil {
		return failedTogether[struct{}](len(entries), err)
	}
	results := coalesce.Untouched[struct{}](len(entries))
	for _, i := range finished {
		results[i].Alone = false
	}
	return results
}

const (
	settledEntrySQL = entrySQL + ` AND x.key = @key AND (SELECT outcome IS NOT NULL FROM jobsafety.ticks r WHERE ` + recordOfEntrySQL + `)`

	advancedSQL = `stamp = DEFAULT, last_key = key, key = NULL, tick = NULL, owner = NULL, ` + notWaitingSQL + `, due_at = coalesce(carried[1], next_tick)`

	advanceSQL = `UPDATE jobsafety.tick_queue x
   SET ` + advancedSQL + `
 WHERE ` + settledEntrySQL + ` AND next_tick IS NOT NULL`

	removeSQL = `DELETE FROM jobsafety.tick_queue x WHERE ` + settledEntrySQL + ` AND next_tick IS NULL`

	// A request goes to the front of its line. At the back, the whole backlog would be taken and put off before it could run.
	wakeWaiterSQL = `UPDATE jobsafety.tick_queue x SET due_at = least(due_at, now(), CASE WHEN request LIKE 'trigger:%' THEN (
         SELECT due_at - interval '1 microsecond' FROM jobsafety.tick_queue
          WHERE namespace = @namespace AND line = x.line AND NOT parked ORDER BY due_at LIMIT 1) END)
 WHERE ctid = (SELECT ctid FROM ` + waitersSQL + `@resource ORDER BY waiting_since LIMIT 1 FOR UPDATE SKIP LOCKED)`
)

var finishManySQL = forEachMember(`WITH ready AS MATERIALIZED (
  SELECT index, (SELECT ctid FROM jobsafety.tick_queue x WHERE ` + settledEntrySQL + ` FOR UPDATE SKIP LOCKED) AS entry_row
    FROM json_to_recordset(@members::text::json) m (index int, job text, tenant text, request text, key text, resource text)
   WHERE (SELECT true FROM ` + waitersSQL + `@resource ORDER BY waiting_since LIMIT 1) IS NULL),
advanced AS (
  UPDATE jobsafety.tick_queue x SET ` + advancedSQL + `
    FROM ready WHERE x.ctid = entry_row AND next_tick IS NOT NULL RETURNING index),
removed AS (
  DELETE FROM jobsafety.tick_queue x USING ready WHERE x.ctid = entry_row AND next_tick IS NULL RETURNING index)
TABLE advanced UNION ALL TABLE removed`)
