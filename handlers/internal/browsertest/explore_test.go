package browsertest

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
)

func TestASearchShowsProgressAndCanBeCancelled(t *testing.T) {
	b := newTab(t, gateOpen)
	b.open("/flow/COUNTER_LOSS/explore")
	evaluate[bool](b, `document.querySelectorAll(".bounds input").forEach((i) => i.value = i.name === "seconds" ? 3600 : "any"), true`)
	b.click("#start")
	b.await(`Number(document.querySelector("#schedules")?.textContent) > 0`)

	// A poll that replaced the button would lose a click, and one that replaced the form its text.
	evaluate[bool](b, `window.button = document.querySelector("#cancel"), window.seen = document.querySelector("#search .readings").textContent, true`)
	b.await(`document.querySelector("#search .readings").textContent !== seen`)
	b.expect(`button.isConnected`)
	b.click("#cancel")
	b.awaitText("#search h2", "Cancelled")
	b.await(`!document.querySelector("#poll")`)
}

func TestACounterexampleOpensInTheStepper(t *testing.T) {
	b := newTab(t, gateOpen)
	b.open("/unsafe/flow/DYNAMIC_TENANT/explore")
	b.click("#start")
	b.awaitText("#search h2", "Violated")
	b.click("#open-counterexample")
	b.awaitText(".lights .bad", "Current authority")
	b.expect(`document.querySelector("#safe .verdict").textContent.includes("held")`)
}

func TestFreePlayByKeyboard(t *testing.T) {
	b := newTab(t, gateOpen)
	b.open(overrun + "?step=6")
	b.click("#fork")
	b.await(`document.querySelector("#choose-run-B")`)
	evaluate[bool](b, `document.querySelector("#choose-run-B").focus(), true`)
	b.press(kb.Enter)
	b.awaitStep(7)
	b.expectFocus("#choose-run-B")
	b.click("#choose-run-A")
	b.awaitText(".lights .bad", "No stale write")
	b.click("#undo")
	b.await(`!document.querySelector(".lights .bad")`)
}
