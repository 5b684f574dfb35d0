package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/coalesce"
)

// TickQueue implements [engine.TickQueue] for one replica. This file has what it
// reads and takes; queue_changes.go and queue_finish.go have what it stores of a turn.
type TickQueue struct {
	Replica  *Replica
	patience time.Duration
	finishes coalesce.Group[engine.Entry, struct{}]
}

// NewTickQueue takes how long an entry that waits for a resource may go untaken before
// others pass it. Its job may be paused, or its replicas busy or gone.
func NewTickQueue(replica *Replica, patience time.Duration) *TickQueue {
	q := &TickQueue{Replica: replica, patience: patience}
	q.finishes.One, q.finishes.Many = q.finishOne, q.finishMany
	return q
}

var _ engine.TickQueue = (*TickQueue)(nil)

func (q *TickQueue) pollArgs(busy []engine.Lane) pgx.NamedArgs {
	lanes := make([]string, len(busy))
	for i, lane := range busy {
		lanes[i] = lane.Job + "/" + lane.Tenant // a job's name has no slash
	}
	args := q.Replica.args()
	args["busy"], args["patience"] = lanes, q.patience.Seconds()
	return args
}

// Peek implements [engine.TickQueue].
func (q *TickQueue) Peek(ctx context.Context, busy []engine.Lane) (o engine.Outlook, err error) {
	var now time.Time
	err = q.Replica.Store.transact(ctx, asynchronous+inIndexOrder, q.pollArgs(busy), func(b *batch) {
		b.add(unplannedSQL).QueryRow(into(&now, &o.Unplanned))
		b.add(peekSQL).Query(collect(&o.Lines, pgx.RowToStructByPos[engine.Line]))
	})
	q.Replica.sawClock(now)
	return o, err
}

