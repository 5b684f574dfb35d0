package drill_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
)

// sound is the evidence of n serial commits to one counter, each acknowledged and with an effect that was applied.
func sound(n int) drill.Evidence {
	e := drill.Evidence{Counters: []drill.Counter{{Number: 1, Value: n, Version: n}}, StaleRejected: 1}
	e.Outbox, e.Recorded, e.Executions = map[string]engine.EffectState{}, map[string]int{}, map[drill.Execution]bool{}
	for i := range n {
		attempt, key := fmt.Sprint("attempt-", i), fmt.Sprint("add/", i)
		e.Rows = append(e.Rows, drill.Row{Attempt: attempt, Worker: "w", Request: key, Effect: key, Counter: 1, Read: i, Wrote: i + 1})
		e.Acknowledged, e.Ledger, e.Outbox[key] = append(e.Acknowledged, attempt), append(e.Ledger, key), engine.EffectConfirmed
	}
	return e
}

func TestEachHarmIsFoundAndCountedOnItsOwn(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*drill.Evidence)
		harm  []drill.Figure
		says  string
	}{
		"a stale write": {
			func(e *drill.Evidence) { e.Rows[4].Read, e.Counters[0].Value = 1, 2 },
			[]drill.Figure{{"Stale writes", 1}, {"Lost updates", 3}}, "read at step 1 and committed at step 5",
		},
		"a commit of a tenant that had been removed and added again": {
			func(e *drill.Evidence) {
				e.Rows[2].Believed, e.Rows[2].Current = engine.Authority{Tenant: "acme", Revision: 1}, invariant.Authority{Active: true, Revision: 3}
			},
			[]drill.Figure{{"Commits without authority", 1}}, "at revision 3, not 1",
		},
		"a commit below the minimum writer": {
			func(e *drill.Evidence) {
				e.Rows[2].Believed.Version, e.Rows[2].Current = 1, invariant.Authority{MinWriter: 2, CheckpointSchema: 2}
			},
			[]drill.Figure{{"Commits without authority", 1}}, "the minimum writer was v2",
		},
		"a batch that landed twice": {
			func(e *drill.Evidence) {
				e.Rows[1].Request, e.Rows[1].Part, e.Rows[2].Request, e.Rows[2].Part = "add/0", 1, "add/0", 1
			},
			[]drill.Figure{{"Duplicate ticks", 1}}, "committed part 2 of add/0 at step 3",
		},
		"a row without the engine's record": {
			func(e *drill.Evidence) {
				e.Rows[1].Token, e.Executions[drill.Execution{Request: "add/1", Token: 7}] = 7, true
			},
			nil, "without its checkpoint",
		},
		"a row without an execution": {
			func(e *drill.Evidence) { e.Rows[1].Token, e.Recorded["add/1"] = 7, 1 },
			nil, "without its execution row",
		},
		"a record without its row": {
			func(e *drill.Evidence) { e.Recorded["add/1"] = 2 },
			nil, "has part 2 of add/1 as committed",
		},
		"a counter that is behind its rows": {
			func(e *drill.Evidence) { e.Counters[0].Value = 4 },
			[]drill.Figure{{"Lost updates", 1}}, "stands at 4 after 5 commits",
		},
		"a key that committed twice": {
			func(e *drill.Evidence) { e.Rows[3].Request = "add/0" },
			[]drill.Figure{{"Duplicate ticks", 1}}, "committed add/0 at step 4",
		},
		"an acknowledged commit that a crash undid": {
			func(e *drill.Evidence) { e.Acknowledged = append(e.Acknowledged, "attempt-9") },
			[]drill.Figure{{"Acknowledged commits that are gone", 1}}, "attempt-9 was told that it had committed",
		},
		"a commit that landed after its worker had given up": {
			func(e *drill.Evidence) { e.Denied = []string{"attempt-2", "attempt-9"} },
			[]drill.Figure{{"Denied commits that landed", 1}}, "attempt-2 was told that it had not",
		},
		"an effect that was applied again": {
			func(e *drill.Evidence) { e.Ledger = append(e.Ledger, "add/1") },
			[]drill.Figure{{"Duplicate effects", 1}}, "applied add/1 at step 2, and again at step 6",
		},
		"an effect that was confirmed and not applied": {
			func(e *drill.Evidence) { e.Ledger = e.Ledger[1:] },
			[]drill.Figure{{"Lost effects", 1}}, "never applied",
		},
		"an effect that nobody has": {
			func(e *drill.Evidence) { e.Ledger, e.Outbox = e.Ledger[1:], nil },
			[]drill.Figure{{"Lost effects", 1}}, "neither applied nor stored",
		},
		"an effect without a commit": {
			func(e *drill.Evidence) { e.Ledger = append(e.Ledger, "add/9") },
			nil, "before any commit had asked for it",
		},
	} {
		t.Run(name, func(t *testing.T) {
			evidence := sound(5)
			c.spoil(&evidence)
			report := drill.Judge(drill.Options{}, evidence)
			if harm := slices.DeleteFunc(report.Harm(), func(f drill.Figure) bool { return f.Count == 0 }); !slices.Equal(harm, c.harm) {
				t.Errorf("the harm is %v, want %v", harm, c.harm)
			}
			if said := fmt.Sprint(report.Violations); report.Verdict != invariant.Violated || !strings.Contains(said, c.says) {
				t.Errorf("%s with %s; want a violation that says %q", report.Verdict, said, c.says)
			}
		})
	}
}

