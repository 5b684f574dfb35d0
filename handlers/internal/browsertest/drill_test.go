package browsertest

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestAStaleWorkerIsRefusedByKeyboard(t *testing.T) {
	b := newTab(t, gateOpen)
	inspect := func(page string) {
		b.expectFitsAPhone(page)
		t.Run(page, func(t *testing.T) { (&tab{t: t, ctx: b.ctx}).expectAccessible(page) }) // without axe, only this skips
	}
	push := func(button string) {
		evaluate[bool](b, `document.querySelector("`+button+`").focus(), true`)
		b.press(kb.Enter)
	}
	b.open("/unsafe/drill")
	expectSameDocument := b.markDocument()
	b.startByHand()

	for holding := false; !holding; { // on a busy machine it may take no lease in time
		push("#thaw-1")
		b.awaitText("#worker-1 .badge", "working")
		push("#freeze-1")
		b.awaitText("#worker-1 .badge", "frozen")
		holding = evaluate[bool](b, `document.querySelector("#worker-1").textContent.includes("holding")`)
	}
	b.awaitText("#drill-log", "Worker 2 took over")
	b.expectFocus("#freeze-1")
	evaluate[bool](b, `addEventListener("submit", () => { window.submitted = true }, true), true`)
	b.press(kb.Enter) // it is greyed out
	b.click("#freeze-1")
	b.expect(`!window.submitted`)
	b.press(kb.Tab)
	b.press(kb.Enter)
	b.awaitText("#drill-log", "PostgreSQL refused worker 1")
	b.expectFocus("#thaw-1")
	inspect("a running drill")

	push("#stop")
	b.awaitText("#verdict-title", "HELD")
	b.expect(`location.pathname === "/unsafe/drill" && document.querySelector(".histogram rect") && !document.querySelector("#fleet")`)
	expectSameDocument()
	inspect("a drill's verdict")
}

// startByHand starts a drill from the open page.
func (b *tab) startByHand() {
	b.t.Helper()
	b.click(`[value="by-hand"]`)
	evaluate[bool](b, `document.querySelector("[name=workers]").value = 2, document.querySelector("[name=duration]").value = "15m", true`)
	b.click("#start")
	b.awaitText("#phase", "Running")
}

func TestADrillsButtonsLeaveThePageWhereItIs(t *testing.T) {
	b := newTab(t, gateOpen)
	b.do(chromedp.EmulateViewport(1400, 600))
	b.open("/unsafe/drill")
	b.startByHand()
	// The position is read as the answer settles, since the verdict that follows Stop is another page.
	evaluate[bool](b, `addEventListener("htmx:afterSettle", (event) => {
		if (event.target.matches("form")) setTimeout(() => { window.settledAt = scrollY });
	}, true), document.documentElement.style.scrollBehavior = "auto", true`)
	for _, step := range []struct{ button, state string }{{"#freeze-1", "frozen"}, {"#thaw-1", "working"}, {"#kill-1", ""}, {"#stop", ""}} {
		evaluate[bool](b, `window.settledAt = null, scrollTo(0, 40), document.querySelector("`+step.button+`").click(), true`)
		b.await(`window.settledAt !== null`)
		if scrollY := evaluate[float64](b, `window.settledAt`); scrollY != 40 {
			t.Errorf("%s scrolled the page from 40 to %g", step.button, scrollY)
		}
		if step.state != "" {
			b.awaitText("#worker-1 .badge", step.state)
		}
	}
}

func TestAnIdleDrillPageKeepsItsFormAndFollowsAnotherTab(t *testing.T) {
	b := newTab(t, gateOpen)
	b.open("/unsafe/drill")
	b.click(`[value="UNSAFE"]`)
	b.click(`[name="seed"]`)
	b.press("42")
	evaluate[bool](b, `document.querySelector("#drill-form").dataset.unpatched = "", true`) // a poll removes it
	b.await(`!document.querySelector("[data-unpatched]")`)
	b.expect(`document.querySelector("[name=seed]").value === "42" && document.querySelector("[value=UNSAFE]").checked`)
	b.expectFocus(`[name="seed"]`)

	r := must(http.NewRequestWithContext(t.Context(), http.MethodPost, b.url+"/unsafe/drill", strings.NewReader("faults=by-hand&workers=2&duration=15m")))(t)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(r)
	check(t, err)
	check(t, response.Body.Close())
	b.awaitText("#phase", "Running")
	b.click("#stop")
	b.await(`document.querySelector("#drill-verdict") && document.querySelector("#drill-form")`)
}
