package handlers_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// choose follows links by their ids, one page after another.
func (v visitor) choose(page reply, ids ...string) reply {
	v.t.Helper()
	for _, id := range ids {
		_, address, _ := strings.Cut(page.request, " ")
		next := must(must(url.Parse(address))(v.t).Parse(page.attribute("#"+id, "href")))(v.t)
		page = v.get(next.String()).expect(http.StatusOK)
	}
	return page
}

func (v visitor) paste(scenario string) reply {
	v.t.Helper()
	return v.with("Content-Type", "application/x-www-form-urlencoded").send(http.MethodPost, "/paste", strings.NewReader(url.Values{"scenario": {scenario}}.Encode()))
}

func TestFreePlayForksUndoesAndReplays(t *testing.T) {
	d := start(t, gateOpen)
	v := d.visitor()
	page := v.choose(v.get("/unsafe/flow/LEASE_OVERRUN?step=6"), "fork").
		expectText(".moves", "B takes over").expectCount(".lights .bad, #choose-expire-A, #choose-retry-B", 0)

	played := d.worlds.moves.Load()
	page = v.choose(page, "choose-run-A").expectCount(".lights .bad", 0) // A commits first, unlike the script
	if n := d.worlds.moves.Load() - played; n != 2 {
		t.Errorf("one choice executed %d moves, want one on each side", n)
	}
	broken := v.choose(page, "choose-run-B").expectText(".lights .bad", "No stale write")

	v.choose(broken, "undo").expectCount(".lights .bad", 0)
	v.choose(broken, "undo", "choose-crash-B").expectCount(".lights .bad", 0).expectText("#unsafe", "crashes")
	v.choose(broken, "replay-safe").expectCount(".lights .bad, #unsafe", 0).expectText("#safe", "STALE_FENCE")

	elsewhere := start(t, gateOpen).visitor()
	elsewhere.get(broken.attribute("#move-8", "href")).expectText(".lights .bad", "No stale write")
}

func TestFreePlayOffersAMoveThatOnlyOneSideCanMake(t *testing.T) {
	t.Parallel()
	v := start(t, gateOpen).visitor()
	refused := v.get("/unsafe/flow/LEASE_OVERRUN?moves=run+A+to+read,expire+A,run+B,run+A&step=4").expectCount("#choose-retry-A", 1)
	v.choose(refused, "choose-retry-A").expectText("#safe", "token 43").expectText("#unsafe", "nothing to do").expectCount("#choose-run-A", 1)
}

func TestTickedSafeguardsBecomeALink(t *testing.T) {
	v := start(t, gateOpen).visitor()
	form := url.Values{"step": {"8"}, "on": {""}}
	for _, box := range v.get("/unsafe/flow/LEASE_OVERRUN").find(".ticks input").EachIter() {
		form.Add("on", box.AttrOr("value", ""))
	}
	v.get("/unsafe/flow/LEASE_OVERRUN?"+form.Encode()).expectHeader("Location", "/flow/LEASE_OVERRUN?step=8")
	v.get("/unsafe/flow/LEASE_OVERRUN?"+strings.Replace(form.Encode(), "on=claim&", "", 1)).
		expectHeader("Location", "/unsafe/flow/LEASE_OVERRUN?step=8&without=claim")
	v.get("/unsafe/flow/LEASE_OVERRUN?step=9&without=claim").expectText("#unsafe .verdict", "HELD")
}

func TestFreePlayWithTheGateClosedRemovesNothing(t *testing.T) {
	d := start(t, settings{})
	d.visitor().get("/flow/LEASE_OVERRUN?moves=run+A+to+read,expire+A,run+B,run+A&step=4&without=fence&on=").expect(http.StatusSeeOther)
	d.visitor().get("/flow/LEASE_OVERRUN?moves=run+A+to+read,expire+A,run+B,run+A&step=4&without=fence").
		expectText("#safe", "STALE_FENCE").expectCount(".ticks", 0)
	if n := d.worlds.unsafe.Load(); n != 0 {
		t.Errorf("%d UNSAFE runs were made", n)
	}
}

