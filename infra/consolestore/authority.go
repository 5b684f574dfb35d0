package consolestore

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/console"
)

const (
	markersSQL = `SELECT epoch, home_region, region_epoch, min_writer, checkpoint_schema FROM jobsafety.namespaces WHERE namespace = $1`
	tenantsSQL = `SELECT tenant AS name, active, revision FROM jobsafety.tenants WHERE namespace = $1`
	auditSQL   = `SELECT id, at, actor, action, subject, detail, reason FROM jobsafety.audit_log WHERE namespace = $1`

	// The audit log has an effect under its operation id, and a job under the name that it had at the time.
	subjectsSQL = `WITH stored AS (SELECT coalesce((SELECT job FROM jobsafety.job_aliases WHERE namespace = $1 AND name = $2), $2) AS job)
SELECT job FROM stored
 UNION SELECT name FROM jobsafety.job_aliases JOIN stored USING (job) WHERE namespace = $1
 UNION (SELECT operation_id FROM jobsafety.effect_records WHERE namespace = $1 AND effect_key COLLATE "C" = $2 LIMIT 100)`
)

func (r *reader) ActiveTenants(ctx context.Context) (int, error) {
	return one[int](ctx, r, r.query(`SELECT count(*) FROM jobsafety.tenants WHERE namespace = $1 AND active`), "namespace", r.scope.Namespace)
}

func (r *reader) Markers(ctx context.Context) (console.Markers, error) {
	return one[console.Markers](ctx, r, r.query(markersSQL), "namespace", r.scope.Namespace)
}

func (r *reader) Tenants(ctx context.Context, from string) (console.Page[console.Tenant], error) {
	return list(ctx, r, r.query(tenantsSQL).match(`tenant >= ?`, from), "tenant", pageSize, func(t console.Tenant) string { return t.Name })
}

func (r *reader) Tenant(ctx context.Context, name string) (console.Tenant, error) {
	return one[console.Tenant](ctx, r, r.query(tenantsSQL).and(`tenant = ?`, name), "tenant", name)
}

func (r *reader) Audit(ctx context.Context, f console.AuditFilter, from string) (console.Page[console.AuditEntry], error) {
	q := r.query(auditSQL).match(`submission = ?`, f.Submission)
	if f.Subject != "" {
		subjects, err := all[string](ctx, r, r.query(subjectsSQL, f.Subject))
		if err != nil {
			return console.Page[console.AuditEntry]{}, err
		}
		if len(subjects) == 1 { // only then does the index give the order
			q.and(`subject = ?`, subjects[0])
		} else {
			q.and(`subject = ANY (?)`, subjects)
		}
	}
	if f.ID != 0 {
		q.and(`id = ?`, f.ID)
	}
	return newestFirst(ctx, r, q, "id", from, pageSize, func(e console.AuditEntry) int64 { return e.ID })
}
