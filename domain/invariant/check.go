package invariant

import (
	"fmt"
	"slices"
)

// Name identifies an invariant.
type Name string

// The invariants.
const (
	NoStaleWrite     Name = "No stale write"
	CurrentAuthority Name = "Current authority"
	OncePerTick      Name = "Once per tick"
	AllOrNothing     Name = "All or nothing"
	EffectOnce       Name = "Effect once"
	NoLockOut        Name = "No lock-out"
	Progress         Name = "Progress"
)

// Invariant is a rule that every history must keep.
type Invariant struct {
	Name  Name
	Rule  string
	check func(History) []Violation
}

// All lists the invariants in the order in which they are reported.
func All() []Invariant {
	return []Invariant{
		{NoStaleWrite, "Nothing else commits to a resource between a commit's read and the commit.", noStaleWrite},
		{CurrentAuthority, "Each commit has the current membership, region, version and epoch.", currentAuthority},
		{OncePerTick, "A tick or trigger commits at most once.", oncePerTick},
		{AllOrNothing, "Business state, checkpoint, execution and outbox agree.", allOrNothing},
		{EffectOnce, "An effect is applied at most once, only after its commit, and is never forgotten.", effectOnce},
		{NoLockOut, "A rightful lease holder loses on its token only to a later claim.", noLockOut},
		{Progress, "Once all leases have expired, a fresh worker commits on its first attempt, and no effect stays open.", progress},
	}
}

// Violation is one breach, with the steps that show it.
type Violation struct {
	Invariant   Name   `json:"invariant"`
	Steps       []int  `json:"steps"`
	Explanation string `json:"explanation"`
	Cause       Moment `json:"-"` // the event that broke the rule
}

// Verdict sums up a history's violations.
type Verdict string

// The verdicts.
const (
	Held     Verdict = "HELD"
	Violated Verdict = "VIOLATED"
)

// Check returns every violation in h.
func Check(h History) []Violation {
	found := []Violation{}
	for _, invariant := range All() {
		for _, v := range invariant.check(h) {
			v.Invariant = invariant.Name
			found = append(found, v)
		}
	}
	return found
}

// VerdictOf is Held if there are no violations.
func VerdictOf(violations []Violation) Verdict {
	if len(violations) > 0 {
		return Violated
	}
	return Held
}

// violation names the event that broke a rule, and the other events that show it.
func violation(cause Moment, others []Moment, format string, args ...any) Violation {
	steps := []int{}
	for _, m := range append([]Moment{cause}, others...) {
		if m.Happened() {
			steps = append(steps, m.Step)
		}
	}
	slices.Sort(steps)
	return Violation{Steps: slices.Compact(steps), Explanation: fmt.Sprintf(format, args...), Cause: cause}
}
