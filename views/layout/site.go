// Package layout renders what every page shares: the document, the navigation
// and error pages. It knows nothing of the lab, so the console can be used
// without it. Like all views it does no I/O. It is not API.
package layout

import (
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"github.com/jobsafety/jobsafety/domain/health"
)

// Site is what every page may know about the server and the visitor.
type Site struct {
	Version  string
	Origin   string    // as the visitor reached it, for commands to copy
	Prefix   string    // the path under which the pages are mounted, or ""
	Sections []Section // those that the visitor may open
	Servers  []Server
	Profile  string

	User     string // "" if no credentials are configured
	Operator bool
	SignIn   string // where a viewer can sign in as an operator, or ""
}

// visitor says who is signed in.
func (s Site) visitor() string {
	if s.Operator {
		return "operator " + s.User
	}
	return "viewer " + s.User
}

// Server is PostgreSQL or Redis. Its Version is empty while it is down.
type Server = health.Server

// Page is a body, and where it belongs.
type Page struct {
	Title   string
	Section Section
	Wide    bool
	Body    templ.Component
}

// Link is a labelled address.
type Link struct{ Label, URL string }

// LiveID is the part of a page that polling keeps current.
const LiveID = "live"

// HealthPath is polled by every page, below the site's prefix.
const HealthPath = "/health"

// productName does not speak of a lab in a console that is mounted without one, and so has no sections.
func (s Site) productName() string {
	if len(s.Sections) == 0 {
		return "jobsafety"
	}
	return "Leader Job Safety Lab"
}

func (p Page) fullTitle(site Site) string {
	if p.Title == "" {
		return site.productName()
	}
	return p.Title + " · " + site.productName()
}

// healthURL tells the server what the page shows, so that it answers only if that has changed.
func (s Site) healthURL() string {
	return s.Prefix + HealthPath + "?seen=" + url.QueryEscape(s.HealthSignature())
}

// HealthSignature differs whenever the health indicator would.
func (s Site) HealthSignature() string {
	shown := []string{s.Profile, s.visitor()}
	for _, server := range s.Servers {
		shown = append(shown, server.Version)
	}
	return strings.Join(shown, "-")
}

// CurrentIf marks a link as the current page, step or choice.
func CurrentIf(current bool, kind string) templ.Attributes {
	if !current {
		return nil
	}
	return templ.Attributes{"aria-current": kind}
}

// htmxConfig fits a strict Content-Security-Policy, and lets error partials through.
const htmxConfig = `{"allowEval":false,"allowScriptTags":false,"includeIndicatorStyles":false,` +
	`"historyCacheSize":0,"refreshOnHistoryMiss":true,"attributesToSettle":[],"defaultSettleDelay":0,"timeout":40000,` +
	`"responseHandling":[{"code":"204","swap":false},{"code":"[23]..","swap":true},{"code":"...","swap":true,"error":true}]}`
