package handlers_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
)

const (
	overrun      = "/unsafe/flow/LEASE_OVERRUN"
	overrunMoves = 9
)

func step(n int) string { return fmt.Sprintf("%s?step=%d", overrun, n) }

// score is a side's first figure, as expected and as stored, and its verdict.
func (r reply) score(side string) string {
	r.t.Helper()
	return fmt.Sprintf("%s, %s, %s", r.find(side+" .expected").First().Text(), r.find(side+" .stored").First().Text(), r.text(side+" .verdict"))
}

func (r reply) expectOverrunEnded() reply {
	r.t.Helper()
	expectEqual(r.t, r.request, []string{r.score("#safe"), r.score("#unsafe")}, []string{"42, 42, ✓ HELD", "42, 41, ✕ VIOLATED"})
	return r
}

func (d *dashboard) expectMoves(when string, want int) {
	d.t.Helper()
	if got := d.worlds.moves.Load(); got != int64(want) {
		d.t.Errorf("%s: %d moves were executed, want %d", when, got, want)
	}
}

func TestNextExecutesOneMoveAndPreviousNone(t *testing.T) {
	d := start(t, gateOpen)
	v := d.visitor()
	page := v.get(overrun).expect(http.StatusOK).expectCount("#previous[href]", 0)
	var recorded []string
	for n := 1; n <= overrunMoves; n++ {
		recorded = append(recorded, page.text("#stepper"))
		page = v.htmx("stepper").get(page.attribute("#next", "href")).
			expectHeader("HX-Push-Url", step(n)).expectText(".position", fmt.Sprintf("Step %d of 9", n))
		d.expectMoves(step(n), 2*n)
	}
	page.expectOverrunEnded().expectCount("#next[href], #play[href]", 0)
	for n := overrunMoves - 1; n >= 0; n-- {
		page = v.htmx("stepper").get(page.attribute("#previous", "href"))
		expectEqual(t, "going back to "+step(n), page.text("#stepper"), recorded[n])
	}
	d.expectMoves("after going back", 2*overrunMoves)
}

func TestJumpStopsAtTheDivergenceAndExplainsIt(t *testing.T) {
	d := start(t, gateOpen)
	v := d.visitor()
	jump := v.get(overrun).attribute("#diverge", "href")
	v.get(jump).expect(http.StatusSeeOther).expectHeader("Location", step(8))
	d.expectMoves("at the divergence", 2*8)

	page := v.htmx("stepper").get(jump).expectHeader("HX-Push-Url", step(8)).
		expectText(".why", "diverge at step 8", "STALE_FENCE", "41 > 42").
		expectText("#safe-evidence .traffic", "UPDATE", "PostgreSQL").expectText("#safe-evidence .traffic details", "Session settings", "lock_timeout").
		expectText("#unsafe-evidence .violation", "No stale write").
		expectText("#unsafe-evidence mark", "41").
		expectCount(".moves .parting [aria-current]", 1)
	expectEqual(t, "the first comparison", page.find("#safe-evidence .comparisons code").First().Text(), "41 > 42")
	v.get(step(7)).expectCount(".why, .parting", 0)
}

func TestEachModeAloneRunsOnlyItself(t *testing.T) {
	d := start(t, gateOpen)
	both := d.visitor().get(step(2) + "&firstToken=500")
	for side, other := range map[string]string{"safe": "unsafe", "unsafe": "safe"} {
		d.worlds.moves.Store(0)
		alone := d.visitor().get(both.attribute("#show-"+side, "href")).expectCount("#"+other, 0).expectText("#"+side, "claim 500")
		d.expectMoves(side+" alone", 2)
		expectEqual(t, "the way back", alone.attribute("#show-both", "href"), overrun+"?firstToken=500&step=2")
	}
}

func TestHtmxGetsAPartAndAHistoryRestoreThePage(t *testing.T) {
	v := start(t, gateOpen).visitor()
	for _, c := range []struct {
		visitor
		mastheads, mains, swappedNavigations int
	}{
		{v, 1, 1, 0},
		{v.htmx("main"), 0, 1, 1},
		{v.with("HX-Request", "true"), 0, 1, 1},
		{v.htmx("stepper"), 0, 0, 0},
		{v.htmx("stepper").with("HX-History-Restore-Request", "true"), 1, 1, 0},
	} {
		c.get(step(1)).expect(http.StatusOK).
			expectHeader("Cache-Control", "no-store"). // or Back could show a part as the page
			expectCount(".masthead", c.mastheads).expectCount("main", c.mains).expectCount("#sections[hx-swap-oob]", c.swappedNavigations).
			expectCount("#stepper", 1).expectText("title", "step 1")
	}
}

func TestLinkSurvivesARestartOfTheServer(t *testing.T) {
	first := start(t, gateOpen)
	v := first.visitor()
	before := v.get(step(8) + "&firstToken=500")
	first.stop()

	v.base = start(t, gateOpen).server.URL
	after := v.get(before.attribute("#show-both", "href"))
	expectEqual(t, "the board", after.text(".board, .why, .comparisons"), before.text(".board, .why, .comparisons"))
	expectEqual(t, "the end", v.get(after.attribute("#next", "href")).score("#unsafe"), "501, 500, ✕ VIOLATED")
}

