package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// EffectAction is what an operator can do to effects.
type EffectAction string

// None of them touches an effect while an attempt has it reserved.
const (
	// LookUp has a replica ask the provider about an effect that may have been sent.
	LookUp EffectAction = "LOOKUP"
	// Resend has a replica send an effect once, even where that could duplicate it. It reopens one that was declined.
	Resend EffectAction = "RESEND"
	// Retry is Resend, unless by then that could duplicate the effect.
	Retry EffectAction = "RETRY"
	// MarkApplied has a replica confirm an effect with the operator's receipt, and run OnReceipt.
	MarkApplied EffectAction = "CONFIRM"
	// Abandon closes an effect for good, whatever became of it. Its key stays taken. If the service has OnDeclined,
	// a replica closes it together with that. Abandoning an effect that waits for a callback closes it without one.
	Abandon EffectAction = "ABANDON"
	// Reassign gives effects whose own route no replica runs to the route of the provider's newest running replica.
	Reassign EffectAction = "REASSIGN"
)

// SeenEffect is an effect as the operator saw it. If it has moved on since, a change is ErrStale.
type SeenEffect struct {
	ID        engine.OperationID
	State     engine.EffectState
	Attempts  int
	Directive engine.Directive // "" for NULL
}

// EffectFilter chooses effects. A zero field chooses all; without a State, all that are open.
type EffectFilter struct {
	Provider  string
	State     engine.EffectState
	KeyPrefix string
	Through   int64 // the highest id that the operator saw, so that later effects are left alone
}

// LookUpEffect is [LookUp] for one effect.
func (o Operator) LookUpEffect(ctx context.Context, seen SeenEffect) error {
	return o.changeEffect(ctx, seen, LookUp, "")
}

// ResendEffect is [Resend] for one effect.
func (o Operator) ResendEffect(ctx context.Context, seen SeenEffect) error {
	return o.changeEffect(ctx, seen, Resend, "")
}

// RetryEffect is [Retry] for one effect.
func (o Operator) RetryEffect(ctx context.Context, seen SeenEffect) error {
	return o.changeEffect(ctx, seen, Retry, "")
}

// MarkEffectApplied is [MarkApplied] for one effect. Attempts that have failed since the operator looked do not matter.
func (o Operator) MarkEffectApplied(ctx context.Context, seen SeenEffect, receipt string) error {
	return o.changeEffect(ctx, seen, MarkApplied, receipt)
}

// AbandonEffect is [Abandon] for one effect. Attempts that have failed since the operator looked do not matter.
func (o Operator) AbandonEffect(ctx context.Context, seen SeenEffect) error {
	return o.changeEffect(ctx, seen, Abandon, "")
}

// RetryCallback ends the backoff of an effect that waits for its callback.
func (o Operator) RetryCallback(ctx context.Context, id engine.OperationID) error {
	return o.change(ctx, `UPDATE jobsafety.effect_queue SET due_at = least(due_at, clock_timestamp()), scheduled_at = now()
 WHERE id = (SELECT id FROM jobsafety.effect_records WHERE operation_id = @operation AND namespace = @namespace)
   AND line <> route AND (state <> 'IN_FLIGHT' OR due_at <= now())`, pgx.NamedArgs{"operation": string(id)})
}

// SettleEffects does action to every effect that filter chooses and whose state allows it, and counts them.
// It is ErrStale if there is none. receipt is for [MarkApplied].
func (o Operator) SettleEffects(ctx context.Context, filter EffectFilter, action EffectAction, receipt string) (int, error) {
	chosen := `namespace = @namespace AND id > 0 AND @provider IN ('', provider) AND (@through::bigint = 0 OR id <= @through)
   AND starts_with((SELECT effect_key FROM jobsafety.effect_records WHERE id = q.id), @prefix)`
	args := pgx.NamedArgs{"provider": filter.Provider, "through": filter.Through, "prefix": filter.KeyPrefix, "state": string(filter.State)}
	if filter.State != engine.EffectDeclined {
		chosen += ` AND @state IN ('', state)`
	}
	if action == Abandon { // a known outcome is given up only one effect at a time
		chosen += ` AND line = route`
	}
	return o.changeEffects(ctx, chosen, args, filter.State, action, receipt)
}

func (o Operator) changeEffect(ctx context.Context, seen SeenEffect, action EffectAction, receipt string) error {
	chosen := `id = (SELECT id FROM jobsafety.effect_records WHERE operation_id = @operation AND namespace = @namespace)`
	if seen.State != engine.EffectDeclined {
		chosen += ` AND coalesce(directive, '') = @directive`
	}
	if action != MarkApplied && action != Abandon {
		chosen += ` AND attempts = @attempts`
	}
	args := pgx.NamedArgs{"operation": string(seen.ID), "attempts": seen.Attempts, "directive": string(seen.Directive)}
	_, err := o.changeEffects(ctx, chosen, args, seen.State, action, receipt)
	return err
}

