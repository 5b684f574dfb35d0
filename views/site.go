// Package views renders the dashboard. Its components do no I/O. It is not API.
package views

import (
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/views/internal/sequence"
)

// Site is what every page may know about the server and the visitor.
type Site struct {
	Version string
	Origin  string // as the visitor reached it, for commands to copy
	Gate    lab.Gate
	Health  lab.Health
	Catalog lab.Catalog

	User      string // "" if no credentials are configured
	Operator  bool
	Workshop  bool
	MayUnsafe bool // the gate is open, and the visitor may pass
}

// Page is a body, and where it belongs.
type Page struct {
	Title   string
	Section Section
	Wide    bool
	Body    templ.Component
}

// Section is one part of the main navigation. The zero Section is none.
type Section struct{ Number, Path, Label string }

// The sections.
var (
	ProblemSection      = Section{"01", "/problem", "Problem"}
	DesignSection       = Section{"02", "/design", "Design"}
	ArchitectureSection = Section{"03", "/architecture", "Architecture"}
	FlowSection         = Section{"04", "/flow", "Interactive flow"}
	SourceSection       = Section{"05", "/source", "Source mapping"}
	RunSection          = Section{"06", "/run", "Run it"}
	BoundariesSection   = Section{"07", "/boundaries", "Boundaries"}
	ConsoleSection      = Section{"", JobsPath, "Console"} // in the navigation, and not in the order of reading
	DrillSection        = Section{"", DrillPath, "Drill"}  // likewise, for those who may run one

	sections = []Section{ProblemSection, DesignSection, ArchitectureSection, FlowSection, SourceSection, RunSection, BoundariesSection}
)

// navigable lists the sections that the visitor may open.
func (s Site) navigable() []Section {
	if s.Gate.Open() && s.Operator {
		return append(slices.Clip(sections), DrillSection, ConsoleSection)
	}
	return append(slices.Clip(sections), ConsoleSection)
}

const productName = "Leader Job Safety Lab"

func (p Page) fullTitle() string {
	if p.Title == "" {
		return productName
	}
	return p.Title + " · " + productName
}

// healthURL tells the server what the page shows, so that it answers only with news.
func (s Site) healthURL() string { return "/health?seen=" + url.QueryEscape(HealthSignature(s.Health)) }

// HealthSignature differs whenever the health indicator would.
func HealthSignature(health lab.Health) string {
	versions := make([]string, len(health))
	for i, server := range health {
		versions[i] = server.Version
	}
	return strings.Join(versions, "-")
}

var layerNames = map[lab.Layer]string{
	lab.API: "API", lab.Coordination: "Coordination", lab.Database: "Database", lab.External: "External effect",
}

// layerClass sets the CSS variable --layer.
func layerClass(layer lab.Layer) string { return sequence.Class(layer) }

// htmxConfig fits a strict Content-Security-Policy, and lets error partials through.
const htmxConfig = `{"allowEval":false,"allowScriptTags":false,"includeIndicatorStyles":false,` +
	`"historyCacheSize":0,"refreshOnHistoryMiss":true,"attributesToSettle":[],"defaultSettleDelay":0,"timeout":40000,` +
	`"responseHandling":[{"code":"204","swap":false},{"code":"[23]..","swap":true},{"code":"...","swap":true,"error":true}]}`
