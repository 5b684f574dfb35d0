package handlers_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
)

func safeRun(scenario string) string { return "/api/job-safety/scenarios/" + scenario + "/run" }
func unsafeRun(scenario string) string {
	return "/api/job-safety/unsafe/scenarios/" + scenario + "/run"
}

// report is declared apart from the product's type, so that a renamed field fails here.
// json.Number is "" for null, and keeps a large token exact.
type report struct {
	Scenario, Mode, Verdict       string
	ExpectedSummary, FinalSummary int64
	Resource                      struct {
		ConflictKey       string
		SummaryValue      int64
		LastAcceptedFence json.Number
	}
	Executions []struct{ Rejection string }
	Timeline   []struct{ Sequence int }
	Violations []struct{ Steps []int }
}

type diffReport struct {
	Safe, Unsafe report
	DivergesAt   int
}

// figures are what a run comes to.
type figures struct {
	Expected, Final int64
	Fence           json.Number
	Rejection       string
	Verdict         string
}

func (r report) figures() figures {
	f := figures{r.ExpectedSummary, r.FinalSummary, r.Resource.LastAcceptedFence, "", r.Verdict}
	for _, execution := range r.Executions {
		f.Rejection += execution.Rejection
	}
	return f
}

func expectEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (r reply) expectProblem(status int, phrases ...string) reply {
	r.t.Helper()
	r.expect(status).expectHeader("Content-Type", "application/problem+json")
	problem := decode[struct {
		Title, Detail string
		Status        int
	}](r)
	if problem.Status != status || problem.Title != http.StatusText(status) {
		r.t.Errorf("%s: the problem is %+v, want status %d", r.request, problem, status)
	}
	for _, phrase := range phrases {
		if !strings.Contains(problem.Detail, phrase) {
			r.t.Errorf("%s: the detail is %q, want %q", r.request, problem.Detail, phrase)
		}
	}
	return r
}

var sixScenarios = []string{
	"CROSS_JOB_COLLISION", "LEASE_OVERRUN", "DYNAMIC_TENANT", "REGION_PARTITION", "MIXED_VERSION_ROLLOUT", "NON_FENCEABLE_EFFECT",
}

func TestScenariosComeToTheirFigures(t *testing.T) {
	v := start(t, gateOpen).visitor()
	held := func(summary int64, fence json.Number, rejection string) figures {
		return figures{summary, summary, fence, rejection, "HELD"}
	}
	violated := func(expected, final int64, fence json.Number) figures {
		return figures{expected, final, fence, "", "VIOLATED"}
	}
	for _, c := range []struct {
		scenario, query string
		safe, unsafe    figures
	}{
		{"CROSS_JOB_COLLISION", "", held(30, "42", ""), violated(30, 20, "")},
		{"LEASE_OVERRUN", "", held(42, "42", "STALE_FENCE"), violated(42, 41, "41")},
		{"DYNAMIC_TENANT", "", held(0, "", "STALE_MEMBERSHIP"), violated(0, 7, "7")},
		{"REGION_PARTITION", "", held(0, "", "WRONG_REGION"), violated(0, 100, "100")},
		{"MIXED_VERSION_ROLLOUT", "", held(0, "", "INCOMPATIBLE_VERSION"), violated(0, 1, "1")},
		{"NON_FENCEABLE_EFFECT", "", held(1, "42", ""), violated(1, 2, "42")},

		// No constant in the product could follow the first token.
		{"CROSS_JOB_COLLISION", "?firstToken=700", held(30, "701", ""), violated(30, 20, "")},
		{"LEASE_OVERRUN", "?firstToken=700", held(701, "701", "STALE_FENCE"), violated(701, 700, "700")},
		{"DYNAMIC_TENANT", "?firstToken=700", held(0, "", "STALE_MEMBERSHIP"), violated(0, 700, "700")},
		{"REGION_PARTITION", "?firstToken=700", held(0, "", "WRONG_REGION"), violated(0, 700, "700")},
		{"MIXED_VERSION_ROLLOUT", "?firstToken=700", held(0, "", "INCOMPATIBLE_VERSION"), violated(0, 700, "700")},
		{"NON_FENCEABLE_EFFECT", "?firstToken=700", held(1, "700", ""), violated(1, 2, "700")},
		{"LEASE_OVERRUN", "?firstToken=1", held(2, "2", "STALE_FENCE"), violated(2, 1, "1")},
		{"LEASE_OVERRUN", "?firstToken=9000000000000000",
			held(9e15+1, "9000000000000001", "STALE_FENCE"), violated(9e15+1, 9e15, "9000000000000000")},
	} {
		safe := decode[report](v.post(safeRun(c.scenario) + c.query).expect(http.StatusOK))
		unsafe := decode[report](v.post(unsafeRun(c.scenario) + c.query).expect(http.StatusOK))
		if c.scenario == "CROSS_JOB_COLLISION" { // its waiting job is skipped once, which the figures leave open
			safe.Executions = slices.DeleteFunc(safe.Executions, func(e struct{ Rejection string }) bool { return e.Rejection == "FENCE_CONTENDED" })
		}
		expectEqual(t, c.scenario+c.query, []figures{safe.figures(), unsafe.figures()}, []figures{c.safe, c.unsafe})
		for mode, run := range map[string]report{"SAFE": safe, "UNSAFE": unsafe} {
			if run.Scenario != c.scenario || run.Mode != mode || run.Resource.ConflictKey != "summary:tenant-a:2026-07" ||
				run.Resource.SummaryValue != run.FinalSummary || (len(run.Violations) == 0) != (mode == "SAFE") {
				t.Errorf("%s%s in %s is %+v", c.scenario, c.query, mode, run)
			}
		}
	}
}