// changeEffects acts on the rows q that meet chosen: records if state is declined, and otherwise entries of the queue.
func (o Operator) changeEffects(ctx context.Context, chosen string, args pgx.NamedArgs, state engine.EffectState, action EffectAction, receipt string) (int, error) {
	args["namespace"], args["action"], args["receipt"] = o.store.Namespace, string(action), []byte(storable(receipt))
	// Once a reservation has expired, its relay sends nothing more.
	open := chosen + ` AND (state <> 'IN_FLIGHT' OR due_at <= now())`
	direct := func(condition string) string { return directSQL + open + ` AND ` + condition }

	var statements []string
	switch {
	case state == engine.EffectDeclined && (action == Resend || action == Retry):
		statements = []string{fmt.Sprintf(reopenDeclinedSQL, chosen)}
	case state.Final():
	case action == LookUp:
		statements = []string{direct(`directive IS NULL AND first_sent_at IS NOT NULL AND ` + canLookUpSQL)}
	case action == Resend, action == Retry:
		statements = []string{direct(`directive IS NULL`)}
	case action == MarkApplied:
		statements = []string{direct(`directive IS DISTINCT FROM 'CONFIRM'`)}
	case action == Abandon:
		args["receipt"] = "abandoned by an operator"
		statements = []string{fmt.Sprintf(abandonSQL, open), direct(`line = route`)}
	case action == Reassign:
		statements = []string{fmt.Sprintf(reassignSQL, open)}
	}

	changed := 0
	for _, sql := range statements {
		tag, err := o.db.Exec(ctx, o.store.sql(sql), args)
		if err != nil {
			return 0, err
		}
		changed += int(tag.RowsAffected())
	}
	if changed == 0 {
		return 0, ErrStale
	}
	if action == Abandon {
		if _, err := o.db.Exec(ctx, o.store.sql(unparkAllSQL), args); err != nil {
			return 0, err
		}
	}
	return changed, nil
}

const (
	canLookUpSQL = `EXISTS (SELECT FROM jobsafety.providers p WHERE (p.namespace, p.provider) = (q.namespace, q.provider) AND can_look_up)`

	// It puts an effect where relays look, without losing the doubt about it.
	directSQL = `UPDATE jobsafety.effect_queue q
   SET directive = @action, known_reply = nullif(@receipt::bytea, ''), due_at = clock_timestamp(), scheduled_at = now(), refused_at = NULL,
       state = CASE WHEN first_sent_at IS NULL THEN 'PENDING' ELSE 'UNKNOWN' END
 WHERE `

	// It leaves to a replica those effects for which OnDeclined must run.
	abandonSQL = `WITH ended AS (
  DELETE FROM jobsafety.effect_queue q WHERE %s AND (line <> route OR NOT EXISTS (
    SELECT FROM jobsafety.routes WHERE namespace = q.namespace AND provider = q.provider AND on_declined
       AND (id = q.route OR id = ANY (` + runningRoutesSQL + `))))
  RETURNING id, route, attempts, first_sent_at, 'ABANDONED' AS outcome, last_reply AS reply)
` + recordEndSQL

	unparkAllSQL = `UPDATE jobsafety.effect_queue q SET due_at = clock_timestamp()
 WHERE namespace = @namespace AND id > 0 AND due_at IS NULL AND state <> 'MANUAL_REVIEW' AND (SELECT true FROM ` + olderEntriesSQL + `) IS NULL`

	// A declined effect was never applied, so it starts again as a fresh one.
	reopenDeclinedSQL = `WITH declined AS (
  SELECT * FROM jobsafety.effect_records q WHERE outcome = 'DECLINED' AND %s FOR NO KEY UPDATE),
reopened AS (
  UPDATE jobsafety.effect_records SET outcome = NULL, finished_at = NULL, keep_until = NULL, attempts = NULL, first_sent_at = NULL, reply = NULL
   WHERE id = ANY (ARRAY(SELECT id FROM declined)))
INSERT INTO jobsafety.effect_queue (id, namespace, operation_id, provider, route, ordering_key, attempts, last_reply, due_at, scheduled_at)
SELECT id, namespace, operation_id, provider, route, ordering_key, attempts, reply, clock_timestamp(), now() FROM declined`

	newestRouteSQL = `(SELECT r.id FROM jobsafety.replicas, jobsafety.routes r
     WHERE replicas.namespace = @namespace AND gone IS NULL AND (r.namespace, r.provider) = (q.namespace, q.provider) AND r.id = ANY (routes)
     ORDER BY rank DESC LIMIT 1)`

	reassignSQL = `UPDATE jobsafety.effect_queue q SET route = ` + newestRouteSQL + `
 WHERE %s AND route <> ALL (` + runningRoutesSQL + `) AND ` + newestRouteSQL + ` IS NOT NULL`
)
