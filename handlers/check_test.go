package handlers_test

import (
	"net/http"
	"slices"
	"sync"
	"testing"

	checks "github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/infra/checkrun"
	"github.com/jobsafety/jobsafety/infra/checkrun/wellknown"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// oneDesign is checked once for all dashboards. Its own gate is open, so only the routes keep visitors out.
var oneDesign = sync.OnceValue(func() *wellknown.Surveyor {
	designs := slices.DeleteFunc(wellknown.All(), func(d wellknown.Design) bool { return d.ID != checks.MarkFirst })
	return wellknown.NewSurveyor(gate.Gate{Profiles: []gate.Profile{gate.ProfileLabUnsafe}, UnsafeEnabled: true}, designs, checkrun.Options{ForTests: true})
})

func TestTheDesignsAreComputedAndOpenTheirRecordings(t *testing.T) {
	t.Parallel()
	v := start(t, gateOpen).visitor()
	servertest.Eventually(t, "the table", func() bool { return v.htmx("live").get("/check").find("#poll").Length() == 0 })
	page := v.get("/check").expect(http.StatusOK, "jobsafety check --init").expectCount(".designs a.bad", 4).expectCount(".designs a.good", 7)

	v.get(page.attribute(".designs a.bad", "href")).expect(http.StatusOK, "VIOLATED").
		expectText(".particulars", "UPDATE invoices", "no such call").expectText(".listing", "func markFirst").expectText(".recording", "is killed")
	v.get("/unsafe/check?design=mark-first&fault=overlap&ticks=same").expect(http.StatusOK, "HELD").expectText(".recording", "is held")
	v.get("/unsafe/check?design=mark-first&fault=redis-loss&ticks=same").expect(http.StatusOK, "nothing that this fault could hit")
	v.get("/unsafe/check?design=/bin/sh&fault=crash&ticks=same").expect(http.StatusBadRequest, "valid: mark-first")
}

func TestTheDesignsAreBehindTheGate(t *testing.T) {
	t.Parallel()
	start(t, settings{}).visitor().get("/check").expect(http.StatusOK, "--unsafe-enabled").expectCount(".designs", 0)
	start(t, settings{profile: "lab-unsafe", unsafeEnabled: true, accounts: true}).visitor().as(viewer).
		get("/check").expect(http.StatusOK, "need an operator").expectCount(".designs", 0)
}
