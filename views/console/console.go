// Package console renders the operator's console. It links no lab code. It is not API.
package console

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/views/layout"
)

// Tab is a page that the console's bar links to.
type Tab struct{ Path, Label string }

// Console is what every console page knows.
type Console struct {
	layout.Site
	console.Scope
	Tabs  []Tab
	Root  string // of the console's addresses, below the site's prefix
	Path  string // of this page, below Root
	Query url.Values
	Done  *console.AuditEntry // the change that led here
}

// Page is what one page puts in the console's frame.
type Page struct {
	title string
	tab   string
	still bool // it is not polled
	body  templ.Component
}

// Page is the whole of a console page.
func (c Console) Page(page Page) layout.Page {
	return layout.Page{Title: spellOut(page.title) + " · Console", Section: layout.ConsoleSection, Wide: true, Body: consoleFrame(c, page)}
}

func (c Console) relative(t time.Time) string { return console.Relative(t, c.Now) }

func tone(good bool) string {
	if good {
		return "good"
	}
	return "bad"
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
