package handlers

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/views"
)

func authorityPage(ctx context.Context, r console.Reader, c views.Console) (views.ConsolePage, error) {
	markers, err := r.Markers(ctx)
	if err != nil {
		return views.ConsolePage{}, err
	}
	tenants, err := r.Tenants(ctx, c.Query.Get("from"))
	return views.AuthorityPage(c, markers, tenants), err
}

func auditPage(ctx context.Context, r console.Reader, c views.Console) (views.ConsolePage, error) {
	entries, err := r.Audit(ctx, console.AuditFilter{Subject: c.Query.Get("subject")}, c.Query.Get("from"))
	return views.AuditPage(c, entries), err
}
