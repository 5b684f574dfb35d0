package drill

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
)

// examples bounds the violations of one invariant that a report spells out.
const examples = 3

// Invariants are those that a drill judges. The other two need to know who held each lease at each moment,
// which only the lab does. In their place, a drill has a doubt unless every counter commits again after the last fault.
func Invariants() []invariant.Name {
	return []invariant.Name{invariant.NoStaleWrite, invariant.CurrentAuthority, invariant.OncePerTick, invariant.AllOrNothing, invariant.EffectOnce}
}

// Judge never looks at the mode, and takes no word of the engine's for a commit or an applied effect.
func Judge(options Options, e Evidence) Report {
	j := judge{found: map[invariant.Name]int{}, Report: Report{
		Mode: options.Mode, Seed: options.Seed, Workers: options.Workers,
		Seconds: e.Elapsed.Round(100 * time.Millisecond).Seconds(), StoppedEarly: e.StoppedEarly, LeaseTTLSeconds: LeaseTTL.Seconds(),
		Commits: len(e.Rows), StaleRejected: e.StaleRejected, StaleCutOff: e.StaleCutOff, AuthorityRejected: e.AuthorityRejected, Invariants: Invariants(),
		Faults: Tally{}, Takeover: distributions(e.Takeovers), TakeoverHistogram: histogram(e.Takeovers),
		Doubts: append([]string{}, e.Doubts...), Violations: []invariant.Violation{},
	}}
	for _, d := range Kinds() {
		j.Faults[d.Kind] = e.Faults[d.Kind]
	}
	for _, counter := range e.Counters {
		j.counter(counter, e)
	}
	j.records(e)
	j.answers(e)
	j.effects(e)

	j.Verdict = invariant.VerdictOf(j.Violations)
	if j.Verdict == invariant.Held && e.StaleRejected == 0 {
		j.Doubts = append(j.Doubts, "No stale commit was refused, so no fence was put to the test.")
	}
	if j.Verdict == invariant.Held && len(j.Doubts) > 0 {
		j.Verdict = Inconclusive
	}
	return j.Report
}

type judge struct {
	Report
	found map[invariant.Name]int
}

func (j *judge) add(v invariant.Violation) {
	j.ViolationCount++
	if j.found[v.Invariant]++; j.found[v.Invariant] <= examples {
		j.Violations = append(j.Violations, v)
	}
}

func (j *judge) addf(name invariant.Name, format string, args ...any) {
	j.add(invariant.Violation{Invariant: name, Steps: []int{}, Explanation: fmt.Sprintf(format, args...)})
}

// counter judges one counter's commits. Its versions order them exactly, so they are the steps, and no clock is needed.
func (j *judge) counter(counter Counter, e Evidence) {
	history := invariant.History{Executions: make([]invariant.Execution, 0, counter.Version)}
	for _, row := range e.Rows {
		if row.Counter == counter.Number {
			history.Executions = append(history.Executions, invariant.Execution{
				Worker: row.Worker, Request: row.what(), Token: row.Token, Believed: row.Believed, Current: row.Current,
				Read:      invariant.Moment{Order: 2*row.Read + 1, Step: row.Read},
				Committed: invariant.Moment{Order: 2 * row.Wrote, Step: row.Wrote},
				Stored:    e.stored(row),
			})
		}
	}
	if commits := len(history.Executions); counter.Value != commits {
		j.LostUpdates += max(0, commits-counter.Value)
		j.addf(invariant.NoStaleWrite, "Counter %d stands at %s after %s.", counter.Number, Thousands(counter.Value), counted(commits, "commit"))
	}
	for _, v := range invariant.Check(history) {
		switch v.Invariant {
		case invariant.OncePerTick:
			j.DuplicateTicks++
		case invariant.NoStaleWrite:
			j.StaleWrites++
		case invariant.CurrentAuthority:
			j.UnauthorizedCommits++
		default: // it is a violation all the same
		}
		v.Explanation = fmt.Sprintf("Counter %d: %s", counter.Number, v.Explanation)
		j.add(v)
	}
}

// what is what may commit once.
func (r Row) what() string {
	if r.Part == 0 {
		return r.Request
	}
	return fmt.Sprintf("part %d of %s", r.Part+1, r.Request)
}

