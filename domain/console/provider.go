package console

import (
	"fmt"
	"time"
)

// slowAfter is how old an open effect may be before the first page asks why.
const slowAfter = 10 * time.Minute

// ProviderState is whether a provider is being called.
type ProviderState string

// A provider is held by an operator, or by the engine after a minute of failures.
const (
	Working    ProviderState = "WORKING"
	BackingOff ProviderState = "BACKING_OFF"
	Held       ProviderState = "HELD"
)

// Provider is what a provider declares, how it is doing, and what it owes.
type Provider struct {
	Name             string
	Declared         bool // by some replica, at some time
	Replicas         int  // that are running and have it
	DeduplicatesFor  time.Duration
	CanLookUp        bool
	RepeatIsHarmless bool

	State        ProviderState
	HeldAt       *time.Time // by an operator
	FailingSince *time.Time
	NextTry      *time.Time
	LastReply    Private

	// These are counted among the namespace's oldest open effects, up to CountLimit.
	Open, InReview int
	Callbacks      int        // whose outcome is known, and whose callback has yet to commit
	Stranded       int        // that are overdue, and whose configuration no running replica has
	Oldest         *time.Time // of the rest that wait for no other effect
	OldestReply    Private
	More           bool // there are open effects beyond those
}

// Owed is a count of the provider's effects, in words.
func (p Provider) Owed(n int) string {
	if p.More {
		return "at least " + Plural(n, "effect")
	}
	return Plural(n, "effect")
}

// Findings lists why the provider's effects are not going out.
func (p Provider) Findings(now time.Time) (findings []Finding) {
	add := func(id string, urgent bool, what string, d Diagnosis) {
		findings = append(findings, Finding{ID: id + " " + p.Name, Urgent: urgent, What: what, Diagnosis: d})
	}
	open, release := Link{To: ToOpenEffects, Subject: p.Name}, []Request{{Action: Release, Subject: p.Name}}
	switch {
	case p.HeldAt != nil:
		add("held", false, fmt.Sprintf("%s is held, with %s open", p.Name, p.Owed(p.Open)), Diagnosis{
			Why: "An operator held it " + Relative(*p.HeldAt, now) + ". It is not called until it is released.", Advice: "Release it when it is fit for calls.",
			See: Link{To: ToProviders}, Changes: release,
		})
	case p.Replicas == 0 && p.Open > 0:
		add("unserved", true, fmt.Sprintf("%s has no replica, with %s open", p.Name, p.Owed(p.Open)), Diagnosis{
			Why: "No running replica has this provider.", Advice: "Start the service that has it, or abandon the effects.", See: open,
		})
	case p.State == Held && p.Open > 0:
		add("failing", true, fmt.Sprintf("%s is failing, with %s open", p.Name, p.Owed(p.Open)), Diagnosis{
			Why:    fmt.Sprintf("Its calls began to fail %s. It is probed one call at a time.", Relative(*p.FailingSince, now)),
			Advice: "Fix the provider, or this service's URL or credentials. The backlog then drains by itself; Release tries at once.",
			Error:  p.LastReply, See: open, Changes: release,
		})
	case p.Stranded > 0:
		add("stranded", true, fmt.Sprintf("%s: no replica takes %s", p.Name, p.Owed(p.Stranded)), Diagnosis{
			Why:    "They are overdue, and no running replica is configured as the one that enqueued them. They may be another service's.",
			Advice: "Start that service. If a running one has replaced it, reassign them.", See: open,
			Changes: []Request{{Action: SettleAll, Subject: p.Name, Value: string(Reassign), State: Open}},
		})
	case p.Oldest != nil && now.Sub(*p.Oldest) > slowAfter:
		add("slow", false, fmt.Sprintf("%s: an effect has been open for %s", p.Name, Roughly(now.Sub(*p.Oldest))), Diagnosis{
			Why: fmt.Sprintf("It is being retried, or stands in a backlog of %s.", p.Owed(p.Open)), Error: p.OldestReply, See: open,
			Advice: "Read its attempts. If the backlog is growing, raise MaxProviderCalls or add a replica.",
		})
	}
	if p.Callbacks > 0 {
		add("callback", true, fmt.Sprintf("%s: the callback has not committed for %s", p.Name, p.Owed(p.Callbacks)), Diagnosis{
			Why:    "Their outcome is known, but OnReceipt or OnDeclined fails, or no replica that may run it is up. The provider is not called again.",
			Advice: "Fix the callback and deploy. It is retried until it commits.", See: open,
		})
	}
	return findings
}
