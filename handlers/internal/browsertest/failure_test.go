package browsertest

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

// refuseSteps gets the dashboard's own answer to a bad step.
func refuseSteps(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if strings.HasPrefix(r.URL.Path, overrun) {
		r = r.Clone(r.Context())
		r.URL.RawQuery = "step=99"
	}
	next.ServeHTTP(w, r)
}

func hangUp(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func badGateway(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	http.Error(w, "<h1>The proxy's own page</h1>", http.StatusBadGateway)
}

func TestFailedRequestShowsANoticeAndKeepsThePage(t *testing.T) {
	b := newTab(t, gateOpen)
	b.requestsMayFail.Store(true)
	for _, c := range []struct {
		fault  proxy
		notice string
	}{{refuseSteps, "from 0 to 9"}, {hangUp, "did not answer"}, {badGateway, "did not answer"}} {
		b.open(overrun + "?step=1")
		b.intercept(c.fault)
		b.click("#next")
		b.awaitText("#notice", c.notice)
		b.awaitStep(1)
		b.expect(`!document.body.textContent.includes("proxy's own page")`)
		b.click("#notice [data-dismiss]")
		b.await(`!document.querySelector(".notice")`)
		b.expectFocus("#next")

		b.press(kb.Enter)
		b.awaitText("#notice", c.notice)
		b.mend()
		b.press(kb.Enter)
		b.awaitStep(2)
		b.expect(`!document.querySelector(".notice")`)
	}
}

func TestIndicatorSaysWhenTheDashboardIsGone(t *testing.T) {
	b := newTab(t, gateOpen)
	b.requestsMayFail.Store(true)
	b.open("/flow")
	const shown = `document.querySelector("#health").innerText`
	for _, fault := range []proxy{hangUp, badGateway} {
		b.intercept(fault)
		b.await(shown + `.includes("not answering") && !` + shown + `.includes("Redis")`)
		b.expect(`!document.querySelector(".notice")`)
		b.mend()
		b.await(shown + `.includes("Redis") && !` + shown + `.includes("not answering")`)
	}
}

// When a server goes down, the indicator changes just after a step has failed.
func TestNewsFromTheIndicatorLeavesTheNoticeUp(t *testing.T) {
	b := newTab(t, gateOpen)
	b.requestsMayFail.Store(true)
	b.open(overrun)
	b.intercept(refuseSteps)
	b.click("#next")
	b.awaitText("#notice", "from 0 to 9")

	evaluate[bool](b, `document.querySelector("#health").old = true`)
	b.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r = r.Clone(r.Context())
		r.URL.RawQuery = "seen=something-else"
		next.ServeHTTP(w, r)
	})
	b.await(`!document.querySelector("#health").old`)
	b.expect(`document.querySelector(".notice")`)
	b.expectFocus("#next")
	b.awaitAddress(overrun)
}
