package narrate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/trace"
)

// Verdict is the run's score and its broken rules.
func Verdict(r lab.Run) trace.Verdict { return verdict(r, r.Judge()) }

func verdict(r lab.Run, judgement lab.Judgement) trace.Verdict {
	v := trace.Verdict{Result: trace.Result(judgement.Verdict), Final: r.Finished()}
	v.Figures = append(results(r, judgement), trace.Figure{Name: "Last accepted fence", Got: Fences(r)})
	for _, violation := range judgement.Violations {
		v.Findings = append(v.Findings, trace.Finding{
			Rule: string(violation.Invariant), Explanation: Explanation(r, violation), Step: violation.Cause.Step, Steps: violation.Steps,
		})
	}
	if judgement.Verdict != invariant.Held {
		v.Summary = harm(r, judgement)
	}
	return v
}

// harm says what the broken rules did to the result.
func harm(r lab.Run, judgement lab.Judgement) string {
	if isWrong(results(r, judgement)) {
		return "A rule was broken, and it did damage."
	}
	for _, violation := range judgement.Violations {
		if then := r.Until(violation.Cause.Step); isWrong(results(then, then.Judge())) {
			return fmt.Sprintf("A rule was broken, and the result was wrong after step %d. It has since become the expected one.", violation.Cause.Step)
		}
	}
	blocksWork := func(v invariant.Violation) bool {
		return v.Invariant == invariant.NoLockOut || v.Invariant == invariant.Progress
	}
	if slices.ContainsFunc(judgement.Violations, blocksWork) {
		return "A rule was broken. No data was harmed, but work that should have been done was not."
	}
	return "A rule was broken, but no data was harmed: the result is the expected one."
}

// results compares each stored value and each effect with what was expected.
func results(r lab.Run, judgement lab.Judgement) []trace.Figure {
	return append(valueFigures(r, judgement), effectFigures(r, judgement)...)
}

func isWrong(figures []trace.Figure) bool {
	return slices.ContainsFunc(figures, func(f trace.Figure) bool { return f.Wrong })
}

// Explanation says how a rule was broken. It spells out a worker with a one-letter name, since "A read" looks like an article and a noun.
func Explanation(r lab.Run, violation invariant.Violation) string {
	first, _, _ := strings.Cut(violation.Explanation, " ")
	if len(first) == 1 && slices.Contains(r.WorkerNames(), first) {
		return "Worker " + violation.Explanation
	}
	return violation.Explanation
}

func valueFigures(r lab.Run, judgement lab.Judgement) (figures []trace.Figure) {
	if r.Scenario.CountsEffects() {
		return nil
	}
	rows := slices.Clone(r.Last().After.Summaries)
	main := slices.IndexFunc(rows, func(row lab.SummaryRow) bool { return row.Resource == r.Scenario.Resource })
	rows[0], rows[main] = rows[main], rows[0]
	for _, row := range rows {
		expected := judgement.Expectation.Values[row.Resource]
		figure := trace.Figure{Name: "Stored", Expected: fmt.Sprint(expected), Got: fmt.Sprint(row.Value), Wrong: expected != row.Value}
		if len(rows) > 1 {
			figure.Name += " in " + row.Resource
		}
		figures = append(figures, figure)
	}
	return figures
}

// openEffects says what each unfinished state of the outbox is waiting for.
var openEffects = map[engine.EffectState]string{
	engine.EffectQueued:   "waiting in the outbox",
	engine.EffectInFlight: "a relay has claimed it",
	engine.EffectUnknown:  "the outbox does not know the outcome yet",
	engine.EffectInReview: "waiting for a person to review it",
}

func effectFigures(r lab.Run, judgement lab.Judgement) (figures []trace.Figure) {
	effects := r.History().Effects
	for _, effect := range effects {
		expected, applied := 0, len(effect.Applied)
		if judgement.Expectation.Effects[effect.Key] {
			expected = 1
		}
		figure := trace.Figure{
			Name: "Applied", Expected: fmt.Sprint(expected), Got: fmt.Sprint(applied), Wrong: applied > expected, Note: openEffects[effect.State],
		}
		if len(effects) > 1 || !r.Scenario.CountsEffects() {
			figure.Name += ": " + effect.Key
		}
		switch {
		case applied >= expected, figure.Note != "":
		case effect.InMemory:
			figure.Note = "only in the worker's memory"
		default:
			figure.Wrong, figure.Note = true, "nobody will send it"
		}
		figures = append(figures, figure)
	}
	return figures
}

// ExpectedMeans explains the score's figures.
func ExpectedMeans(r lab.Run) string {
	var sentences []string
	if !r.Scenario.CountsEffects() {
		sentences = append(sentences, "Expected is what this side's commits would have stored had they run one after another, "+
			"leaving out repeats of a tick and commits that should have been refused for lack of authority.")
	}
	if storesTokens(r.Scenario) {
		sentences = append(sentences, "Here a worker stores its own token as the value, so the value shows who wrote last.")
	}
	if r.Scenario.HasEffects() {
		sentences = append(sentences, "Applied counts the lines in the provider's own ledger. One is expected for each effect that a rightful commit asked for.")
	}
	return strings.Join(sentences, " ")
}

func storesTokens(s *scenario.Scenario) bool {
	return slices.ContainsFunc(s.Workers, func(w scenario.Worker) bool { return w.Write.Kind == scenario.SetToken })
}

// Fences is the last accepted token of each name that the workers lock.
func Fences(r lab.Run) string {
	rows := fenceRows(r)
	if len(rows) == 1 {
		return scenario.TokenText(rows[0].Fence)
	}
	texts := make([]string, len(rows))
	for i, row := range rows {
		texts[i] = scenario.TokenText(row.Fence) + " for " + row.Resource
	}
	if slices.Contains(r.Without, scenario.ResourceKey) {
		return strings.Join(texts, ", ") + " (each job has its own)"
	}
	return strings.Join(texts, ", ")
}

// fenceRows has a row for each name that has a counter in Redis, even before its first claim.
func fenceRows(r lab.Run) (rows []lab.ResourceRow) {
	now := r.Last().After
	for _, key := range now.Keys {
		named := func(row lab.ResourceRow) bool { return row.Resource == key.Name }
		if key.Kind == "" && !slices.ContainsFunc(rows, named) {
			row := find(now.Resources, named)
			row.Resource = key.Name
			rows = append(rows, row)
		}
	}
	return rows
}
