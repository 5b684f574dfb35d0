package reading

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"
	"github.com/a-h/templ"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/views/internal/glossary"
	"github.com/jobsafety/jobsafety/views/internal/source"
	labview "github.com/jobsafety/jobsafety/views/lab"
	"github.com/jobsafety/jobsafety/views/layout"
)

func renderedDOM(t *testing.T, component templ.Component) *goquery.Document {
	var html strings.Builder
	if err := component.Render(t.Context(), &html); err != nil {
		t.Fatal(err)
	}
	document, err := goquery.NewDocumentFromReader(strings.NewReader(html.String()))
	if err != nil {
		t.Fatal(err)
	}
	return document
}

func siteUnder(t *testing.T, profile gate.Profile) Site {
	catalog, err := scenario.BuiltIn()
	if err != nil {
		t.Fatal(err)
	}
	return Site{Site: layout.Site{Origin: "https://lab.example"}, Catalog: catalog, Gate: gate.Gate{Profiles: []gate.Profile{profile}}}
}

func TestEveryObjectionLinksToAScenario(t *testing.T) {
	site := siteUnder(t, gate.ProfileLab)
	for _, page := range []layout.Page{Problem(site), Design(site), Boundaries(site)} {
		points := renderedDOM(t, page.Body).Find(".points > li, .rejected, .guarantees > li")
		if linked := points.Has(`a[href^="/flow/"]`).Length(); linked < 3 || linked != points.Length() {
			t.Errorf("%s: %d of %d points link to a scenario", page.Title, linked, points.Length())
		}
	}
}

func TestOverviewOffersScenariosOnlyWithTheLabOn(t *testing.T) {
	for profile, want := range map[gate.Profile]int{gate.ProfileLab: 5, gate.ProfileProd: 0} {
		if got := renderedDOM(t, Overview(siteUnder(t, profile)).Body).Find(`a[href*="/flow/"]`).Length(); got != want {
			t.Errorf("profile %s: %d links to the stepper, want %d", profile, got, want)
		}
	}
}

func TestRunPageSendsHereOnlyWhatThisServerServes(t *testing.T) {
	for profile, want := range map[gate.Profile]int{gate.ProfileLab: 1, gate.ProfileProd: 0} {
		site := siteUnder(t, profile)
		commands := renderedDOM(t, RunExample(site).Body).Find(".command").Text()
		if got := strings.Count(commands, site.Origin); got != want {
			t.Errorf("profile %s: %d requests go to this server, want %d", profile, got, want)
		}
	}
}

func TestCurlCommandSurvivesTheShell(t *testing.T) {
	site := Site{Site: layout.Site{Origin: "http://a'b;$HOME&(c):8080", User: "Pat O'Neil"}}
	script := `curl() { printf '%s\n' "$@"; }; ` + curlCommand(site, "/x")
	printed, err := exec.CommandContext(t.Context(), "sh", "-c", script).Output()
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"-sS", "-X", "POST", "-u", site.User, site.Origin + "/api/job-safety/x", ""}
	if got := strings.Split(string(printed), "\n"); !slices.Equal(got, want) {
		t.Errorf("curl got %q, want %q", got, want)
	}
}

// A step links only to parts of source.Components.
func TestEveryPartHasItsAnchorOnTheSourcePage(t *testing.T) {
	page := renderedDOM(t, sourceMapping())
	for _, component := range source.Components {
		for _, part := range component.Parts {
			if page.Find(`[id="`+part.Anchor()+`"] pre`).Length() != 1 {
				t.Errorf("no excerpt has the id %q", part.Anchor())
			}
		}
	}
}

func TestNaiveCodeStandsBesideSafeCode(t *testing.T) {
	for _, safeguard := range scenario.Safeguards() {
		panes := renderedDOM(t, labview.NaiveBesideSafe(safeguard)).Find("details[id][hx-preserve] .pair > *").Has("pre")
		if panes.Length() != 2 || !strings.Contains(panes.Last().Text(), "/naive/") {
			t.Errorf("%s: want a safe pane, then a naive one", safeguard)
		}
	}
}

// The test reads each page from the top. A term must be linked to the glossary by the end of the part that first uses it.
func TestEachTermIsExplainedWhereAPageFirstUsesIt(t *testing.T) {
	site := siteUnder(t, gate.ProfileLab)
	entries := renderedDOM(t, Glossary(site).Body)
	for _, page := range prosePages(site) {
		document, explained := renderedDOM(t, page.Body), map[string]bool{}
		document.Find("pre, .words dd, .jumps, .counterpart, #recent").Remove()
		document.Find("dt, dd, li, p, span, code, text, td, th, h2, h3").AppendHtml(" ")
		for _, part := range document.Find(".page > *").EachIter() {
			for _, link := range part.Find("a.term").EachIter() {
				explained[link.AttrOr("href", "")] = true
				if _, anchor, _ := strings.Cut(link.AttrOr("href", ""), "#"); entries.Find("#"+anchor).Length() != 1 {
					t.Errorf("%q links to %q, which the glossary lacks", page.Title, anchor)
				}
			}
			if part.Next().Is(".words") {
				continue
			}
			for _, term := range glossary.TermsIn(part.Text() + part.Prev().Text()) {
				if !explained[glossary.URL(term.Name)] {
					explained[glossary.URL(term.Name)] = true
					t.Errorf("%q uses %q before explaining it", page.Title, term.Name)
				}
			}
		}
	}
}

func TestTheCopyNeverTakesThisServersPort(t *testing.T) {
	for _, port := range []string{":8080", ":8081", ":8082"} {
		if command := serveCommand(Site{Site: layout.Site{Origin: "http://localhost" + port}}); strings.Contains(command, port) {
			t.Errorf("beside a server on %s: %s", port, command)
		}
	}
}

// templ drops the space between text and a component, or a block, that follows it.
func TestNoWordRunsIntoTheNext(t *testing.T) {
	site := siteUnder(t, gate.ProfileLab)
	joined := regexp.MustCompile(`.{20}[\pL.,:]<(a|strong|code)[ >].{40}`)
	for _, page := range prosePages(site) {
		document := renderedDOM(t, page.Body)
		document.Find("pre").Remove()
		markup, _ := document.Html()
		for _, found := range joined.FindAllString(markup, -1) {
			t.Errorf("%q lacks a space in: %s", page.Title, found)
		}
	}
}

func prosePages(site Site) []layout.Page {
	return []layout.Page{
		Overview(site), Problem(site), Design(site), Architecture(site), labview.Gallery(site, labview.RecentRuns{}),
		SourceMapping(site), RunExample(site), Boundaries(site),
	}
}
