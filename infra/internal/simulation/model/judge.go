package model

import (
	"cmp"
	"fmt"
	"slices"
)

// Rule is a guarantee that a history can break.
type Rule string

// The rules.
const (
	OneOutcome    Rule = "every tick that fell due has exactly one outcome"
	TrueOutcome   Rule = "an outcome says what happened"
	NoLoss        Rule = "a tick is missed or given up only as its job's policy allows"
	OnceOnly      Rule = "no tick, key or batch lands twice"
	NoLostUpdate  Rule = "no update is lost"
	Permitted     Rule = "nothing lands that is paused or excluded"
	KeysKept      Rule = "a key lasts as long as its writer was told"
	EffectOnce    Rule = "every committed effect reaches its own destination once, in order"
	NoOtherEffect Rule = "no other effect is sent"
	OneReceipt    Rule = "a receipt's callback lands once"
	FairReview    Rule = "an effect waits in review only if nothing else is safe"
	Drains        Rule = "once faults stop, everything drains"
)

// Violation is one breach of a rule.
type Violation struct {
	Rule Rule
	Text string
}

func (v Violation) String() string { return string(v.Rule) + ": " + v.Text }

// Verdict is what a history amounts to.
type Verdict struct {
	Violations []Violation
	// Seen counts the results that were judged, such as ticks of each outcome.
	Seen map[string]int
}

type judge struct {
	History
	Verdict
	lineup   Lineup
	landings map[Unit][]Landing
	records  map[Unit][]Record
}

// Judge takes the history of a life that has ended.
func Judge(h History) Verdict {
	j := &judge{History: h, Verdict: Verdict{Seen: map[string]int{}}, landings: map[Unit][]Landing{}, records: map[Unit][]Record{}}
	for _, change := range h.Replicas {
		j.lineup.Apply(change)
	}
	for _, l := range h.Landings {
		j.landings[l.Unit] = append(j.landings[l.Unit], l)
	}
	for _, r := range h.Records {
		j.records[r.Unit] = append(j.records[r.Unit], r)
	}
	j.judgeLandings()
	j.judgeRecords()
	j.judgeTicks()
	j.judgeEffects()
	slices.SortFunc(j.Violations, func(a, b Violation) int { return cmp.Compare(a.String(), b.String()) })
	return j.Verdict
}

func (j *judge) breach(rule Rule, format string, args ...any) {
	j.Violations = append(j.Violations, Violation{rule, fmt.Sprintf(format, args...)})
}
