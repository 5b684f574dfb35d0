package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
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

func (o Operator) change(ctx context.Context, sql string, args pgx.NamedArgs) error {
	args["namespace"] = o.store.Namespace
	tag, err := o.db.Exec(ctx, o.store.sql(sql), args)
	if err == nil && tag.RowsAffected() == 0 {
		return ErrStale
	}
	return err
}
