package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// enqueue adds effects behind the fence's row lock, so on one resource their ids are in commit order.
func (b *batch) enqueue(owner engine.Owner, effects []engine.Effect) {
	for _, e := range effects {
		b.Queue(b.store.sql(enqueueSQL), b.store.Namespace, string(e.ID()), string(owner), e.Provider, e.Key, e.OrderingKey, e.Body)
	}
}

// ClaimEffect implements [engine.Outbox].
func (s *Store) ClaimEffect(ctx context.Context, providers []string, ttl time.Duration) (a engine.Attempt, found bool, err error) {
	err = s.transact(ctx, pgx.NamedArgs{"providers": providers, "ttl": ttl.Seconds()}, func(b *batch) {
		b.add(durableSQL) // a forgotten claim would make a sent effect look fresh
		b.add(claimEffectSQL).QueryRow(func(row pgx.Row) error {
			err := row.Scan(&a.Provider, &a.Key, &a.OrderingKey, &a.Body, &a.Number, &a.InDoubt, &a.Age)
			if found = err == nil; errors.Is(err, pgx.ErrNoRows) {
				return nil
			}
			return err
		})
	})
	return a, found && err == nil, err
}

// CompleteEffect implements [engine.Outbox].
func (s *Store) CompleteEffect(ctx context.Context, a engine.Attempt, outcome engine.Outcome) (stored bool, err error) {
	args := pgx.NamedArgs{
		"operation": string(a.ID()), "attempt": a.Number,
		"state": string(outcome.State), "reply": storable(outcome.Text), "retry_in": outcome.RetryIn.Seconds(),
	}
	err = s.transact(ctx, args, func(b *batch) {
		b.add(completeEffectSQL).Exec(func(tag pgconn.CommandTag) error {
			stored = tag.RowsAffected() == 1
			return nil
		})
		if outcome.State == engine.EffectConfirmed {
			b.add(receiptSQL)
		}
	})
	return stored && err == nil, err
}

const (
	enqueueSQL = `INSERT INTO jobsafety.effects (namespace, operation_id, owner, provider, effect_key, ordering_key, body)
VALUES ($1, $2, $3, $4, $5, nullif($6, ''), $7)
ON CONFLICT (namespace, operation_id) DO NOTHING`

	// An IN_FLIGHT row that is due had its claim expire: its outcome is unknown, not pending.
	claimEffectSQL = `WITH next AS (
  SELECT operation_id, state <> 'PENDING' AS in_doubt FROM jobsafety.effects e
   WHERE namespace = @namespace AND provider = ANY (@providers)
     AND state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN') AND due_at <= now()
     AND NOT EXISTS (
       SELECT FROM jobsafety.effects older
        WHERE (older.namespace, older.provider, older.ordering_key) = (e.namespace, e.provider, e.ordering_key)
          AND older.id < e.id AND older.state NOT IN ('CONFIRMED', 'DECLINED'))
   ORDER BY due_at, id LIMIT 1 FOR UPDATE SKIP LOCKED)
UPDATE jobsafety.effects e
   SET state = 'IN_FLIGHT', attempts = attempts + 1,
       due_at = now() + make_interval(secs => @ttl), first_sent_at = coalesce(first_sent_at, now())
  FROM next WHERE e.namespace = @namespace AND e.operation_id = next.operation_id
RETURNING provider, effect_key, coalesce(ordering_key, ''), body, attempts, in_doubt, now() - first_sent_at`

	completeEffectSQL = `UPDATE jobsafety.effects
   SET state = @state, last_reply = @reply, due_at = now() + make_interval(secs => @retry_in),
       first_sent_at = CASE WHEN @state <> 'PENDING' THEN first_sent_at END
 WHERE namespace = @namespace AND operation_id = @operation
   AND state = 'IN_FLIGHT' AND attempts = @attempt`

	receiptSQL = `INSERT INTO jobsafety.receipts (namespace, operation_id, receipt)
SELECT namespace, operation_id, last_reply FROM jobsafety.effects
 WHERE namespace = @namespace AND operation_id = @operation AND state = 'CONFIRMED'
ON CONFLICT DO NOTHING`
)
