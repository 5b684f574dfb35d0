package trace

// Verdict is what a run amounts to.
type Verdict struct {
	Result   Result
	Final    bool     // no step is left that could change it
	Summary  string   // a sentence on the result as a whole, or ""
	Figures  []Figure // the score
	Findings []Finding
}

// Result is a verdict in one word.
type Result string

// The results.
const (
	Held         Result = "HELD"
	Violated     Result = "VIOLATED"
	Inconclusive Result = "INCONCLUSIVE"
)

// Figure is one line of the score: what a run without faults gives, beside what this one gave.
type Figure struct {
	Name          string
	Expected, Got string
	Wrong         bool   // the difference is damage, and not merely work that is still to be done
	Note          string // such as "waiting in the outbox", or ""
}

// Finding is one broken rule.
type Finding struct {
	Rule        string
	Explanation string
	Step        int   // the step that broke it, from 1
	Steps       []int // every step that the explanation mentions, in order
}
