package console

import "time"

// Markers is a namespace's authority, apart from its tenants.
type Markers struct {
	Epoch            int64
	HomeRegion       string
	RegionEpoch      int64
	MinWriter        int
	CheckpointSchema int
}

// Tenant is a membership. Revision 0 is a tenant that was never added.
type Tenant struct {
	Name     string
	Active   bool
	Revision int64
}

// AuditFilter narrows the audit log. An empty field matches all.
type AuditFilter struct {
	ID         int64
	Subject    string
	Submission string
}

// AuditEntry is a change that was made.
type AuditEntry struct {
	ID      int64
	At      time.Time
	Actor   string
	Action  Action
	Subject string
	Detail  string
	Reason  string
}
