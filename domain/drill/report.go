package drill

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/invariant"
)

// Inconclusive is the verdict on a drill that found no violation, but has not earned [invariant.Held].
const Inconclusive invariant.Verdict = "INCONCLUSIVE"

// Report is a judged drill, and its JSON.
type Report struct {
	Mode            gate.Mode `json:"mode"`
	Seed            int64     `json:"seed"`
	Workers         int       `json:"workers"`
	Seconds         float64   `json:"seconds"`
	StoppedEarly    bool      `json:"stoppedEarly"` // before the duration was up; the verdict covers only Seconds
	LeaseTTLSeconds float64   `json:"leaseTtlSeconds"`

	Commits                  int `json:"commits"`                  // business rows
	StaleRejected            int `json:"staleRejected"`            // commits that reached the fence, and were refused there
	StaleCutOff              int `json:"staleCutOff"`              // superseded commits whose transaction had failed before the fence
	AuthorityRejected        int `json:"authorityRejected"`        // commits refused for their tenant or version
	Effects                  int `json:"effects"`                  // that the rows asked for
	EffectsInReview          int `json:"effectsInReview"`          // left for a person, since the blind provider may have applied them
	EffectsInReviewUnapplied int `json:"effectsInReviewUnapplied"` // those of them that happen only if that person resends them

	StaleWrites         int `json:"staleWrites"`         // commits that overwrote another
	LostUpdates         int `json:"lostUpdates"`         // increments that the counters lack
	UnauthorizedCommits int `json:"unauthorizedCommits"` // of a tenant that had changed, or a version that was excluded
	DuplicateTicks      int `json:"duplicateTicks"`      // further commits of a tick, key or batch
	LostCommits         int `json:"lostCommits"`         // acknowledged, and without a row
	PhantomCommits      int `json:"phantomCommits"`      // denied, and with a row
	DuplicateEffects    int `json:"duplicateEffects"`    // further applications
	LostEffects         int `json:"lostEffects"`         // neither applied nor still owed

	Faults            Tally          `json:"faults"`
	Takeover          []Distribution `json:"takeover"`          // ALL, and then each other group that is not empty
	TakeoverHistogram []Bin          `json:"takeoverHistogram"` // in bins of a quarter TTL

	Invariants     []invariant.Name      `json:"invariants"` // those that were judged
	Verdict        invariant.Verdict     `json:"verdict"`
	Doubts         []string              `json:"doubts"` // what would keep the verdict from HELD
	ViolationCount int                   `json:"violationCount"`
	Violations     []invariant.Violation `json:"violations"` // the first few of each invariant
}

// Figure is a count with its name.
type Figure struct {
	Label string
	Count int
}

// Work is what the workers got done, and what was kept from doing harm.
func (r Report) Work() []Figure {
	return []Figure{
		{"Commits", r.Commits},
		{"Stale commits refused by the fence", r.StaleRejected},
		{"Stale commits cut off before it", r.StaleCutOff},
		{"Commits refused for their tenant or version", r.AuthorityRejected},
		{"Effects", r.Effects},
		{"Effects left for manual review", r.EffectsInReview},
		{"Effects in review that were never applied", r.EffectsInReviewUnapplied},
	}
}

// Harm lists the counts that must be zero.
func (r Report) Harm() []Figure {
	return []Figure{
		{"Stale writes", r.StaleWrites},
		{"Lost updates", r.LostUpdates},
		{"Commits without authority", r.UnauthorizedCommits},
		{"Duplicate ticks", r.DuplicateTicks},
		{"Acknowledged commits that are gone", r.LostCommits},
		{"Denied commits that landed", r.PhantomCommits},
		{"Duplicate effects", r.DuplicateEffects},
		{"Lost effects", r.LostEffects},
	}
}

// Conclusion is the verdict in a sentence.
func (r Report) Conclusion() string {
	scale := fmt.Sprintf("%s and %s", counted(r.Commits, "commit"), counted(r.Faults.Total(), "fault"))
	switch r.Verdict {
	case invariant.Held:
		return "Nothing was lost, duplicated or stale in " + scale + "."
	case invariant.Violated:
		return counted(r.ViolationCount, "violation") + " in " + scale + "."
	default:
		return "No violation was found in " + scale + ", but that shows too little."
	}
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Thousands(n) + " " + noun + "s"
}

// Thousands groups digits with commas.
func Thousands(n int) string {
	digits, negative := strings.CutPrefix(strconv.Itoa(n), "-")
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}
