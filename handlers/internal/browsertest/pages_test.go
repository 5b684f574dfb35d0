package browsertest

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

var sections = []string{"/problem", "/design", "/architecture", "/flow", "/source", "/run", "/boundaries", "/glossary"}

func (b *tab) awaitSection(path string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`location.pathname === %q && document.querySelector("#sections [aria-current]")?.pathname === %[1]q`, path))
}

func TestEverySectionOpensInPlace(t *testing.T) {
	b := newTab(t, gateOpen)
	b.open("/")
	expectSameDocument := b.markDocument()
	titles := map[string]bool{evaluate[string](b, "document.title"): true}
	for _, path := range sections {
		evaluate[bool](b, `scrollTo({top: 40, behavior: "instant"}), true`)
		b.click(`#sections a[href="` + path + `"]`)
		b.awaitSection(path)
		b.expect(`document.querySelectorAll("h1").length === 1 && scrollY === 0`)
		b.expectFocus("#main")
		titles[evaluate[string](b, "document.title")] = true
	}
	if len(titles) != 1+len(sections) {
		t.Errorf("pages share a title: %v", titles)
	}
	expectSameDocument()
}

func TestLinkToPartOfAnotherPageLandsOnIt(t *testing.T) {
	b := newTab(t, gateOpen)
	b.open(overrun + "?step=8")
	const link = `#stepper a[href^="/source#"]`
	address := evaluate[string](b, fmt.Sprintf(`document.querySelector(%q).getAttribute("href")`, link))
	b.click(link)
	b.awaitAddress(address)
	b.await(`((top) => top > -1 && top < innerHeight / 2)(document.querySelector(":target")?.getBoundingClientRect().top)`)
	b.expect(`document.querySelector(":target").checkVisibility()`)
}

func TestCopyButtonWorksAfterAPartialLoad(t *testing.T) {
	b := newTab(t, gateOpen)
	b.open("/")
	b.click(`#sections a[href="/run"]`)
	b.awaitSection("/run")
	b.click("[data-copy]")
	b.awaitText("#announcer", "Copied")
}

// eachPage opens every kind of page, with everything unfolded.
func eachPage(t *testing.T, steppers []string, visit func(b *tab, page string)) {
	for _, c := range []struct {
		gate  gate.Gate
		pages []string
	}{
		{gateOpen, slices.Concat(steppers, sections, []string{"/", overrun, overrun + "?step=8&view=unsafe",
			overrun + "?moves=run+A+to+read,expire+A,run+B,run+A&step=4", overrun + "/explore", "/unsafe/matrix", "/unsafe/drill", "/paste"})},
		{gateClosed, []string{"/flow/LEASE_OVERRUN?step=8", overrun}}, // the second is an error page
		{gateClosed, consolePages(t)},
	} {
		b := newTab(t, c.gate)
		for _, page := range c.pages {
			b.requestsMayFail.Store(!c.gate.Open() && page == overrun)
			b.open(page)
			evaluate[bool](b, `document.querySelectorAll("details").forEach((d) => { d.removeAttribute("name"); d.open = true }), true`)
			visit(b, page)
		}
	}
}

func TestNoSidewaysScrollOnAPhone(t *testing.T) {
	var steppers []string
	for _, scenario := range must(scenario.BuiltIn())(t) {
		steppers = append(steppers, "/unsafe/flow/"+scenario.Name+"?step=divergence")
	}
	steppers = append(steppers, overrun+"?step=8&firstToken=9000000000000000")
	eachPage(t, steppers, (*tab).expectFitsAPhone)
}

func (b *tab) expectFitsAPhone(page string) {
	b.do(chromedp.EmulateViewport(360, 740))
	if extra := evaluate[int](b, `document.documentElement.scrollWidth - document.documentElement.clientWidth`); extra > 0 {
		b.t.Errorf("%s is %d px too wide", page, extra)
	}
}

func TestNoSeriousAccessibilityFinding(t *testing.T) {
	eachPage(t, []string{overrun + "?step=8", "/unsafe/flow/NON_FENCEABLE_EFFECT?step=divergence"}, (*tab).expectAccessible)
}

func (b *tab) expectAccessible(page string) {
	t, path := b.t, os.Getenv("JOBSAFETY_AXE")
	if path == "" {
		missing(t, "JOBSAFETY_AXE is not set; point it at axe-core's axe.min.js to check accessibility")
	}
	evaluate[chromedp.Void](b, string(must(os.ReadFile(path))(t)))
	// A theme changes only colours, and a width only what scrolls, so two passes cover both.
	for theme, width := range map[string]int64{"light": 1400, "dark": 360} {
		b.do(chromedp.EmulateViewport(width, 900))
		must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
			{Name: "prefers-color-scheme", Value: theme}, {Name: "prefers-reduced-motion", Value: "reduce"},
		}}))(t)
		findings := evaluate[[]string](b, `axe.run({resultTypes: ["violations"], preload: false}).then((result) => result.violations
			.filter((v) => ["serious", "critical"].includes(v.impact))
			.map((v) => v.id + " in " + v.nodes.length + " places, such as " + v.nodes[0].target + ": " + v.nodes[0].failureSummary))`)
		if len(findings) > 0 {
			t.Errorf("%s, %s, at %d px:\n%s", page, theme, width, strings.Join(findings, "\n"))
		}
	}
}
