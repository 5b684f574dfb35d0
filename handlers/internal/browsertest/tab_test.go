package browsertest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// tabLimit ends a test whose browser hangs.
const tabLimit = 5 * time.Minute

// tab is one visitor on a dashboard of their own. Any error or warning in its console fails the test.
type tab struct {
	*dashboard
	t   *testing.T
	ctx context.Context
	// requestsMayFail excuses what the browser and htmx say about a failed request, and nothing else.
	requestsMayFail atomic.Bool
}

func newTab(t *testing.T, gate gate.Gate) *tab {
	parent := browser(t)
	b := &tab{dashboard: serve(t, gate), t: t}
	ctx, closeTab := chromedp.NewContext(parent)
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			if err == nil && b.isTrouble(message) {
				t.Errorf("the console says %s (%s)", message, message.URL)
			}
		}
	})
	ctx, done := context.WithTimeout(ctx, tabLimit)
	t.Cleanup(func() { closeTab(); done(); listening.Wait() })
	b.ctx = ctx
	must(chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}))(t)
	b.do(chromedp.EmulateViewport(1400, 900))
	return b
}

func (b *tab) isTrouble(m chromedp.ConsoleMessage) bool {
	failedRequest := m.Source == "network" || m.Type == chromedp.ConsoleError && m.Source == "" && strings.Contains(m.URL, "/htmx.")
	if failedRequest && b.requestsMayFail.Load() {
		return false
	}
	return m.Type == chromedp.ConsoleError || m.Type == chromedp.ConsoleWarning || m.IsException()
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, actions...))
}

func evaluate[T any](b *tab, script string) T {
	b.t.Helper()
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise)))(b.t)
}

func (b *tab) open(path string) { b.t.Helper(); b.do(chromedp.Navigate(b.url + path)) }

func (b *tab) press(key string) { b.t.Helper(); b.do(chromedp.KeyEvent(key)) }

// click uses the mouse, so an element that is hidden or covered is missed.
func (b *tab) click(selector string) {
	b.t.Helper()
	at := evaluate[[2]float64](b, fmt.Sprintf(`{
		const element = document.querySelector(%q);
		element.scrollIntoView({block: "center", behavior: "instant"});
		const box = element.getClientRects()[0];
		[box.x + box.width / 2, box.y + box.height / 2]
	}`, selector))
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// await waits for a condition on a page that has loaded and settled. An error
// counts as not yet, because the page may be between two documents.
func (b *tab) await(condition string) {
	b.t.Helper()
	script := `document.readyState === "complete" && !document.querySelector(".htmx-added, .htmx-settling") && Boolean(` + condition + `)`
	servertest.Eventually(b.t, condition, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script))
		return holds
	})
}

func (b *tab) awaitText(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`document.querySelector(%q)?.textContent.includes(%q)`, selector, text))
}

func (b *tab) awaitAddress(address string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`location.href === %q`, b.url+address))
}

// awaitStep also holds the address to the step, so that it can be shared.
func (b *tab) awaitStep(n int) {
	b.t.Helper()
	b.await(fmt.Sprintf(`document.querySelector(".position")?.textContent.includes("Step %d of") && Number(new URL(location).searchParams.get("step")) === %[1]d`, n))
}

func (b *tab) expect(condition string) {
	b.t.Helper()
	if !evaluate[bool](b, "Boolean("+condition+")") {
		b.t.Errorf("on %s this is false: %s", evaluate[string](b, "location.href"), condition)
	}
}

func (b *tab) expectFocus(selector string) {
	b.t.Helper()
	if !evaluate[bool](b, fmt.Sprintf(`document.activeElement.matches(%q)`, selector)) {
		b.t.Errorf("the focus is on %s, want %s", evaluate[string](b, `document.activeElement.cloneNode().outerHTML`), selector)
	}
}

// markDocument returns a check that no whole page has been loaded since.
func (b *tab) markDocument() (expectSame func()) {
	evaluate[bool](b, `window.marked = true`)
	return func() { b.t.Helper(); b.expect(`window.marked`) }
}