// Take implements [engine.TickQueue].
func (q *TickQueue) Take(ctx context.Context, busy []engine.Lane, shares map[string]int, hold time.Duration) (entries []engine.Entry, err error) {
	var lines []string
	var counts []int
	for line, count := range shares {
		lines, counts = append(lines, line), append(counts, count)
	}
	args := q.pollArgs(busy)
	args["lines"], args["counts"], args["hold"] = lines, counts, hold.Seconds()
	err = q.Replica.Store.transact(ctx, asynchronous+inIndexOrder, args, func(b *batch) { // a hold that a crash undoes costs a contended lease
		b.add(takeSQL).Query(collect(&entries, q.scanEntry))
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

func (q *TickQueue) scanEntry(row pgx.CollectableRow) (engine.Entry, error) {
	e := engine.Entry{Authority: engine.Authority{Region: q.Replica.Region, Version: q.Replica.Version}}
	err := row.Scan(&e.Job, &e.Tenant, &e.Request, &e.Resource, &e.Stamp, &e.Cursor.Carried, (*nullTime)(&e.Cursor.Next), &e.Now,
		&e.Key, (*nullTime)(&e.Tick), &e.Owner, &e.Revision, &e.RegionEpoch, &e.Retired, &e.CheckpointVersion, &e.Settled, &e.Superseded, &e.Behind)
	return e, err
}

// Progress implements [engine.TickQueue].
func (q *TickQueue) Progress(ctx context.Context, entry engine.Entry) (p engine.Progress, err error) {
	err = q.Replica.Store.transact(ctx, asynchronous, entryArgs(entry), func(b *batch) {
		b.add(progressSQL).QueryRow(into(&p.Failures, &p.Takeovers, &p.Deadline, &p.Now))
	})
	return p, err
}

// GivenUp implements [engine.TickQueue].
func (q *TickQueue) GivenUp(ctx context.Context, entry engine.Entry) (givenUp bool, err error) {
	err = q.Replica.Store.queryRow(ctx, `SELECT EXISTS (SELECT FROM jobsafety.ticks WHERE `+tickKey+` AND outcome = 'GAVE_UP')`, entryArgs(entry)).Scan(&givenUp)
	return givenUp, err
}

const (
	unplannedSQL = `SELECT now(), EXISTS (SELECT FROM jobsafety.tenant_changes WHERE namespace = @namespace)
    OR EXISTS (SELECT FROM jobsafety.jobs WHERE namespace = @namespace AND unplanned_from IS NOT NULL)`

	// A replica leaves a job alone while another definition of it is the winning one. The job's name follows.
	myJobSQL = `jobsafety.jobs j JOIN jobsafety.release_jobs mine USING (namespace, job, schedule, time_zone, resource, per_tenant)
        WHERE namespace = @namespace AND release = @release AND job = `

	// The entries of the line l that this replica may take. Past ticks go oldest first, and an entry that is yet to be
	// planned again waits. The subqueries have one value, so PostgreSQL cannot turn them into joins: it walks the index and stops at the limit.
	takeableSQL = `jobsafety.tick_queue x
     WHERE namespace = @namespace AND line = l.name AND NOT parked AND job || '/' || tenant <> ALL (@busy::text[])
       AND (SELECT (x.request <> '' OR NOT paused) AND (x.next_tick IS NULL OR (x.schedule, x.time_zone) = (schedule, time_zone))
              FROM ` + myJobSQL + `x.job)
       AND (request NOT LIKE 'tick:%' OR request = (SELECT min(request) FROM jobsafety.tick_queue
             WHERE namespace = @namespace AND job = x.job AND tenant = x.tenant AND request >= 'tick:'))
       AND (tenant = '' OR (SELECT count(*) = 0 FROM jobsafety.tenant_changes WHERE namespace = @namespace AND tenant = x.tenant))`

	// lines jumps through the index from one line to the next, so its cost does not depend on their length.
	peekSQL = `WITH RECURSIVE lines (name) AS (
  SELECT '' UNION ALL
  SELECT (SELECT line FROM jobsafety.tick_queue WHERE namespace = @namespace AND NOT parked AND line > name ORDER BY line LIMIT 1)
    FROM lines WHERE name IS NOT NULL),
mine AS MATERIALIZED (
  SELECT name, split_part(name, '/', 1) AS job, CASE WHEN name = '' THEN false ELSE (
         SELECT NOT per_tenant FROM ` + myJobSQL + `split_part(lines.name, '/', 1) AND (NOT paused OR lines.name <> job)) END AS one_lane
    FROM lines WHERE (SELECT ` + allowedSQL + ` FROM ` + namespaceRow + `))
SELECT name, job, one_lane, least(due_at, now() + interval '1 day') - now()
  FROM mine l, LATERAL (SELECT due_at FROM ` + takeableSQL + ` ORDER BY due_at LIMIT 1) head
 WHERE NOT one_lane OR one_lane AND job || '/' <> ALL (@busy::text[])`

	// The entries that wait for a resource, which follows.
	waitersSQL = `jobsafety.tick_queue w
   WHERE namespace = @namespace AND due_at > now() - make_interval(secs => @patience) AND waiting_for = `

	takeSQL = `WITH picked AS MATERIALIZED (
  SELECT DISTINCT ON (job, tenant) head.ctid FROM unnest(@lines::text[], @counts::int[]) l (name, share), LATERAL (
    SELECT ctid, job, tenant, due_at FROM ` + takeableSQL + `
       AND due_at <= now() ORDER BY due_at LIMIT share FOR UPDATE SKIP LOCKED) head
   ORDER BY job, tenant, due_at),
taken AS (
  UPDATE jobsafety.tick_queue SET due_at = now() + make_interval(secs => @hold) WHERE ctid = ANY (ARRAY(TABLE picked)) RETURNING *)
SELECT x.job, x.tenant, request, conflict_key, stamp::text, carried, next_tick, now(), coalesce(key, ''), tick, coalesce(owner, ''),
       coalesce(t.revision, 0), (SELECT region_epoch FROM ` + namespaceRow + `), per_tenant <> (x.tenant <> '') OR per_tenant AND t.active IS NOT TRUE,
       coalesce(checkpoint_version, 0), outcome IS NOT NULL,
       x.owner IS NOT NULL AND (SELECT claimed_owner <> x.owner AND claimed_job = x.job FROM jobsafety.resources r
                                 WHERE r.namespace = @namespace AND r.conflict_key = j.conflict_key) IS TRUE,
       coalesce((SELECT waiting_since FROM ` + waitersSQL + `conflict_key ORDER BY waiting_since LIMIT 1) < coalesce(waiting_since, 'infinity'), false)
  FROM taken x
 CROSS JOIN LATERAL (SELECT per_tenant, concat_ws(':', resource, nullif(x.tenant, '')) AS conflict_key
                       FROM jobsafety.jobs WHERE namespace = @namespace AND job = x.job LIMIT 1) j
  LEFT JOIN LATERAL (SELECT active, revision FROM jobsafety.tenants WHERE namespace = @namespace AND tenant = x.tenant LIMIT 1) t ON true
  LEFT JOIN LATERAL (SELECT checkpoint_version, outcome FROM jobsafety.ticks r WHERE ` + recordOfEntrySQL + ` LIMIT 1) r ON true`

	recordOfEntrySQL = `(r.namespace, r.job, r.key, r.tenant) = (x.namespace, x.job, x.key, x.tenant)`

	progressSQL = `SELECT coalesce(failures, 0), coalesce(takeovers, 0), coalesce(carried[1], next_tick, queued_at + interval '1 day'), now()
  FROM jobsafety.tick_queue x LEFT JOIN jobsafety.ticks r ON ` + recordOfEntrySQL + ` WHERE ` + entrySQL
)
