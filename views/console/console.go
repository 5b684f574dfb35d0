// Package console renders the operator's console. It links no lab code. It is not API.
package console

import (
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/views/layout"
)

// The console's addresses. Names travel in the query, where any text survives a proxy.
const (
	JobsPath       = "/console"
	JobPath        = "/console/job"
	ExecutionsPath = "/console/executions"
	ExecutionPath  = "/console/execution"
	ResourcesPath  = "/console/resources"
	ResourcePath   = "/console/resource"
	OutboxPath     = "/console/outbox"
	EffectPath     = "/console/effect"
	AuthorityPath  = "/console/authority"
	AuditPath      = "/console/audit"
	ChangePath     = "/console/change"
)

// Tab is a page that the console's bar links to.
type Tab struct{ Path, Label string }

// Console is what every console page knows.
type Console struct {
	layout.Site
	console.Scope
	Tabs  []Tab
	Path  string
	Query url.Values
	Done  *console.AuditEntry // the change that led here
}

// ConsolePage is what one page puts in the console's frame.
type ConsolePage struct {
	title string
	tab   string
	still bool // it is not polled
	body  templ.Component
}

// Page is the whole of a console page.
func (c Console) Page(page ConsolePage) layout.Page {
	return layout.Page{Title: page.title + " · Console", Section: layout.ConsoleSection, Wide: true, Body: consoleFrame(c, page)}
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
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

func (c Console) here() string { return (&url.URL{Path: c.Path, RawQuery: c.Query.Encode()}).String() }

// pageFrom is this list at another place.
func (c Console) pageFrom(from string) string {
	c.Query = maps.Clone(c.Query)
	c.Query.Del("done")
	c.Query.Del("from")
	if from != "" {
		c.Query.Set("from", from)
	}
	return c.here()
}

func (c Console) changeLink(action console.Action, subject, value string) string {
	return c.link(ChangePath, "action", string(action), "subject", subject, "value", value)
}

// SubjectLink is the page that shows what an action changes. done is an audit entry to announce there, or 0.
func (c Console) SubjectLink(action console.Action, subject string, done int64) string {
	entry := ""
	if done != 0 {
		entry = strconv.FormatInt(done, 10)
	}
	switch tabOf(action) {
	case JobsPath:
		return c.link(JobPath, "name", subject, "done", entry)
	case OutboxPath:
		return c.link(EffectPath, "id", subject, "done", entry)
	}
	return c.link(AuthorityPath, "done", entry)
}

func tabOf(action console.Action) string {
	switch action {
	case console.RunNow, console.Pause, console.Resume:
		return JobsPath
	case console.LookUp, console.MarkApplied, console.Resend, console.Abandon:
		return OutboxPath
	default:
		return AuthorityPath
	}
}

var actionLabels = map[console.Action]string{
	console.RunNow: "Run now", console.Pause: "Pause", console.Resume: "Resume",
	console.LookUp: "Look up again", console.MarkApplied: "Mark applied", console.Resend: "Resend", console.Abandon: "Abandon",
	console.AddTenant: "Add tenant", console.RemoveTenant: "Remove tenant", console.MoveHome: "Move write home",
	console.RaiseCheckpointSchema: "Raise checkpoint schema", console.RaiseMinWriter: "Raise minimum writer",
	console.AdvanceEpoch: "Advance epoch",
}

// actionLabel shows an action of another program as it was stored.
func actionLabel(action console.Action) string {
	if label, ok := actionLabels[action]; ok {
		return label
	}
	return string(action)
}

func (c Console) relative(t time.Time) string {
	if t.After(c.Now) {
		return "in " + roughly(t.Sub(c.Now))
	}
	return roughly(c.Now.Sub(t)) + " ago"
}

func roughly(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d\u00a0ms", max(d, 0)/time.Millisecond)
	case d < 2*time.Minute:
		return fmt.Sprintf("%d\u00a0s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d\u00a0min", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d\u00a0h", d/time.Hour)
	}
	return fmt.Sprintf("%d\u00a0days", d/day)
}

func counted(n int) string {
	if n >= console.CountLimit {
		return strconv.Itoa(console.CountLimit) + "+"
	}
	return strconv.Itoa(n)
}

// clipped keeps a list readable. The whole text is one link away.
func clipped(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return text
}

// rowID lets polling recognise a row that has moved, whatever characters its name has.
func rowID(names ...string) string {
	return fmt.Sprintf("row-%x", strings.Join(names, "\x00"))
}

func executionTone(state engine.State) string {
	switch state {
	case engine.Committed, engine.Completed:
		return "good"
	case engine.Rejected, engine.Failed, engine.ManualReview, console.NeverFinished:
		return "bad"
	case engine.EffectPending, engine.ReconciliationRequired:
		return "layer-effect"
	case engine.Running:
		return "layer-coordination"
	default:
		return ""
	}
}

func effectTone(state engine.EffectState) string {
	switch state {
	case engine.EffectConfirmed:
		return "good"
	case engine.EffectInReview:
		return "bad"
	case engine.EffectDeclined, engine.EffectAbandoned:
		return ""
	default:
		return "layer-effect"
	}
}

func optionsOf[T ~string](values []T) []string {
	options := make([]string, len(values))
	for i, value := range values {
		options[i] = string(value)
	}
	return options
}
