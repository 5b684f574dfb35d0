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
	sql, args := claimEffectSQL, pgx.NamedArgs{"providers": providers, "ttl": ttl.Seconds()}
	if len(providers) == 1 { // ANY would sort the provider's whole backlog, where this reads the index in order
		sql, args["provider"] = claimProvidersEffectSQL, providers[0]
	}
	err = s.transact(ctx, durable, args, func(b *batch) { // a forgotten claim would make a sent effect look fresh
		b.add(walkIndexSQL)
		b.add(sql).QueryRow(func(row pgx.Row) error {
			err := row.Scan(&a.Provider, &a.Key, &a.OrderingKey, &a.Body, &a.Number, &a.InDoubt, &a.Age, &a.Directive, &a.Receipt)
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
	err = s.transact(ctx, durable, outcomeArgs(a, outcome), func(b *batch) { b.complete(outcome, &stored) })
	return stored && err == nil, err
}

func (b *batch) complete(outcome engine.Outcome, stored *bool) {
	b.add(completeEffectSQL).Exec(foundRow(stored))
	if outcome.State == engine.EffectConfirmed {
		b.add(receiptSQL)
	}
}

func foundRow(found *bool) func(pgconn.CommandTag) error {
	return func(tag pgconn.CommandTag) error {
		*found = tag.RowsAffected() == 1
		return nil
	}
}

func outcomeArgs(a engine.Attempt, outcome engine.Outcome) pgx.NamedArgs {
	return pgx.NamedArgs{
		"operation": string(a.ID()), "attempt": a.Number, "looked_up": outcome.LookedUp, "sent": outcome.Sent,
		"state": string(outcome.State), "reply": storable(outcome.Text), "retry_in": outcome.RetryIn.Seconds(),
		"never_applied": outcome.NeverApplied || outcome.State == engine.EffectQueued,
	}
}

const (
	enqueueSQL = `INSERT INTO jobsafety.effects (namespace, operation_id, owner, provider, effect_key, ordering_key, body)
VALUES ($1, $2, $3, $4, $5, nullif($6, ''), $7)
ON CONFLICT (namespace, operation_id) DO NOTHING`

	claimEffectSQL          = nextEffectSQL + `ANY (@providers)` + reserveEffectSQL
	claimProvidersEffectSQL = nextEffectSQL + `@provider` + reserveEffectSQL

	// An IN_FLIGHT row that is due had its claim expire: its outcome is unknown, not pending.
	nextEffectSQL = `WITH next AS (
  SELECT operation_id, state <> 'PENDING' AS in_doubt, directive FROM jobsafety.effects e
   WHERE namespace = @namespace AND provider = `
	reserveEffectSQL = `
     AND state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN') AND due_at <= now()
     AND (directive = 'CONFIRM' OR NOT EXISTS (
       SELECT FROM jobsafety.effects older
        WHERE (older.namespace, older.provider, older.ordering_key) = (e.namespace, e.provider, e.ordering_key)
          AND older.id < e.id AND older.state NOT IN ('CONFIRMED', 'DECLINED', 'ABANDONED')))
   ORDER BY due_at, id LIMIT 1 FOR UPDATE SKIP LOCKED),
claimed AS (
  UPDATE jobsafety.effects e
     SET state = 'IN_FLIGHT', attempts = attempts + 1, directive = nullif(nullif(e.directive, 'RESEND'), 'RETRY'),
         due_at = now() + make_interval(secs => @ttl), first_sent_at = coalesce(first_sent_at, now())
    FROM next WHERE e.namespace = @namespace AND e.operation_id = (SELECT operation_id FROM next)
  RETURNING e.*, in_doubt, next.directive AS directed),
logged AS (
  INSERT INTO jobsafety.effect_attempts (namespace, operation_id, attempt, directive)
  SELECT namespace, operation_id, attempts, directed FROM claimed)
SELECT provider, effect_key, coalesce(ordering_key, ''), body, attempts, in_doubt, now() - first_sent_at,
       coalesce(directed, ''), coalesce(known_receipt, '') FROM claimed`

	// stateSQL hides the state from the planner. It takes the indexes of open effects for nearly empty,
	// as they mostly are, and would search a whole backlog for a row whose key it has been given.
	stateSQL = `state || ''`

	completeEffectSQL = `WITH logged AS (
  UPDATE jobsafety.effect_attempts
     SET finished_at = now(), looked_up = @looked_up, sent = @sent, outcome = @state, reply = @reply
   WHERE namespace = @namespace AND operation_id = @operation AND attempt = @attempt AND finished_at IS NULL)
UPDATE jobsafety.effects
   SET state = @state, last_reply = @reply, due_at = now() + make_interval(secs => @retry_in),
       first_sent_at = CASE WHEN NOT @never_applied THEN first_sent_at END, directive = NULL
 WHERE namespace = @namespace AND operation_id = @operation
   AND ` + stateSQL + ` = 'IN_FLIGHT' AND attempts = @attempt`

	receiptSQL = `INSERT INTO jobsafety.receipts (namespace, operation_id, receipt)
SELECT namespace, operation_id, last_reply FROM jobsafety.effects
 WHERE namespace = @namespace AND operation_id = @operation AND ` + stateSQL + ` = 'CONFIRMED'
ON CONFLICT DO NOTHING`
)
