package console

import (
	"cmp"
	"maps"
	"net/url"
	"strconv"
	"time"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/engine"
)

// The console's addresses, below its root. Names travel in the query, where any text survives a proxy.
const (
	JobsPath       = ""
	JobPath        = "/job"
	TickPath       = "/tick"
	ReplicasPath   = "/replicas"
	ExecutionsPath = "/executions"
	ExecutionPath  = "/execution"
	ResourcesPath  = "/resources"
	ResourcePath   = "/resource"
	OutboxPath     = "/outbox"
	EffectPath     = "/effect"
	ProvidersPath  = "/providers"
	AuthorityPath  = "/authority"
	AuditPath      = "/audit"
	ChangePath     = "/change"
)

// address is a page without a query, as the browser reaches it.
func (c Console) address(path string) string { return c.Prefix + cmp.Or(c.Root+path, "/") }

func (c Console) withQuery(path string, query url.Values) string {
	if len(query) == 0 {
		return c.address(path)
	}
	return c.address(path) + "?" + query.Encode()
}

// link takes names and values in turn, and leaves out the empty ones.
func (c Console) link(path string, pairs ...string) string {
	query := url.Values{}
	pairs = append([]string{"ns", c.Namespace}, pairs...)
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return c.withQuery(path, query)
}

func (c Console) here() string { return c.withQuery(c.Path, c.Query) }

// pageFrom is this list at another place.
func (c Console) pageFrom(from string) string {
	c.Query = maps.Clone(c.Query)
	c.Query.Del("done")
	c.Query.Del("typed")
	c.Query.Del("from")
	if from != "" {
		c.Query.Set("from", from)
	}
	return c.here()
}

// RequestOf reads the address of a confirmation page.
func RequestOf(query url.Values) console.Request {
	through, _ := strconv.ParseInt(query.Get("through"), 10, 64) // without one, the proposal chooses
	return console.Request{
		Action: console.Action(query.Get("action")), Subject: query.Get("subject"), Value: query.Get("value"),
		Key: query.Get("key"), First: query.Get("first"), Last: query.Get("last"),
		State: engine.EffectState(query.Get("state")), Through: through,
	}
}

func (c Console) changeLink(r console.Request) string {
	return c.link(ChangePath, "action", string(r.Action), "subject", r.Subject, "value", r.Value,
		"key", r.Key, "first", r.First, "last", r.Last, "state", string(r.State), "through", unlessZero(r.Through))
}

func unlessZero(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

// SubjectLink is the page that shows what a request changes. done is an audit entry to announce there, or 0.
func (c Console) SubjectLink(r console.Request, done int64) string {
	entry := unlessZero(done)
	switch actionOf(r.Action).page {
	case JobPath:
		return c.link(JobPath, "name", r.Subject, "tenant", r.Value, "at", r.Last, "done", entry)
	case OutboxPath:
		return c.link(OutboxPath, "provider", r.Subject, "state", string(r.State), "search", r.Key, "done", entry)
	case EffectPath:
		return c.link(EffectPath, "id", r.Subject, "done", entry)
	default:
		return c.link(actionOf(r.Action).page, "done", entry)
	}
}

func instant(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (c Console) calendarLink(job, tenant string, at time.Time) string {
	return c.link(JobPath, "name", job, "tenant", tenant, "at", instant(at)) + "#calendar"
}

// follow is the address and the label of the page that says more about a diagnosis.
func (c Console) follow(l console.Link) (address, label string) {
	switch l.To {
	case console.ToCalendar:
		return c.calendarLink(l.Subject, l.Tenant, l.At), "Open the calendar"
	case console.ToExecution:
		return c.link(ExecutionPath, "owner", l.Subject), "See the execution"
	case console.ToExecutions:
		return c.link(ExecutionsPath, "job", l.Subject, "tenant", l.Tenant), "See its executions"
	case console.ToReplicas:
		return c.link(ReplicasPath), "See the replicas"
	case console.ToAuthority:
		return c.link(AuthorityPath), "See the markers"
	case console.ToReview:
		return c.link(OutboxPath, "state", string(engine.EffectInReview)), "Review them"
	case console.ToOpenEffects:
		return c.link(OutboxPath, "provider", l.Subject, "state", string(console.Open)), "See its open effects"
	case console.ToProviders:
		return c.link(ProvidersPath), "See the providers"
	default:
		return "", ""
	}
}

// action is how a kind of change is labelled, the page of its subject, and that page's tab.
type action struct{ label, page, tab string }

var actions = map[console.Action]action{
	console.RunNow:   {"Run now", JobPath, JobsPath},
	console.Pause:    {"Pause", JobPath, JobsPath},
	console.Resume:   {"Resume", JobPath, JobsPath},
	console.RunTicks: {"Run ticks", JobPath, JobsPath},
	console.GiveUp:   {"Give up", JobPath, JobsPath},

	console.LookUp:        {"Look up again", EffectPath, OutboxPath},
	console.MarkApplied:   {"Mark applied", EffectPath, OutboxPath},
	console.Resend:        {"Resend", EffectPath, OutboxPath},
	console.Abandon:       {"Abandon", EffectPath, OutboxPath},
	console.RetryCallback: {"Run callback now", EffectPath, OutboxPath},

	console.SettleAll:    {"Settle many", OutboxPath, OutboxPath},
	console.ResendAnyway: {"Resend, even if it could duplicate", OutboxPath, OutboxPath},
	console.Reassign:     {"Reassign", OutboxPath, OutboxPath},
	console.Hold:         {"Hold", ProvidersPath, ProvidersPath},
	console.Release:      {"Release", ProvidersPath, ProvidersPath},

	console.AddTenant:             {"Add tenant", AuthorityPath, AuthorityPath},
	console.RemoveTenant:          {"Remove tenant", AuthorityPath, AuthorityPath},
	console.MoveHome:              {"Move write home", AuthorityPath, AuthorityPath},
	console.RaiseCheckpointSchema: {"Raise checkpoint schema", AuthorityPath, AuthorityPath},
	console.RaiseMinWriter:        {"Raise minimum writer", AuthorityPath, AuthorityPath},
	console.AdvanceEpoch:          {"Advance epoch", AuthorityPath, AuthorityPath},
}

// actionOf shows an action of another program as it was stored.
func actionOf(kind console.Action) action {
	return cmp.Or(actions[kind], action{string(kind), AuditPath, AuditPath})
}

// requestLabel names what is done to many effects, and otherwise the action.
func requestLabel(r console.Request) string {
	if r.Action == console.SettleAll {
		return actionLabel(console.Action(r.Value))
	}
	return actionLabel(r.Action)
}

func actionLabel(kind console.Action) string { return actionOf(kind).label }
