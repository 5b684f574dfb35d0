package consolestore

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/console"
)

const (
	markersSQL = `SELECT epoch, home_region, region_epoch, min_writer, checkpoint_schema FROM jobsafety.namespaces WHERE namespace = $1`
	tenantsSQL = `SELECT tenant AS name, active, revision FROM jobsafety.tenants WHERE namespace = $1`
	auditSQL   = `SELECT id, at, actor, action, subject, detail, reason FROM jobsafety.audit_log WHERE namespace = $1`
)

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
	q := r.query(auditSQL).match(`subject = ?`, f.Subject).match(`submission = ?`, f.Submission)
	if f.ID != 0 {
		q.and(`id = ?`, f.ID)
	}
	return newestFirst(ctx, r, q, "id", from, pageSize, func(e console.AuditEntry) int64 { return e.ID })
}
