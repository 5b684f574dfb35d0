package upgradetest_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/upgradetest"
	"github.com/jobsafety/jobsafety/infra/internal/upgradetest/shop"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestStoredEffectsGoOutUnderTheirOldIDsAndKeepTheirKeys(t *testing.T) {
	t.Parallel()
	pool := upgradetest.Restore(t)
	const everything = `SELECT string_agg(concat_ws(' ', id, operation_id, owner, provider, effect_key, ordering_key, body, state, attempts,
       first_sent_at, last_reply, created_at, directive, known_receipt), E'\n' ORDER BY id) FROM jobsafety.effects`
	before := text(t, pool, everything)
	et.Must(t, jobs.Migrate(t.Context(), pool))
	et.Want(t, "the effects", text(t, pool, everything), before)

	// How a replica of schema 7 enqueues, reserves and registers.
	for _, sql := range []string{
		`INSERT INTO jobsafety.effects (namespace, operation_id, owner, provider, effect_key, body) VALUES ('shop', 'op', 'o', 'mail', 'k', '')`,
		`UPDATE jobsafety.effects SET state = 'IN_FLIGHT'`,
		`INSERT INTO jobsafety.receipts (namespace, operation_id, receipt) VALUES ('shop', 'op', '')`,
		`INSERT INTO jobsafety.providers (namespace, provider, deduplicates_for, can_look_up) VALUES ('shop', 'mail', '0', false) ON CONFLICT DO NOTHING`,
	} {
		_, err := pool.Exec(t.Context(), sql)
		et.Want(t, "it fails: "+sql, err != nil, true)
	}

	var sent sync.Map
	config := shop.Shop{Answer: func(_ context.Context, provider, id string, body []byte) (jobs.Reply, error) {
		if body != nil {
			et.Want(t, "id", engine.OperationID(id), engine.Effect{Provider: provider, Key: string(body)}.ID())
			_, again := sent.LoadOrStore(id, true)
			et.Want(t, "sent twice", again, false)
		}
		return jobs.Reply{Answer: jobs.Applied}, nil
	}}.Config()
	config.Jobs, config.KeepHistory, config.KeepKeys = nil, time.Hour, time.Hour
	options, err := redis.ParseURL(servertest.Shared(t).RedisURL)
	et.Must(t, err)
	rdb := redis.NewClient(options)
	t.Cleanup(func() { _ = rdb.Close() })
	queue := runReplica(t, pool, rdb, config).Queue(pool)

	et.Must(t, queue.Enqueue(t.Context(), jobs.Effect{Provider: "cards", Key: "confirmed", Body: []byte("confirmed")}))
	et.WantError(t, queue.Enqueue(t.Context(), jobs.Effect{Provider: "cards", Key: "declined", Body: 1}), jobs.ErrKeyConflict)
	await(t, pool, `SELECT string_agg(effect_key || ' ' || state, ', ' ORDER BY id) = 'in-flight-mail MANUAL_REVIEW, in-review MANUAL_REVIEW, behind-review PENDING'
  FROM jobsafety.open_effects`)
	et.Want(t, "effects", text(t, pool, `SELECT count(*) FROM jobsafety.effects`), "11")
	et.Want(t, "callbacks", text(t, pool, `SELECT string_agg(key, ' ' ORDER BY key COLLATE "C") FROM public.receipts`),
		"confirmed in-flight marked-applied not-applied unknown unknown-at-bank")
	await(t, pool, `SELECT keep_until = finished_at + interval '400 days' FROM jobsafety.effect_records WHERE effect_key = 'confirmed'`)
}