// stored looks for the engine's records of a row. A worker without a token has no engine, and so owes none.
func (e Evidence) stored(row Row) invariant.Stored {
	owed := row.Token != 0
	s := invariant.Stored{
		Business: true, Checkpoint: !owed || e.Recorded[row.Request] > row.Part, Execution: !owed || e.Executions[Execution{row.Request, row.Token}],
	}
	if owed && row.Effect != "" {
		if s.EffectsAsked = 1; e.Outbox[row.Effect] != "" {
			s.EffectsStored = 1
		}
	}
	return s
}

// records looks the other way, for what the engine has stored without a row.
func (j *judge) records(e Evidence) {
	parts, effects := map[string]bool{}, map[string]bool{}
	for _, row := range e.Rows {
		parts[row.what()], effects[row.Effect] = true, true
	}
	for _, request := range slices.Sorted(maps.Keys(e.Recorded)) {
		for part := range e.Recorded[request] {
			if what := (Row{Request: request, Part: part}).what(); !parts[what] {
				j.addf(invariant.AllOrNothing, "The engine has %s as committed, but it has no row.", what)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(e.Outbox)) {
		if !effects[key] {
			j.addf(invariant.AllOrNothing, "The outbox has %s, but no row asked for it.", key)
		}
	}
}

// answers holds what each worker was told against the rows.
func (j *judge) answers(e Evidence) {
	stored := make(map[string]bool, len(e.Rows))
	for _, row := range e.Rows {
		stored[row.Attempt] = true
	}
	for _, attempt := range e.Acknowledged {
		if !stored[attempt] {
			j.LostCommits++
			j.addf(invariant.AllOrNothing, "%s was told that it had committed, but its row is gone.", attempt)
		}
	}
	for _, attempt := range e.Denied {
		if stored[attempt] {
			j.PhantomCommits++
			j.addf(invariant.AllOrNothing, "%s was told that it had not committed, but its row is stored.", attempt)
		}
	}
}

// effects holds the ledger against the rows. The step of an application is its line in the ledger.
func (j *judge) effects(e Evidence) {
	effects, careful := map[string]invariant.Effect{}, map[string]bool{}
	for _, row := range e.Rows {
		if row.Effect != "" {
			effects[row.Effect] = invariant.Effect{Committed: invariant.Moment{Order: 1, Step: row.Wrote}}
			careful[row.Effect] = row.Careful
		}
	}
	j.Effects = len(effects)
	for i, key := range e.Ledger {
		effect := effects[key]
		effect.Applied = append(effect.Applied, invariant.Moment{Order: 2 + i, Step: 1 + i})
		effects[key] = effect
	}

	history := invariant.History{Effects: make([]invariant.Effect, 0, len(effects))}
	var open, confirmed, parked int
	for _, key := range slices.Sorted(maps.Keys(effects)) {
		effect := effects[key]
		effect.Key, effect.State = key, e.Outbox[key]
		history.Effects = append(history.Effects, effect)

		j.DuplicateEffects += max(0, len(effect.Applied)-1)
		switch effect.State {
		case engine.EffectInReview:
			j.EffectsInReview++
			if len(effect.Applied) == 0 {
				j.EffectsInReviewUnapplied++
			}
			if careful[key] {
				parked++
			}
		case "", engine.EffectConfirmed: // UNSAFE workers have no outbox
			if len(effect.Applied) == 0 {
				j.LostEffects++
			} else {
				confirmed++
			}
		default: // the provider declines nothing, and nobody abandons anything
			open++
		}
	}
	for _, v := range invariant.Check(history) {
		j.add(v)
	}
	if open > 0 {
		j.Doubts = append(j.Doubts, fmt.Sprintf("The outbox did not drain: it still owes %s.", counted(open, "effect")))
	}
	// Review breaks no invariant, so a relay that sent nothing at all would otherwise pass.
	if parked > 0 {
		j.Doubts = append(j.Doubts, fmt.Sprintf("The relay left %s for review that it could have resent, since the provider deduplicates.", counted(parked, "effect")))
	}
	if j.Effects > 0 && confirmed == 0 {
		j.Doubts = append(j.Doubts, fmt.Sprintf("The commits asked for %s, and none was confirmed.", counted(j.Effects, "effect")))
	}
}
