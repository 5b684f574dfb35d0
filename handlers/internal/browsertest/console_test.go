package browsertest

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/consolestore/consoletest"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func startService(t *testing.T) *consoletest.Service {
	browser(t) // which skips the test if there is none
	return consoletest.Start(t, servertest.Shared(t))
}

// consolePages is one of each kind, on a service that has had a bad night.
func consolePages(t *testing.T) (pages []string) {
	s := startService(t)
	stuck := s.HaveABadNight()
	var failed string
	check(t, s.Pool.QueryRow(t.Context(), `SELECT owner FROM jobsafety.executions WHERE namespace = $1 AND trigger_key = 'trigger:friday'`, s.Namespace).Scan(&failed))
	s.Exec(`INSERT INTO jobsafety.audit_log (namespace, actor, action, subject, reason) VALUES ($1, 'otto', 'look-up', $2, $3)`, stuck, consoletest.Markup)
	for _, page := range []string{
		"?", "/job?name=invoice&", "/executions?job=post&", "/execution?owner=" + failed + "&", "/resources?",
		"/resource?key=" + url.QueryEscape(consoletest.Ledger) + "&", "/outbox?", "/effect?id=" + stuck + "&", "/authority?", "/audit?",
		"/replicas?", "/providers?", "/job?name=pulse&", "/tick?name=invoice&at=2024-02-29T02:00&", "/outbox?state=OPEN&",
		"/change?action=mark-applied&subject=" + stuck + "&", "/change?action=resume&subject=pulse&",
	} {
		pages = append(pages, "/console"+page+"ns="+s.Namespace)
	}
	return pages
}

func TestConsoleUpdatesWithoutDisturbingItsReader(t *testing.T) {
	s := startService(t)
	s.HaveABadNight()
	b := newTab(t, gateClosed)
	b.do(chromedp.EmulateViewport(1400, 500))
	b.open("/console/executions?job=post&ns=" + s.Namespace)
	expectSameDocument := b.markDocument()

	b.click(`[name="tenant"]`)
	b.press("half typed")
	evaluate[bool](b, `scrollTo({top: 60, behavior: "instant"}), true`)
	s.Post("saturday", nil)
	b.awaitText("#executions", "trigger:saturday")
	b.expectFocus(`[name="tenant"]`)
	b.expect(`document.activeElement.value === "half typed" && scrollY === 60 && document.querySelector("#announcer").textContent === ""`)

	// A row that is pushed down keeps the focus, and one that arrived has working links.
	evaluate[bool](b, `(window.link = document.querySelector("#executions tbody a")).focus(), true`)
	s.Post("sunday", nil)
	b.awaitText("#executions", "trigger:sunday")
	b.expect(`document.activeElement === link && link.closest("tr").textContent.includes("saturday")`)
	b.click("#executions tbody a")
	b.awaitText("#facts", "trigger:sunday")
	expectSameDocument()
}

func TestConsoleSaysWhenItHasStoppedUpdating(t *testing.T) {
	s := startService(t)
	b := newTab(t, gateClosed)
	b.open("/console?ns=" + s.Namespace)
	b.requestsMayFail.Store(true)
	b.intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(w, "a proxy's page", http.StatusBadGateway)
	})
	b.awaitText("#poll-status", "stopped updating")
	b.expect(`document.querySelector("#jobs") && !document.querySelector("#notice").hasChildNodes()`)
	b.mend()
	b.await(`document.querySelector("#poll-status").textContent === ""`)
}

func TestOperatorSettlesAnEffectWithAndWithoutJavaScript(t *testing.T) {
	s := startService(t)
	for name, disabled := range map[string]bool{"with": false, "without": true} {
		stuck := s.Stuck("mail", name, "")
		b := newTab(t, gateClosed)
		must(chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: disabled}))(t)
		b.open("/console/outbox?ns=" + s.Namespace)
		b.click(`[name="search"]`)
		b.press(stuck + "\r")
		b.await(`location.search.includes("search=op_")`)
		b.click("#effects tbody a")
		b.awaitText("#settle", "Abandon")
		b.click(`[data-action="abandon"]`)
		b.awaitText("#warning", "may have applied")
		b.click("#confirm textarea")
		b.press("sent by post")
		b.click("#confirm button")
		b.awaitText("#changes", "sent by post")
		s.Await(stuck, engine.EffectAbandoned)
	}
}