// Decoding into a struct would forgive a change of case.
func TestJSONKeepsItsNames(t *testing.T) {
	type object = map[string]json.RawMessage
	expectNames := func(text json.RawMessage, names string) object {
		t.Helper()
		var fields object
		check(t, json.Unmarshal(text, &fields))
		for name := range strings.FieldsSeq(names) {
			if fields[name] == nil {
				t.Errorf("no %q in %s", name, text)
			}
		}
		return fields
	}
	first := func(text json.RawMessage) json.RawMessage {
		t.Helper()
		var list []json.RawMessage
		if err := json.Unmarshal(text, &list); err != nil || len(list) == 0 {
			t.Fatalf("want a list with something in it, got %s", text)
		}
		return list[0]
	}
	reply := start(t, gateOpen).visitor().post("/api/job-safety/unsafe/scenarios/DYNAMIC_TENANT/diff").
		expect(http.StatusOK).expectHeader("Content-Type", "application/json")

	diff := expectNames([]byte(reply.body), "safe unsafe divergesAt")
	unsafe := expectNames(diff["unsafe"], "scenario mode expectedSummary finalSummary resource executions timeline verdict violations")
	expectNames(first(unsafe["timeline"]), "sequence code state layer detail")
	expectNames(first(unsafe["violations"]), "invariant steps explanation")
	execution := expectNames(first(unsafe["executions"]), "jobName conflictKey fencingToken state rejection")
	safe := expectNames(diff["safe"], "resource violations")
	resource := expectNames(safe["resource"], "conflictKey summaryValue lastAcceptedFence")
	expectEqual(t, "a token, no rejection, no fence and no violations",
		fmt.Sprintf("%s %s %s %s", execution["fencingToken"], execution["rejection"], resource["lastAcceptedFence"], safe["violations"]),
		"7 null null []")
}

func TestScenarioNames(t *testing.T) {
	v := start(t, settings{}).visitor()
	names := decode[[]string](v.get("/api/job-safety/scenarios").expect(http.StatusOK))
	expectEqual(t, "the first six", names[:6], sixScenarios)

	for _, spelling := range []string{"lease-overrun", "lease_overrun", "Lease-Overrun", "Lease%20Overrun", "LEASE%5FOVERRUN"} {
		expectEqual(t, spelling, decode[report](v.post(safeRun(spelling)).expect(http.StatusOK)).Scenario, "LEASE_OVERRUN")
		expectEqual(t, spelling, v.get("/flow/"+spelling).attribute("#next", "href"), "/flow/LEASE_OVERRUN?step=1")
	}
	v.post(safeRun("lease-overrn")).expectProblem(http.StatusNotFound, append(names, `"lease-overrn"`)...)
	v.get("/flow/%3Cem%3Eno").expect(http.StatusNotFound).expectText("main", append(names, "<em>no")...).expectCount("main em", 0)
}

func TestBadAPIRequestsNameTheCause(t *testing.T) {
	d := start(t, settings{})
	v, run := d.visitor(), safeRun("LEASE_OVERRUN")
	for _, token := range []string{"0", "-1", "abc", "4.5", "1e3", "9000000000000001", "99999999999999999999", "%00"} {
		v.post(run+"?firstToken="+token).expectProblem(http.StatusBadRequest, "first token", "from 1 to")
	}
	for query, cause := range map[string]string{
		"firstToken=": "one value", "firstToken=1&firstToken=2": "one value", "firsttoken=5": `"firsttoken"`, "firstToken=%zz": "encoded",
	} {
		v.post(run+"?"+query).expectProblem(http.StatusBadRequest, cause)
	}
	v.send(http.MethodPost, run, strings.NewReader(`{"firstToken": 5}`)).expectProblem(http.StatusBadRequest, "?firstToken=N")

	large := strings.Repeat(" ", 64<<10+1)
	v.send(http.MethodPost, run, strings.NewReader(large)).expectProblem(http.StatusRequestEntityTooLarge, "64 KiB")
	chunked := io.MultiReader(strings.NewReader(large))
	v.send(http.MethodPost, run, chunked).expectProblem(http.StatusRequestEntityTooLarge, "64 KiB")

	v.get(run).expectProblem(http.StatusMethodNotAllowed, "POST")
	v.get("/api/job-safety/nothing").expectProblem(http.StatusNotFound)
	if n := d.worlds.opened.Load(); n != 0 {
		t.Errorf("refused requests made %d runs", n)
	}
	v.send(http.MethodPost, run, strings.NewReader("{ }\n")).expect(http.StatusOK)
}

func TestBodyThatIsCutShortIsTheCallersFault(t *testing.T) {
	d := start(t, settings{})
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, d.server.URL+safeRun("LEASE_OVERRUN"), iotest.ErrReader(io.ErrUnexpectedEOF))
	answer := httptest.NewRecorder()
	d.handler.ServeHTTP(answer, request)
	reply{t, "a broken body", answer.Code, answer.Header(), answer.Body.String()}.expectProblem(http.StatusBadRequest, "body")
}

func TestAVisitorWaitsForAFreeSlot(t *testing.T) {
	t.Parallel()
	d := start(t, settings{liveRuns: 1})
	v := d.visitor()
	executing, release := make(chan struct{}), make(chan struct{})
	d.worlds.onNextOpen(func() error {
		close(executing)
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return nil
	})
	var first sync.WaitGroup
	first.Go(func() { v.post(safeRun("LEASE_OVERRUN")).expect(http.StatusOK) })
	<-executing

	for range 4 {
		first.Go(func() {
			d.visitor().get("/flow/LEASE_OVERRUN?step=2").expect(http.StatusOK).expectText(".position", "Step 2 of")
		})
	}
	close(release)
	first.Wait()
}
