package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// pruneBatch bounds the rows that one transaction changes in a table.
const pruneBatch = 1000

// Prune deletes the executions that are older than history, and the records whose writers
// asked to keep them no longer. Any number of replicas may call it at once.
func (s *Store) Prune(ctx context.Context, history time.Duration) error {
	return s.pruneAll(ctx, durable+inIndexOrder, pruneSQL, pgx.NamedArgs{"history": history.Seconds()})
}

// pruneAll repeats each statement until it changes less than a batch.
func (s *Store) pruneAll(ctx context.Context, d durability, statements []string, args pgx.NamedArgs) error {
	var trusted time.Time
	if err := s.queryRow(ctx, trustedTimeSQL, pgx.NamedArgs{}).Scan(&trusted); err != nil {
		return err
	}
	args["trusted"], args["batch"] = trusted, pruneBatch
	for _, sql := range statements {
		for changed := pruneBatch; changed >= pruneBatch; {
			if err := s.transact(ctx, d, args, func(b *batch) { b.add(sql).QueryRow(into(&changed)) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// A clock that jumps ahead makes every key look old, and a pruned key can commit again. So after
// a leap of more than a week, ages are judged by the time before it, until the clock has stood for a week.
const trustedTimeSQL = `INSERT INTO jobsafety.prunings AS p (namespace, pruned_at) VALUES (@namespace, now())
ON CONFLICT (namespace) DO UPDATE
   SET pruned_at = now(),
       leap = CASE WHEN now() > p.pruned_at + interval '7 days' THEN tstzrange(least(lower(p.leap), p.pruned_at), now())
                   WHEN now() BETWEEN upper(p.leap) - interval '7 days' AND upper(p.leap) + interval '7 days' THEN p.leap END
RETURNING least(lower(leap), now())`

// prune changes up to a batch of a table's rows, and counts them. More statements may follow it, and read changed.
func prune(change, table, condition, more string) string {
	return `WITH changed AS (
  ` + change + ` WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM jobsafety.` + table + ` x WHERE ` + condition + `
     LIMIT @batch::int FOR UPDATE SKIP LOCKED))
  RETURNING *)` + more + `
SELECT count(*) FROM changed`
}

func remove(table, condition, more string) string {
	return prune(`DELETE FROM jobsafety.`+table, table, condition, more)
}

const (
	ours        = `namespace = @namespace AND `
	oursByAge   = `namespace = @namespace COLLATE "C" AND ` // the collation is that of the index
	pastHistory = ` < @trusted::timestamptz - make_interval(secs => @history)`

	// Where the writer's setting is not known, a replica with a short one must not decide.
	longKeepSQL = `greatest(make_interval(secs => @keep_keys), interval '400 days')`
)

// Resources are never pruned: their tokens are the floor from which Redis heals.
var pruneSQL = []string{
	// Without its row, an execution whose claim landed late would be running again.
	remove("other_executions", oursByAge+`started_at`+pastHistory+` AND NOT `+hasOpenEffectsSQL+`
   AND NOT EXISTS (SELECT FROM jobsafety.resources r
     WHERE (r.namespace, r.conflict_key, r.claimed_owner) = (x.namespace, x.conflict_key, x.owner) AND claim_open)`, ""),

	// A record outlives its execution, and then leaves the indexes of the history. Ids rise with time.
	`WITH oldest AS (
  SELECT ctid, started_at FROM jobsafety.ticks x WHERE ` + oursByAge + `execution_id IS NOT NULL
     AND (started_at >= @trusted::timestamptz - make_interval(secs => @history) OR NOT ` + hasOpenEffectsSQL + `)
   ORDER BY execution_id LIMIT @batch::int),
changed AS (
  UPDATE jobsafety.ticks SET execution_id = NULL, conflict_key = NULL, token = NULL, started_at = NULL, replica = NULL
   WHERE ctid = ANY (ARRAY(SELECT ctid FROM jobsafety.ticks WHERE ctid = ANY (ARRAY(SELECT ctid FROM oldest WHERE started_at` + pastHistory + `))
                              FOR UPDATE SKIP LOCKED))
  RETURNING 1)
SELECT count(*) FROM changed`,

	prune(`UPDATE jobsafety.ticks SET keep_until = finished_at + `+longKeepSQL, "ticks", ours+`keep_until = '-infinity'`, ""),

	// A record stays until the queue is past it. From then on only a run by hand could repeat it, and forgotten_through stops that.
	remove("ticks", ours+`keep_until > '-infinity' AND keep_until < @trusted::timestamptz AND (
       SELECT count(*) = 0 FROM jobsafety.tick_queue q WHERE (q.namespace, q.job, q.tenant) = (x.namespace, x.job, x.tenant)
          AND q.request IN ('', x.key) AND (q.key = x.key OR x.key LIKE 'tick:%' AND q.oldest <= x.tick))
     ORDER BY keep_until`, `,
forgotten AS (
  UPDATE jobsafety.known_jobs k SET forgotten_through = greatest(forgotten_through, latest)
    FROM (SELECT job, max(tick) AS latest FROM changed WHERE key LIKE 'tick:%' GROUP BY job) pruned
   WHERE k.namespace = @namespace AND k.job = pruned.job)`),

	remove("jobs", ours+`NOT paused AND unattended_since < @trusted::timestamptz - `+longKeepSQL, `,
unnamed AS (DELETE FROM jobsafety.job_aliases WHERE namespace = @namespace AND name = ANY (ARRAY(SELECT job FROM changed)) AND name = job),
unqueued AS (DELETE FROM jobsafety.tick_queue WHERE namespace = @namespace AND job = ANY (ARRAY(SELECT job FROM changed)))`),

	remove("replicas", ours+`gone IS NOT NULL AND seen_at < @trusted::timestamptz - interval '1 day'`, ""),

	// A release goes whole, since one row of it is taken to mean that all are there.
	`WITH changed AS (
  DELETE FROM jobsafety.release_jobs
   WHERE namespace = @namespace AND release NOT IN (SELECT release FROM jobsafety.replicas WHERE namespace = @namespace))
SELECT 0`,
}
