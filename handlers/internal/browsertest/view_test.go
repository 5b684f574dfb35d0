package browsertest

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// expectInView checks that selector finds elements, and that nothing hides the middle of any.
func (b *tab) expectInView(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`((all) => all.length > 0 && all.every((element) => {
		const box = element.getBoundingClientRect();
		return element.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
	}))([...document.querySelectorAll(%q)])`, selector))
}

const labelsClearOfBars = `[...document.querySelectorAll(".message")].every((message) =>
	[...message.querySelectorAll(".bar")].map((bar) => bar.getBoundingClientRect()).every((bar) =>
		[...message.querySelector(".text")?.getClientRects() ?? []].every((text) =>
			text.right <= bar.left + 1 || text.left >= bar.right - 1 || text.bottom <= bar.top + 1 || text.top >= bar.bottom - 1)))`

func TestTheCurrentStepStaysInView(t *testing.T) {
	b := newTab(t, gateOpen)
	const essentials = ".position, .side h2, .lanes > span, .row.current"
	for _, screen := range [][2]int64{{1366, 768}, {360, 740}} {
		b.do(chromedp.EmulateViewport(screen[0], screen[1]))
		b.open("/unsafe/flow/EFFECT_IN_WORK?step=7")
		b.expectInView(essentials)
		b.expect(labelsClearOfBars)
		b.expect(`new Set([...document.querySelectorAll("#sections a")].map((a) => a.offsetTop)).size === 1`)
		b.expect(`innerWidth < 1366 || (({scrollWidth, clientWidth}) => scrollWidth <= clientWidth)(document.querySelector("#sections"))`)
		evaluate[bool](b, `document.querySelector("#move-1").click(), true`)
		b.awaitStep(1)
		b.expectInView(essentials)

		b.open(overrun + "?step=7&moves=run+A+to+leased,run+A+to+claimed,run+A+to+read,expire+A,run+B+to+leased,run+B+to+claimed,run+B+to+read")
		evaluate[bool](b, `document.querySelector("#choose-run-B").click(), true`)
		b.awaitStep(8)
		b.expectInView(".row.current, #your-move")

		b.open(overrun + "?step=1&moves=run+A") // the sides agree, which changes a button's label
		b.expect(`document.querySelector("#previous").getBoundingClientRect().top >= document.querySelector("#restart").getBoundingClientRect().top - 2`)
	}
}

func (b *tab) goBack() { evaluate[bool](b, `setTimeout(() => history.back()), true`) }

func TestBackReturnsToWhereTheReaderWas(t *testing.T) {
	b := newTab(t, gateOpen)
	b.open("/problem")
	for _, link := range []string{".points a.run-it", ".points ~ .words a"} {
		y := evaluate[int](b, fmt.Sprintf(`document.querySelector(%q).scrollIntoView({block: "center"}), Math.round(scrollY)`, link))
		b.click(link)
		b.await(`location.pathname !== "/problem" && !document.querySelector(".guarantees")`)
		b.goBack()
		b.await(fmt.Sprintf(`document.querySelector(".guarantees") && Math.abs(scrollY - %d) < 2`, y))
	}
}

func TestKeysAndTextSurviveASlowStep(t *testing.T) {
	b := newTab(t, gateOpen)
	b.open(overrun)
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	b.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasPrefix(r.URL.Path, overrun) {
			<-held
		}
		next.ServeHTTP(w, r)
	})
	b.press(strings.Repeat(kb.ArrowRight, 5) + kb.ArrowLeft)
	evaluate[string](b, `document.querySelector("#first-token").value = "77"`)
	release()
	b.awaitStep(4)
	b.expect(`document.querySelector("#first-token").value === "77"`)
}

func TestThePasteFormLosesNothing(t *testing.T) {
	b := newTab(t, gateOpen)
	b.requestsMayFail.Store(true) // the mistake is a 400
	const text = "title: Incident #4711\nsafeguard: fence\nworkers: {A: {write: add 1}}\nmoves: [run %s]\n"
	write := func(worker string) {
		evaluate[bool](b, fmt.Sprintf(`document.querySelector("#scenario").select(), document.execCommand("insertText", false, %q)`, fmt.Sprintf(text, worker)))
	}
	awaitText := func(worker string) {
		b.t.Helper()
		b.await(fmt.Sprintf(`document.querySelector("#scenario")?.value === %q`, fmt.Sprintf(text, worker)))
	}
	b.open("/paste")
	write("Z")
	b.open("/glossary")
	b.open("/paste")
	awaitText("Z")
	b.click("#step-it")
	b.awaitText("#mistake", "Line 4:")
	b.awaitText("#line-numbers mark", "4")

	write("A")
	b.click("#step-it")
	b.awaitText("#understood", "“Incident”")
	evaluate[bool](b, `document.querySelector("#move-1").click(), true`)
	b.awaitStep(1)
	b.click("#edit")
	awaitText("A") // with its comment, which the link does not hold
	evaluate[bool](b, `setTimeout(() => history.go(-3)), true`)
	b.awaitAddress("/paste")
	awaitText("A")
	b.click("#discard")
	b.await(`document.querySelector("#scenario").value.includes("MY_INCIDENT")`)
}
