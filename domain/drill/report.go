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

// Report is a judged drill. docs/lab/drill.md explains each field.
type Report struct {
	Mode            gate.Mode `json:"mode"`
	Seed            int64     `json:"seed"`
	Workers         int       `json:"workers"`
	Seconds         float64   `json:"seconds"`
	StoppedEarly    bool      `json:"stoppedEarly"`
	LeaseTTLSeconds float64   `json:"leaseTtlSeconds"`

	Commits                  int `json:"commits"`
	StaleRejected            int `json:"staleRejected"`
	StaleCutOff              int `json:"staleCutOff"`
	Effects                  int `json:"effects"`
	EffectsInReview          int `json:"effectsInReview"`
	EffectsInReviewUnapplied int `json:"effectsInReviewUnapplied"`

	StaleWrites      int `json:"staleWrites"`
	LostUpdates      int `json:"lostUpdates"`
	DuplicateTicks   int `json:"duplicateTicks"`
	LostCommits      int `json:"lostCommits"`
	PhantomCommits   int `json:"phantomCommits"`
	DuplicateEffects int `json:"duplicateEffects"`
	LostEffects      int `json:"lostEffects"`

	Faults            Tally          `json:"faults"`
	Takeover          []Distribution `json:"takeover"`
	TakeoverHistogram []Bin          `json:"takeoverHistogram"`

	Verdict        invariant.Verdict     `json:"verdict"`
	Doubts         []string              `json:"doubts"`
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