func TestHeldHasToBeEarned(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*drill.Evidence)
		verdict invariant.Verdict
	}{
		"sound":                     {func(*drill.Evidence) {}, invariant.Held},
		"an effect in review":       {func(e *drill.Evidence) { e.Ledger, e.Outbox["add/0"] = e.Ledger[1:], engine.EffectInReview }, invariant.Held},
		"applied without an outbox": {func(e *drill.Evidence) { e.Outbox = nil }, invariant.Held},
		"no effect asked for":       {func(e *drill.Evidence) { *e = sound(0) }, invariant.Held},
		"nobody refused":            {func(e *drill.Evidence) { e.StaleRejected, e.StaleCutOff = 0, 3 }, drill.Inconclusive},
		"not drained":               {func(e *drill.Evidence) { e.Ledger, e.Outbox["add/0"] = e.Ledger[1:], engine.EffectUnknown }, drill.Inconclusive},
		"a counter locked out":      {func(e *drill.Evidence) { e.Doubts = []string{"stuck"} }, drill.Inconclusive},
		"harm despite a doubt":      {func(e *drill.Evidence) { e.Doubts, e.Counters[0].Value = []string{"stuck"}, 0 }, invariant.Violated},
	} {
		evidence := sound(5)
		c.change(&evidence)
		report := drill.Judge(drill.Options{}, evidence)
		if report.Verdict != c.verdict || (len(report.Doubts) == 0) != (c.verdict == invariant.Held) {
			t.Errorf("%s: %s with doubts %q, want %s", name, report.Verdict, report.Doubts, c.verdict)
		}
	}
}

func TestReviewIsNoSubstituteForDelivery(t *testing.T) {
	for name, c := range map[string]struct {
		inReview, unapplied int // of five, from the first
		careful             bool
		doubt               string
	}{
		"some of the blind provider's":  {3, 2, false, ""},
		"one of the careful provider's": {1, 0, true, "left 1 effect for review that it could have resent"},
		"all, unsent":                   {5, 5, false, "asked for 5 effects, and none was confirmed"},
		"all, applied":                  {5, 0, false, "none was confirmed"},
	} {
		e := sound(5)
		e.Ledger, e.Rows[0].Careful, e.Rows[4].Careful = e.Ledger[c.unapplied:], c.careful, c.inReview < 5
		for _, row := range e.Rows[:c.inReview] {
			e.Outbox[row.Effect] = engine.EffectInReview
		}
		want := drill.Inconclusive
		if c.doubt == "" {
			want = invariant.Held
		}
		r := drill.Judge(drill.Options{}, e)
		if r.Verdict != want || !strings.Contains(fmt.Sprint(r.Doubts), c.doubt) || r.EffectsInReview != c.inReview || r.EffectsInReviewUnapplied != c.unapplied {
			t.Errorf("%s: %s with doubts %q; %d in review, %d of them unapplied", name, r.Verdict, r.Doubts, r.EffectsInReview, r.EffectsInReviewUnapplied)
		}
	}
}

