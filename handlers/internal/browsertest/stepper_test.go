package browsertest

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

const overrun = "/unsafe/flow/LEASE_OVERRUN"

func TestSixScenariosToTheirEnd(t *testing.T) {
	b := newTab(t, gateOpen)
	b.open("/flow")
	expectSameDocument := b.markDocument()
	for i, stored := range [][2]int{{30, 20}, {42, 41}, {0, 7}, {0, 100}, {0, 1}, {1, 2}} {
		scenario := must(scenario.BuiltIn())(t)[i]
		b.click(fmt.Sprintf(`main a[href="/unsafe/flow/%s"]`, scenario.Name))
		b.awaitText("h1", scenario.Title)
		for step := range len(scenario.Moves) {
			b.click("#next")
			b.awaitStep(step + 1)
		}
		got := evaluate[string](b, `[...document.querySelectorAll(".side")].flatMap((side) => [".stored", ".verdict"].map((s) => side.querySelector(s).innerText)).join(", ")`)
		if want := fmt.Sprintf("%d, ✓ HELD, %d, ✕ VIOLATED", stored[0], stored[1]); got != want {
			t.Errorf("%s ends with %s, want %s", scenario.Name, got, want)
		}
	}
	expectSameDocument()
}

func TestSteppingToTheDivergence(t *testing.T) {
	b := newTab(t, gateOpen)
	b.open(overrun)
	b.click("#diverge")
	b.awaitStep(8)
	b.awaitText("#safe", "41 refused")
	b.awaitText("#unsafe", "41 accepted")
	b.awaitText(".why", "41 > 42")
	b.awaitText("#announcer", "The paths diverge here")
	b.expect(`new Set([...document.querySelectorAll(".board .parting")].map((e) => Math.round(e.getBoundingClientRect().top))).size === 1`)

	b.click("#previous")
	b.awaitStep(7)
	b.expect(`!document.querySelector(".why")`)
	b.click("#restart")
	b.awaitStep(0)
}

// tabTo fails if the element cannot be reached, or shows no focus ring when it is.
func (b *tab) tabTo(selector string) {
	b.t.Helper()
	for range 100 {
		if b.press(kb.Tab); evaluate[bool](b, fmt.Sprintf(`document.activeElement.matches(%q)`, selector)) {
			b.expect(`getComputedStyle(document.activeElement).outlineStyle !== "none"`)
			return
		}
	}
	b.t.Fatalf("Tab never reaches %s", selector)
}

func TestKeyboardOnly(t *testing.T) {
	b := newTab(t, gateOpen)
	b.open("/flow")
	b.press(kb.Tab)
	b.expectFocus(".skip")
	b.press(kb.Enter)
	b.await(`document.activeElement.id === "main"`)
	b.tabTo(`a[href="` + overrun + `"]`)
	b.press(kb.Enter)
	b.awaitStep(0)
	b.expectFocus("#main")

	b.press(kb.ArrowLeft) // there is no step before
	b.tabTo("#next")
	for _, move := range []struct {
		key  string
		step int
	}{{kb.Enter, 1}, {kb.Enter, 2}, {kb.ArrowRight, 3}, {kb.ArrowLeft, 2}} {
		b.press(move.key)
		b.awaitStep(move.step)
		b.expectFocus("#next")
		b.awaitText("#announcer", fmt.Sprintf("Step %d of 9", move.step))
	}
	b.tabTo("#diverge")
	b.press(kb.Enter)
	b.awaitStep(8)
	b.press(kb.ArrowRight)
	b.awaitStep(9)
	b.expectFocus("#diverge")

	b.tabTo(".violation a") // a link that the next step no longer has
	b.press(kb.Enter)
	b.awaitStep(2)
	b.expectFocus("#next")

	b.tabTo("#first-token")
	b.press(kb.ArrowLeft + "5" + kb.Enter) // here an arrow moves the caret
	b.awaitAddress(overrun + "?firstToken=541&step=2")
	b.awaitText("#safe", "claim 541")
	b.expectFocus("#first-token")
}

func TestNextKeepsTheFocusAtTheLastStep(t *testing.T) {
	b := newTab(t, gateOpen)
	b.open(overrun + "?step=8")
	b.tabTo("#next")
	b.press(kb.Enter)
	b.awaitStep(9)
	b.expectFocus("#next[aria-disabled]")
}

// holdPlay keeps Play's request for a step unanswered, so that no test races its timer.
func (b *tab) holdPlay(step string) (asked, abandoned chan struct{}) {
	asked, abandoned = make(chan struct{}), make(chan struct{})
	b.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if query := r.URL.Query(); !query.Has("play") || query.Get("step") != step {
			next.ServeHTTP(w, r)
			return
		}
		b.mend()
		close(asked)
		<-r.Context().Done()
		close(abandoned)
	})
	return asked, abandoned
}

func (b *tab) receive(what string, event chan struct{}) {
	b.t.Helper()
	select {
	case <-event:
	case <-b.ctx.Done():
		b.t.Fatalf("still waiting for %s", what)
	}
}

func TestPlayAndPause(t *testing.T) {
	b := newTab(t, gateOpen)
	b.open(overrun + "?step=5")
	b.requestsMayFail.Store(true) // htmx logs the request that Pause abandons
	asked, abandoned := b.holdPlay("8")
	b.click("#play")
	b.receive("Play to go on by itself", asked)
	b.awaitStep(7)
	b.awaitText("#play", "Pause")

	b.click("#play")
	b.receive("Pause to abandon the next step", abandoned)
	b.awaitText("#play", "Play")
	b.awaitStep(7)
	b.expect(`!document.querySelector("#stepper [hx-trigger]") && !document.querySelector(".notice")`)

	b.press(kb.Enter)
	b.awaitStep(9)
	b.expectFocus("#play[aria-disabled]")
}

func TestBackForwardAndReload(t *testing.T) {
	b := newTab(t, gateOpen)
	travel := func(delta int) { evaluate[bool](b, fmt.Sprintf(`setTimeout(() => history.go(%d)), true`, delta)) }
	b.open("/flow")
	b.click(`main a[href="` + overrun + `"]`)
	b.awaitStep(0)
	for step := range 2 {
		b.click("#next")
		b.awaitStep(step + 1)
	}
	travel(-1)
	b.awaitStep(1)
	b.expect(`document.title.includes("step 1") && document.querySelectorAll(".masthead").length === 1`)
	travel(-2)
	b.awaitText("#recent", "Recent runs")
	travel(3)
	b.awaitStep(2)
	b.do(chromedp.Reload())
	b.awaitStep(2)
	b.press(kb.ArrowRight)
	b.awaitStep(3)
}

func TestWithoutJavaScript(t *testing.T) {
	b := newTab(t, gateOpen)
	must(chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}))(t)
	b.open("/")
	b.expect(`typeof htmx === "undefined"`)
	for _, path := range append(sections, "/flow") {
		b.click(`#sections a[href="` + path + `"]`)
		b.awaitSection(path)
	}
	b.click(`main a[href="` + overrun + `"]`)
	b.awaitStep(0)
	for _, press := range []struct {
		control string
		step    int
	}{{"#next", 1}, {"#restart", 0}, {"#diverge", 8}, {"#previous", 7}, {"#play", 9}} {
		b.click(press.control)
		b.awaitStep(press.step)
	}
	b.awaitText("#unsafe .verdict", "VIOLATED")
}
