package console

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/console"
	view "github.com/jobsafety/jobsafety/views/console"
)

func authorityPage(ctx context.Context, r console.Reader, c view.Console) (view.Page, error) {
	markers, err := r.Markers(ctx)
	if err != nil {
		return view.Page{}, err
	}
	tenants, err := r.Tenants(ctx, listedFrom(c.Query))
	return view.AuthorityPage(c, markers, tenants), err
}

func auditPage(ctx context.Context, r console.Reader, c view.Console) (view.Page, error) {
	entries, err := orTrimmed(c.Query, func(get func(string) string) (console.Page[console.AuditEntry], error) {
		return r.Audit(ctx, console.AuditFilter{Subject: get("subject")}, c.Query.Get("from"))
	})
	return view.AuditPage(c, entries), err
}
