package narrate

import (
	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
)

var questions = map[engine.Check]string{
	engine.CheckFence:      "incoming token > last accepted fence",
	engine.CheckNewest:     "incoming token > claimed token",
	engine.CheckClaimant:   "my token and owner = the claim's",
	engine.CheckOnce:       "the tick is still open",
	engine.CheckMembership: "the tenant's status and revision are unchanged",
	engine.CheckRegion:     "my region and epoch = the write home's",
	engine.CheckVersion:    "minimum writer ≤ my version ≤ checkpoint schema",
	engine.CheckCheckpoint: "the checkpoint's schema ≤ my version",
	engine.CheckEpoch:      "epoch at my claim = namespace epoch",
}

// Question is the comparison in words.
func Question(c lab.Comparison) string { return questions[c.Check] }

// Answer says how the comparison came out, and whether that counted.
func Answer(c lab.Comparison) string {
	switch {
	case c.Holds && c.Enforced:
		return "true"
	case c.Enforced:
		return "false"
	case c.Holds:
		return "true, not checked"
	}
	return "false, not checked"
}
