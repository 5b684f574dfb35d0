package handlers_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

const drillPage = "/unsafe/drill"

func (v visitor) postDrill(path, form string) reply {
	v.t.Helper()
	return v.with("Content-Type", "application/x-www-form-urlencoded").send(http.MethodPost, drillPage+path, strings.NewReader(form))
}

// awaitDrill reloads the page until the selector finds the text.
func (v visitor) awaitDrill(selector, text string) (page reply) {
	v.t.Helper()
	servertest.Eventually(v.t, selector+" to say "+text, func() bool {
		page = v.get(drillPage)
		return strings.Contains(page.text(selector), text)
	})
	return page
}

func TestADrillByHandWithoutJavaScript(t *testing.T) {
	v := start(t, gateOpen).visitor()
	v.get(drillPage).expect(http.StatusOK).expectCount("#drill-form", 1).expectCount("#fleet", 0)
	const form = "mode=UNSAFE&faults=by-hand&workers=2&duration=15m&seed="
	v.postDrill("", form).expect(http.StatusSeeOther).expectHeader("Location", drillPage)
	v.awaitDrill("#phase", "Running").expectCount("#fleet li", 2).expectCount("#drill-form", 0).expectText("#drill-bar", "UNSAFE", "of 900 s")
	v.postDrill("", form).expect(http.StatusConflict, "One drill runs at a time")
	v.postDrill("/worker", "worker=3&do=kill").expect(http.StatusBadRequest, "no worker 3")
	v.htmx("live").get(drillPage).expectCount("#live #poll", 1).expectCount("h1, nav", 0)

	servertest.Eventually(t, "a frozen holder", func() bool {
		v.postDrill("/worker", "worker=1&do=thaw").expect(http.StatusSeeOther)
		v.postDrill("/worker", "worker=1&do=freeze").expect(http.StatusSeeOther)
		return strings.Contains(v.get(drillPage).expectText("#worker-1 .badge", "frozen").text("#worker-1"), "holding counter")
	})
	v.awaitDrill("#drill-log", "Worker 2 took over").expectText("#drill-log", "Worker 1, by hand: frozen")
	v.postDrill("/worker", "worker=1&do=thaw").expect(http.StatusSeeOther)
	v.awaitDrill("#drill-log", "A stale write set counter").expectCount("#totals .alarm", 1)

	v.postDrill("/stop", "").expect(http.StatusSeeOther)
	v.awaitDrill("#verdict-title", "VIOLATED").expectCount("#fleet", 0).
		expectText("#harm .bad", "Lost updates").expectText("#violations", "Broken: No stale write").expectText("#takeover tbody", "frozen").
		expectCount(`#drill-form [value="UNSAFE"][checked]`, 1)
	v.postDrill("/worker", "worker=1&do=kill").expect(http.StatusConflict, "only while a drill is running")
}

func TestADrillThatIsStoppedAsItStarts(t *testing.T) {
	v := start(t, gateOpen).visitor()
	for range 2 { // a double click
		v.postDrill("", "mode=SAFE&faults=seeded&workers=12&duration=15m").expect(http.StatusSeeOther)
	}
	v.postDrill("/stop", "").expect(http.StatusSeeOther)
	v.awaitDrill("#drill-failure", "stopped before it began").expectCount("#drill-form", 1)
}

func TestABadDrillFormIsNamed(t *testing.T) {
	v := start(t, gateOpen).visitor()
	for form, cause := range map[string]string{
		"faults=seeded&workers=99":         "from 2 to 12",
		"faults=seeded&duration=<b>1h</b>": `not "<b>1h</b>"`,
		"faults=none":                      "valid: seeded, by-hand",
	} {
		v.postDrill("", form).expect(http.StatusBadRequest).expectText("main", cause)
	}
	v.postDrill("/worker", "worker=1&do=hug").expect(http.StatusBadRequest).expectText("main", "valid: freeze, thaw, kill")
	v.get(drillPage).expectCount("#drill-bar", 0)
}

func TestOnlyThoseWhoMayDrillAreOfferedIt(t *testing.T) {
	const link = `#sections a[href="/unsafe/drill"]`
	d := start(t, settings{profile: "lab-unsafe", unsafeEnabled: true, workshop: true, accounts: true})
	d.visitor().as(operator).get("/").expectCount(link, 1)
	d.visitor().as(operator).htmx("main").get("/run").expectCount(link, 1)
	d.visitor().as(viewer).get("/").expectCount(link, 0)
	start(t, settings{}).visitor().get("/").expectCount(link, 0)
}
