package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// DefaultNamespace is the namespace of a service that names none.
const DefaultNamespace = "default"

// ErrStale means that nothing was changed, because the subject is not as the
// operator saw it, or is in a state that does not allow the change.
var ErrStale = errors.New("it has changed, or its state does not allow this; look again")

// Operator makes a person's changes to jobs and effects. Give it a transaction,
// and write the audit log in the same one.
type Operator struct {
	store *Store
	db    Execer
}

// Operator makes its changes through db.
func (s *Store) Operator(db Execer) Operator { return Operator{s, db} }

// SetPaused stops or resumes a job's ticks. An execution that has begun goes on.
func (o Operator) SetPaused(ctx context.Context, job string, paused bool) error {
	return o.change(ctx, `WITH unparked AS (
  UPDATE jobsafety.schedules SET parked = false WHERE namespace = @namespace AND job = @job AND parked AND NOT @paused)
UPDATE jobsafety.jobs SET paused = @paused
 WHERE namespace = @namespace AND job = @job AND paused <> @paused`, pgx.NamedArgs{"job": job, "paused": paused})
}

// RequestRun asks a replica to run a job once. For a job per tenant, no tenant
// means every active one. It is ErrStale if all of that is already waiting.
func (o Operator) RequestRun(ctx context.Context, job, tenant string) error {
	return o.change(ctx, `INSERT INTO jobsafety.run_requests (namespace, job, tenant)
SELECT namespace, job, tenant FROM (`+jobTenantsSQL+`) runnable WHERE job = @job AND @tenant IN ('', tenant)
ON CONFLICT DO NOTHING`, pgx.NamedArgs{"job": job, "tenant": tenant})
}

// jobTenantsSQL pairs each job with each tenant that it runs for.
const jobTenantsSQL = `SELECT j.namespace, j.job, j.schedule, j.time_zone, coalesce(t.tenant, '') AS tenant
  FROM jobsafety.jobs j LEFT JOIN jobsafety.tenants t ON j.per_tenant AND t.namespace = j.namespace AND t.active
 WHERE j.namespace = @namespace AND j.per_tenant = (t.tenant IS NOT NULL)`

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

func (o Operator) change(ctx context.Context, sql string, args pgx.NamedArgs) error {
	args["namespace"] = o.store.Namespace
	tag, err := o.db.Exec(ctx, o.store.sql(sql), args)
	if err == nil && tag.RowsAffected() == 0 {
		return ErrStale
	}
	return err
}