func TestDoubleClicksAndASecondTabChangeNothing(t *testing.T) {
	d := start(t, gateOpen)
	v := d.visitor()
	v.get(overrun)
	for n := 1; n <= overrunMoves; n++ {
		var clicks sync.WaitGroup
		for _, asked := range []int{n, n, n / 2} { // the second tab lags behind
			clicks.Go(func() { v.get(step(asked)).expect(http.StatusOK, fmt.Sprintf("Step %d of 9", asked)) })
		}
		clicks.Wait()
	}
	v.get(step(overrunMoves)).expectOverrunEnded()
	d.expectMoves("in all", 2*overrunMoves)
}

func TestVisitorsOfOneLinkHaveTheirOwnWorkers(t *testing.T) {
	d := start(t, gateOpen)
	ada, bob := d.visitor(), d.visitor()
	ada.get(step(2))
	bob.get(step(overrunMoves)).expectOverrunEnded()
	bob.post(overrun + "/restart").expect(http.StatusSeeOther)
	ada.get(step(3))
	d.expectMoves("for both", 2*(overrunMoves+3))
	ada.get(step(overrunMoves)).expectOverrunEnded()
}

func TestSteppingNeedsNoCookie(t *testing.T) {
	v := start(t, gateOpen).visitor()
	v.client.Jar = nil
	v.get(step(8)).expect(http.StatusOK)
	v.with("Cookie", "jobsafety_visitor=mangled").get(step(overrunMoves)).expectOverrunEnded()
}

func TestRestartExecutesAfresh(t *testing.T) {
	d := start(t, gateOpen)
	v := d.visitor()
	restart := v.get(step(3)+"&firstToken=500").attribute("form:has(#restart)", "action")
	beginning := v.post(restart).expect(http.StatusSeeOther).expectHeader("Location", overrun+"?firstToken=500").header.Get("Location")
	v.get(v.get(beginning).attribute("#next", "href")).expectText("#safe", "token 500")
	d.expectMoves("three steps, and one again", 2*(3+1))
}

func TestPlayGoesOnByItselfUntilTheEnd(t *testing.T) {
	v := start(t, gateOpen).visitor()
	play := v.get(step(7)).expectHeader("Refresh", "").attribute("#play", "href")
	last := overrun + "?play=1&step=9"
	playing := v.get(play).expectHeader("Refresh", "2; url="+last).expectText("#play", "Pause")
	expectEqual(t, "Pause", playing.attribute("#play", "href"), step(8))
	v.htmx("stepper").get(play).expectHeader("Refresh", "").expectHeader("HX-Push-Url", step(8))
	v.get(last).expectHeader("Refresh", "").expectCount("#stepper [hx-trigger]", 0).expectOverrunEnded()
}

func TestBadLinksNameTheCause(t *testing.T) {
	v := start(t, gateOpen).visitor()
	for query, cause := range map[string]string{
		"step=10": "from 0 to 9", "step=-1": "from 0 to 9", "step=two": `"two"`, "step=": "step",
		"firstToken=0": "first token", "view=sideways": "valid: both, unsafe", "step=%zz": "encoded",
	} {
		v.get(overrun+"?"+query).expect(http.StatusBadRequest).expectText("main", cause).expectCount(".masthead", 1)
		v.get(overrun+"/run.json?"+query).expect(http.StatusBadRequest).expectHeader("Content-Disposition", "")
		v.htmx("stepper").get(overrun+"?"+query).expect(http.StatusBadRequest).
			expectHeader("HX-Retarget", "#notice").expectHeader("HX-Push-Url", "false").
			expectText(".notice", cause).expectCount("main", 0)
	}
}

func TestJumpSaysSoIfTheSidesNeverDiffer(t *testing.T) {
	t.Parallel()
	start(t, gateOpen).visitor().htmx("stepper").get(overrun+"?without=outbox&step=divergence").expectText(".why", "never diverge")
}

func TestTheStepperExplainsItsWords(t *testing.T) {
	t.Parallel()
	start(t, gateOpen).visitor().htmx("stepper").get(step(8)).
		expectText(".reading-aid", "two locks", "Expected is", "stores its own token").expectText(".why", "Worker A read at step 2").
		expectText(".words", "STALE_FENCE", "a newer worker has claimed", "epoch").expectCount(`.words a[href="/glossary#lease"]`, 1)
}

func TestWhyQuotesTheTokenComparisonThatLetAStaleWriteThrough(t *testing.T) {
	t.Parallel()
	start(t, gateOpen).visitor().get("/unsafe/flow/OWNER_TOKEN_AS_FENCE?step=8").
		expectText(".why", "passed: 34835 > 25407 is true", "my token and owner")
}

func TestWhySaysSoIfTheSidesDifferAndNoRuleIsBroken(t *testing.T) {
	t.Parallel()
	start(t, gateOpen).visitor().get("/unsafe/flow/EFFECT_IN_WORK?without=fence&step=7").
		expectText(".why", "diverge at step 6", "broken no rule up to step 7")
}

func TestDamageThatWasOverwrittenIsNotCalledHarmless(t *testing.T) {
	t.Parallel()
	v := start(t, gateOpen).visitor()
	const run = "/unsafe/flow/COUNTER_LOSS?without=fence&step="
	v.get(run+"7").expectText("#unsafe .summary", "did damage")
	v.get(run+"11").expectText("#unsafe .summary", "wrong after step 7", "since become the expected one")
}
