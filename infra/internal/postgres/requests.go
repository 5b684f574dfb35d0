package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// SetPaused stops or resumes a job's ticks. An execution that has begun goes on.
func (o Operator) SetPaused(ctx context.Context, job string, paused bool) error {
	args := pgx.NamedArgs{"job": job, "paused": paused}
	err := o.change(ctx, `UPDATE jobsafety.jobs SET paused = @paused WHERE namespace = @namespace AND job = @job AND paused <> @paused`, args)
	if err == nil {
		_, err = o.db.Exec(ctx, o.store.sql(parkJobSQL), args)
	}
	return err
}

// RequestRun asks a replica to run a job once. For a job per tenant, no tenant
// means every active one. It is ErrStale if all of that is already waiting.
func (o Operator) RequestRun(ctx context.Context, job, tenant string) error {
	return o.change(ctx, runNowSQL, pgx.NamedArgs{"job": job, "tenant": tenant})
}

// RequestTicks asks replicas to run past ticks of a job, with its retries, for one tenant or for every active
// one. The caller checks that they are on the schedule. It leaves out those that have committed, are queued or
// started, or may have been forgotten, and is ErrStale if that is all of them.
func (o Operator) RequestTicks(ctx context.Context, job, tenant string, ticks []time.Time) error {
	keys := make([]string, len(ticks))
	for i, tick := range ticks {
		keys[i] = engine.TickKey(tick)
	}
	return o.change(ctx, requestTicksSQL, pgx.NamedArgs{"job": job, "tenant": tenant, "keys": keys})
}

// GiveUpTick gives up a started tick or a request. An execution that is running it can no longer commit.
// It is ErrStale if the key has an outcome, or is not in the queue.
func (o Operator) GiveUpTick(ctx context.Context, job, tenant, key, because string) error {
	return o.change(ctx, giveUpSQL, pgx.NamedArgs{"job": job, "tenant": tenant, "key": key, "error": storable(because)})
}

// Request queues a key through db, which may be the caller's transaction. It does nothing if the key is queued
// or has committed, and starts again on one that was given up. It reports false if the tenant is not active.
func (s *Store) Request(ctx context.Context, db Execer, job Definition, tenant, key string) (bool, error) {
	tag, err := s.execer(db).Exec(ctx, s.sql(requestSQL), pgx.NamedArgs{
		"namespace": s.Namespace, "name": job.Name, "former": job.FormerName, "tenant": tenant, "key": key,
	})
	return tag.RowsAffected() == 1, err
}

// Remembers reports whether the tick would still have a record, had it run.
func (s *Store) Remembers(ctx context.Context, job, tenant string, tick time.Time) (remembers bool, err error) {
	args := pgx.NamedArgs{"job": job, "tenant": tenant, "key": engine.TickKey(tick), "tick": tick}
	err = s.transact(ctx, asynchronous, args, func(b *batch) { b.add(`SELECT ` + remembersSQL).QueryRow(into(&remembers)) })
	return remembers, err
}

