package handlers_test

import (
	"net/http"
	"testing"

	"github.com/PuerkitoBio/goquery"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestGalleryPutsTheSixScenariosFirst(t *testing.T) {
	page := start(t, gateOpen).visitor().get("/flow").expect(http.StatusOK)
	names := page.find(".scenario > code").Map(func(_ int, name *goquery.Selection) string { return name.Text() })
	expectEqual(t, "the gallery", names[:6], sixScenarios)
	expectEqual(t, "the first link", page.attribute(".scenario a", "href"), "/unsafe/flow/CROSS_JOB_COLLISION")
}

func TestRecentRunsReopenAndKeepBehindTheGate(t *testing.T) {
	t.Parallel()
	s := settings{profile: "lab-unsafe", unsafeEnabled: true, accounts: true, servers: servertest.Private(t)}
	first := start(t, s)
	v := first.visitor().as(operator)
	v.get(step(8))
	v.get("/flow").expectText("#recent", "No run has finished")
	v.post(safeRun("DYNAMIC_TENANT")).expect(http.StatusOK)
	v.get(step(9) + "&view=unsafe&firstToken=500")
	v.get(step(9) + "&view=unsafe&firstToken=500") // a reload is not another run
	first.stop()

	d := start(t, s)
	v = d.visitor().as(operator)
	gallery := v.get("/flow").expectCount("#recent tbody tr", 2).expectText("#recent tbody tr:first-child", "UNSAFE", "VIOLATED", "501")
	d.visitor().as(viewer).get("/flow").expectCount("#recent tbody tr", 1).expectText("#recent tbody", "HELD").expectCount(`[href^="/unsafe"]`, 0)
	s.unsafeEnabled = false
	start(t, s).visitor().as(operator).get("/flow").expectCount("#recent tbody tr", 1).expectText("#recent tbody", "HELD")

	expectEqual(t, "the UNSAFE run", v.get(gallery.attribute("#recent tr:first-child a", "href")).score("#unsafe"), "501, 500, ✕ VIOLATED")
	v.get(gallery.attribute("#recent tr:last-child a", "href")).expectText("#safe", "STALE_MEMBERSHIP", "✓ HELD")
}
