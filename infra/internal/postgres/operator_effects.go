package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// SeenEffect is an effect as the operator saw it. If it has moved on since, a change is ErrStale.
type SeenEffect struct {
	ID        engine.OperationID
	State     engine.EffectState
	Attempts  int
	Directive engine.Directive // "" for NULL
}

// LookUpEffect has a replica ask the provider about an effect that may have been sent.
func (o Operator) LookUpEffect(ctx context.Context, seen SeenEffect) error {
	return o.changeEffect(ctx, seen, "", reopenSQL+`, directive = 'LOOKUP'`, `directive IS NULL AND first_sent_at IS NOT NULL
   AND EXISTS (SELECT FROM jobsafety.providers p WHERE (p.namespace, p.provider) = (e.namespace, e.provider) AND can_look_up)`)
}

// ResendEffect has a replica send an effect once, even where that could duplicate it.
func (o Operator) ResendEffect(ctx context.Context, seen SeenEffect) error {
	return o.changeEffect(ctx, seen, "", reopenSQL+`, directive = 'RESEND'`, `directive IS NULL`)
}

// RetryEffect has a replica send an effect once, unless by then that could duplicate it.
func (o Operator) RetryEffect(ctx context.Context, seen SeenEffect) error {
	return o.changeEffect(ctx, seen, "", reopenSQL+`, directive = 'RETRY'`, `directive IS NULL`)
}

// MarkEffectApplied has a replica confirm an effect with receipt, and run the receipt callback.
func (o Operator) MarkEffectApplied(ctx context.Context, seen SeenEffect, receipt string) error {
	return o.changeEffect(ctx, seen, receipt, reopenSQL+`, directive = 'CONFIRM', known_receipt = @receipt`,
		`directive IS DISTINCT FROM 'CONFIRM'`)
}

// AbandonEffect closes an effect for good, whatever became of it. Its key stays taken.
func (o Operator) AbandonEffect(ctx context.Context, seen SeenEffect) error {
	return o.changeEffect(ctx, seen, "", `state = 'ABANDONED', directive = NULL`, `true`)
}

// reopenSQL puts an effect where relays look, without losing the doubt about it.
const reopenSQL = `state = CASE WHEN first_sent_at IS NULL THEN 'PENDING' ELSE 'UNKNOWN' END`

// changeEffect leaves alone an effect that is final or under a live claim. Once a claim
// has expired its relay sends nothing more, and the change of state refuses its report.
func (o Operator) changeEffect(ctx context.Context, seen SeenEffect, receipt, assignments, condition string) error {
	return o.change(ctx, `UPDATE jobsafety.effects e SET due_at = now(), `+assignments+`
 WHERE namespace = @namespace AND operation_id = @operation
   AND state = @state AND attempts = @attempts AND coalesce(directive, '') = @directive
   AND (state IN ('PENDING', 'UNKNOWN', 'MANUAL_REVIEW') OR state = 'IN_FLIGHT' AND due_at <= now())
   AND `+condition, pgx.NamedArgs{
		"operation": string(seen.ID), "state": string(seen.State), "attempts": seen.Attempts,
		"directive": string(seen.Directive), "receipt": storable(receipt),
	})
}