func TestALongHistoryGivesAShortReport(t *testing.T) {
	const commits = 50_000
	evidence := sound(commits)
	for i := range evidence.Rows {
		evidence.Rows[i].Read = 0
	}
	r := drill.Judge(drill.Options{}, evidence)
	if want := "49,999 violations in 50,000 commits and 0 faults."; r.Conclusion() != want {
		t.Errorf("the conclusion is %q, want %q", r.Conclusion(), want)
	}
	if r.StaleWrites != commits-1 || r.ViolationCount != commits-1 || len(r.Violations) != 3 {
		t.Errorf("%d stale writes, %d violations, %d spelled out", r.StaleWrites, r.ViolationCount, len(r.Violations))
	}
}

func BenchmarkJudge(b *testing.B) {
	evidence := sound(500_000)
	for b.Loop() {
		drill.Judge(drill.Options{}, evidence)
	}
}

func TestNoTakeoverIsDropped(t *testing.T) {
	var e drill.Evidence
	for took := drill.LeaseTTL; took < 2*drill.LeaseTTL; took += drill.LeaseTTL / 10 {
		e.Takeovers = append(e.Takeovers, drill.Takeover{Kind: drill.FreezeHolding, Counter: 1, Took: took})
	}
	e.Takeovers = append(e.Takeovers,
		drill.Takeover{Kind: drill.FreezeInTransaction, Counter: 1, Took: 9 * drill.LeaseTTL, ThawedFirst: true, Disturbed: true},
		drill.Takeover{Kind: drill.KillHolding, Counter: drill.TickCounter})
	report := drill.Judge(drill.Options{}, e)

	slow := drill.Distribution{N: 1, Min: new(9.0), P50: new(9.0), P90: new(9.0), P99: new(9.0), Max: new(9.0), ThawedFirst: 1}
	named := func(group drill.Group, d drill.Distribution) drill.Distribution {
		d.Group = group
		return d
	}
	want := []drill.Distribution{
		{Group: "ALL", N: 11, Min: new(1.0), P50: new(1.5), P90: new(1.9), P99: new(9.0), Max: new(9.0), ThawedFirst: 1, Never: 1},
		{Group: "FREEZE_HOLDING", N: 10, Min: new(1.0), P50: new(1.4), P90: new(1.8), P99: new(1.9), Max: new(1.9)},
		named("FREEZE_IN_TRANSACTION", slow),
		{Group: "KILL_HOLDING", Never: 1},
		{Group: "WITH_TRIGGERS", N: 11, Min: new(1.0), P50: new(1.5), P90: new(1.9), P99: new(9.0), Max: new(9.0), ThawedFirst: 1},
		{Group: "TICKS_ONLY", Never: 1},
		{Group: "NO_SERVER_FAULT", N: 10, Min: new(1.0), P50: new(1.4), P90: new(1.8), P99: new(1.9), Max: new(1.9), Never: 1},
		named("SERVER_FAULT", slow),
	}
	if diff := cmp.Diff(want, report.Takeover); diff != "" {
		t.Error(diff)
	}
	bins := slices.DeleteFunc(report.TakeoverHistogram, func(b drill.Bin) bool { return b.N == 0 })
	if want := []drill.Bin{{1, 3}, {1.25, 2}, {1.5, 3}, {1.75, 2}, {3, 1}}; !slices.Equal(bins, want) {
		t.Errorf("the histogram is %v, want %v", bins, want)
	}
}

func TestNoTakeoverIsNotAnInstantOne(t *testing.T) {
	takeover := drill.Judge(drill.Options{}, drill.Evidence{}).Takeover
	const want = `[{"group":"ALL","n":0,"min":null,"p50":null,"p90":null,"p99":null,"max":null,"thawedFirst":0,"never":0}]`
	if got, err := json.Marshal(takeover); err != nil || string(got) != want {
		t.Errorf("the JSON is %s (%v), want %s", got, err, want)
	}
	if cells := strings.Join(takeover[0].Cells(), " "); cells != "- - - - -" {
		t.Errorf("the cells are %s", cells)
	}
}