const (
	remembersSQL = `EXISTS (SELECT FROM ` + tickRow + `)
    OR NOT EXISTS (SELECT FROM ` + knownJobRow + ` AND forgotten_through >= @tick)`

	parkJobSQL = `UPDATE jobsafety.tick_queue SET parked = (SELECT ` + parkedSQL + ` FROM jobsafety.jobs WHERE namespace = @namespace AND job = @job)
 WHERE namespace = @namespace AND job = @job AND tenant = '' AND request = ''`

	// The job's lanes, or the one of the tenant.
	chosenLanesSQL = `(SELECT j.namespace, j.job, coalesce(t.tenant, '') AS tenant
    FROM jobsafety.jobs j LEFT JOIN jobsafety.tenants t ON j.per_tenant AND t.namespace = j.namespace AND t.active
   WHERE j.namespace = @namespace AND j.job = @job AND j.per_tenant = (t.tenant IS NOT NULL)
     AND @tenant IN ('', t.tenant)) lanes`

	insertRequestSQL = `INSERT INTO jobsafety.tick_queue (namespace, job, tenant, request, key, tick, queued_at, due_at)`

	runNowSQL = insertRequestSQL + `
SELECT namespace, job, tenant, key, key, now(), now(), now()
  FROM (SELECT *, '` + engine.RunNowPrefix + `' || nextval('jobsafety.request_ids') AS key FROM ` + chosenLanesSQL + `) numbered
ON CONFLICT DO NOTHING`

	// A record that was given up or missed has no outcome while it is queued again. It keeps its checkpoint.
	reopenRecordsSQL = `reopened AS (
  UPDATE jobsafety.ticks r SET outcome = NULL, finished_at = NULL, keep_until = NULL, failures = 0, takeovers = 0
    FROM queued x WHERE ` + recordOfEntrySQL + ` AND r.outcome IS DISTINCT FROM 'COMMITTED')`

	// They are due a microsecond apart, so that those which can run are at the head of the line.
	requestTicksSQL = `WITH queued AS (
  ` + insertRequestSQL + `
  SELECT x.namespace, x.job, x.tenant, x.key, x.key, x.tick, now(), now() - interval '1 microsecond' * dense_rank() OVER (ORDER BY x.tick DESC)
    FROM (SELECT *, substr(key, 6)::timestamptz AS tick FROM ` + chosenLanesSQL + `, unnest(@keys::text[]) key) x
    LEFT JOIN jobsafety.ticks r ON ` + recordOfEntrySQL + `
   WHERE x.tick <= now() AND r.outcome IS DISTINCT FROM 'COMMITTED'
     AND (r.key IS NOT NULL OR NOT EXISTS (SELECT FROM ` + knownJobRow + ` AND forgotten_through >= x.tick))
     AND NOT EXISTS (SELECT FROM jobsafety.tick_queue q WHERE (q.namespace, q.job, q.tenant, q.request, q.key) = (x.namespace, x.job, x.tenant, '', x.key))
  ON CONFLICT DO NOTHING
  RETURNING *),
` + reopenRecordsSQL + `
SELECT FROM queued`

	// The entry is only made due. The replica that takes it finds the outcome, and moves it on.
	// No replica says how long to keep the record, so pruning decides that.
	giveUpSQL = `WITH entry AS (
  UPDATE jobsafety.tick_queue SET stamp = DEFAULT, due_at = now(), owner = NULL, ` + notWaitingSQL + `
   WHERE namespace = @namespace AND job = @job AND tenant = @tenant AND request IN ('', @key) AND key = @key
  RETURNING *)
INSERT INTO jobsafety.ticks AS r (namespace, job, key, tenant, tick, error, outcome, finished_at, keep_until)
SELECT DISTINCT ON (key) namespace, job, key, tenant, tick, @error::text, 'GAVE_UP', now(), '-infinity'::timestamptz FROM entry
ON CONFLICT (namespace, job, key, tenant) DO UPDATE
   SET error = excluded.error, outcome = excluded.outcome, finished_at = excluded.finished_at, keep_until = excluded.keep_until
 WHERE r.outcome IS NULL`
)

var requestSQL = `WITH lane AS (
  SELECT @namespace::text AS namespace, ` + storedNameSQL + ` AS job, @tenant::text AS tenant, @key::text AS key
    FROM (VALUES (@name::text, @former::text)) n (name, former)
   WHERE @tenant = '' OR (SELECT active FROM ` + tenantRow + `)),
queued AS (
  ` + insertRequestSQL + `
  SELECT namespace, job, tenant, key, key, now(), now(), now() FROM lane x
   WHERE NOT EXISTS (SELECT FROM jobsafety.ticks r WHERE ` + recordOfEntrySQL + ` AND outcome = 'COMMITTED')
  ON CONFLICT DO NOTHING
  RETURNING *),
` + reopenRecordsSQL + `
SELECT FROM lane`