func TestABadLinkNamesItsMistake(t *testing.T) {
	v := start(t, gateOpen).visitor()
	for query, cause := range map[string]string{
		"moves=run+Z":                           "valid: A, B",
		"moves=run+A,raise-writer+2":            "raise-schema 2",
		"moves=run+A&step=2":                    "from 0 to 1",
		"moves=" + strings.Repeat("run+A,", 61): "may have 60 moves",
		"without=luck":                          "valid: resource-key",
		"file=AAAA":                             "cut short",
	} {
		v.get("/unsafe/flow/LEASE_OVERRUN?"+query).expect(http.StatusBadRequest).expectText("main", cause)
	}
}

const incident = `title: "<script>alert(1)</script> & co"
safeguard: fence
workers: {A: {write: add 1}, B: {write: add 2}}
moves: ["run A to read": "</text><b>late</b>", expire A, run B, run A]
`

func TestAPastedScenarioRunsAndStaysText(t *testing.T) {
	d := start(t, settings{profile: "lab-unsafe", unsafeEnabled: true, accounts: true})
	v := d.visitor().as(operator)
	link := v.paste(incident).expect(http.StatusSeeOther).header.Get("Location")
	end := v.choose(v.get(link), "move-4").expectText("#unsafe .verdict", "VIOLATED").
		expectText("h1", "<script>alert(1)</script> & co").expectCount(`main script, main b:contains("late")`, 0)

	v.get(end.attribute(`a[href*="diagram.svg"]`, "href")).expect(http.StatusOK, "&lt;/text&gt;&lt;b&gt;late")
	saved := v.get(end.attribute(`a[href*="scenario.yaml"]`, "href")).expect(http.StatusOK)
	v.paste(saved.body).expectHeader("Location", link)
	d.visitor().as(viewer).get(strings.TrimPrefix(link, "/unsafe")).expect(http.StatusForbidden, "--scenarios")

	mistyped := strings.Replace(incident, "expire A", "expire C", 1)
	v.paste(mistyped).expect(http.StatusBadRequest).
		expectText("#mistake", "Line 4:", "valid: A, B").expectText("textarea", "expire C", "</text><b>")
	v.paste(v.get("/paste").find("textarea").Text()).expect(http.StatusSeeOther)
	v.paste(strings.Repeat("#", 70_000)).expect(http.StatusRequestEntityTooLarge)
}

func TestAPastedScenarioShowsWhatWasUnderstoodAndCanBeEdited(t *testing.T) {
	t.Parallel()
	v := start(t, gateOpen).visitor()
	link := v.paste(strings.Replace(incident, `"<script>alert(1)</script> & co"`, "Incident #4711", 1)).header.Get("Location")
	page := v.get(link).expectText("#understood summary", "title “Incident” ")
	v.paste(v.choose(page, "edit").find("textarea").Text()).expectHeader("Location", link)

	path, packed, _ := strings.Cut(link, "/file/")
	v.get(path+"?step=2&file="+packed).expectHeader("Location", link+"?step=2")
}

func TestAPageDoesNotRepeatAPastedFileForEachMove(t *testing.T) {
	t.Parallel()
	v := start(t, gateOpen).visitor()
	copies := func(moves int) int {
		link := v.paste("safeguard: fence\nworkers: {A: {write: add 1}}\nmoves: [" + strings.Repeat("expire A, ", moves) + "run A]\n").header.Get("Location")
		_, packed, _ := strings.Cut(link, "/file/")
		return strings.Count(v.get(link).expect(http.StatusOK).body, packed)
	}
	if short, long := copies(1), copies(50); long > short {
		t.Errorf("the file is on the page %d times with 2 moves, and %d times with 51", short, long)
	}
}

func TestUndoRemovesOneMove(t *testing.T) {
	t.Parallel()
	v := start(t, gateOpen).visitor()
	page := v.get(overrun + "?moves=run+A+to+read,expire+A,run+B,run+A&step=2")
	v.choose(page, "undo").expectText(".position", "Step 1 of 3")
}
