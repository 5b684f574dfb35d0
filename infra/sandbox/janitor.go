package sandbox

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
)

const (
	// missedSweeps is how many sweeps a lab may miss before others take it for dead.
	missedSweeps = 4
	sweepBatch   = 1000 // sandboxes that one sweep removes, and that wait for one in memory
	sweepLimit   = 2 * time.Second
)

// footprint is everything that a sandbox may have stored.
type footprint struct {
	Namespace string
	RedisKeys []string
}

// janitor keeps extending the expiry of this lab's sandboxes, and removes any lab's that have expired.
type janitor struct {
	schema *labSchema
	pool   *pgxpool.Pool
	redis  redis.UniversalClient
	every  time.Duration
	log    *slog.Logger

	mu     sync.Mutex
	live   map[string]bool
	broken []footprint // closed while a server was away
}

func newJanitor(schema *labSchema, client redis.UniversalClient, every time.Duration, log *slog.Logger) *janitor {
	return &janitor{schema: schema, pool: schema.pool, redis: client, every: every, log: log, live: map[string]bool{}}
}

func (j *janitor) grace() float64 { return (missedSweeps * j.every).Seconds() }

func (j *janitor) adopt(f footprint) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.live[f.Namespace] = true
}

// release removes a sandbox now if its last call succeeded, and otherwise at a later sweep.
func (j *janitor) release(ctx context.Context, f footprint, healthy bool) {
	ctx, done := context.WithTimeout(ctx, sweepLimit)
	defer done()
	removed := healthy && j.remove(ctx, f) == nil

	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.live, f.Namespace)
	if !removed && len(j.broken) < sweepBatch { // past that, its row in sandboxes still expires
		j.broken = append(j.broken, f)
	}
}

func (j *janitor) run(ctx context.Context) {
	for tick := time.Tick(j.every); ctx.Err() == nil; {
		if err := j.sweep(ctx); err != nil {
			j.log.DebugContext(ctx, "sandboxes wait for the next sweep", "cause", err)
		}
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

func (j *janitor) sweep(ctx context.Context) error {
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), sweepLimit)
	defer done()
	if found, err := j.schema.exists(ctx); !found || err != nil { // another lab may have created it since
		return err
	}
	j.mu.Lock()
	live, broken := slices.Collect(maps.Keys(j.live)), slices.Clone(j.broken)
	j.mu.Unlock()

	if _, err := j.pool.Exec(ctx, extendSQL, live, j.grace()); err != nil {
		return err
	}
	rows, _ := j.pool.Query(ctx, expiredSQL, sweepBatch) // CollectRows returns the error
	expired, err := pgx.CollectRows(rows, pgx.RowToStructByPos[footprint])
	if err != nil {
		return err
	}
	if err := j.remove(ctx, append(expired, broken...)...); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.broken = slices.Delete(j.broken, 0, len(broken))
	return nil
}

// remove takes the keys first, because the rows are the only list of them.
func (j *janitor) remove(ctx context.Context, footprints ...footprint) error {
	if len(footprints) == 0 {
		return nil
	}
	keys, rows := j.redis.Pipeline(), &pgx.Batch{}
	rows.Queue(asynchronousSQL)
	for _, f := range footprints {
		for _, key := range f.RedisKeys {
			keys.Del(ctx, key) // on a cluster they are in different slots
		}
		rows.Queue(removeSQL, f.Namespace)
	}
	if _, err := keys.Exec(ctx); err != nil {
		return err
	}
	return j.pool.SendBatch(ctx, rows).Close()
}

const (
	// Setting up and clearing away need not wait for the disk. The engine's commits still do.
	asynchronousSQL = `SELECT set_config('synchronous_commit', 'off', true)`

	extendSQL  = `UPDATE jobsafety_lab.sandboxes SET expires_at = now() + make_interval(secs => $2) WHERE namespace = ANY ($1)`
	expiredSQL = `SELECT namespace, redis_keys FROM jobsafety_lab.sandboxes WHERE expires_at < now() LIMIT $1`

	removeSQL = `WITH
  records  AS (DELETE FROM jobsafety_lab.effect_records  WHERE namespace = $1),
  queue    AS (DELETE FROM jobsafety_lab.effect_queue    WHERE namespace = $1 AND id > 0),
  attempts AS (DELETE FROM jobsafety_lab.effect_attempts WHERE namespace = $1),
  routes   AS (DELETE FROM jobsafety_lab.routes          WHERE namespace = $1),
  waits    AS (DELETE FROM jobsafety_lab.provider_waits  WHERE namespace = $1),
  b AS (DELETE FROM jobsafety_lab.ticks       WHERE namespace = $1),
  c AS (DELETE FROM jobsafety_lab.resources   WHERE namespace = $1),
  d AS (DELETE FROM jobsafety_lab.summaries   WHERE namespace = $1),
  e AS (DELETE FROM jobsafety_lab.tenants     WHERE namespace = $1),
  f AS (DELETE FROM jobsafety_lab.namespaces  WHERE namespace = $1),
  g AS (DELETE FROM jobsafety_lab.canaries    WHERE namespace = $1),
  h AS (DELETE FROM jobsafety_lab.other_executions WHERE namespace = $1)
DELETE FROM jobsafety_lab.sandboxes WHERE namespace = $1`
)
