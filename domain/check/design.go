package check

// DesignID names one of the well-known designs.
type DesignID string

// The well-known designs.
const (
	RedisLock         DesignID = "redis-lock"
	UniqueKey         DesignID = "unique-key"
	VersionCheck      DesignID = "version-check"
	TokenAtWrite      DesignID = "token"
	UniqueInsert      DesignID = "unique-insert"
	RowLock           DesignID = "row-lock"
	AdvisoryLock      DesignID = "advisory-lock"
	AdvisoryElsewhere DesignID = "advisory-lock-elsewhere"
	RowLease          DesignID = "row-lease"
	NewKey            DesignID = "new-key"
	StableKey         DesignID = "stable-key"
	MarkFirst         DesignID = "mark-first"
	Library           DesignID = "library"
)

// Design is a well-known way to write a job, as a few lines of Go that are built into the binary.
type Design struct {
	ID      DesignID
	Title   string
	Summary string
	Code    string
}

// DesignResult is a design and how far its check has come.
type DesignResult struct {
	Design
	// Report is nil until the design has been checked.
	Report *Report
	// Progress is set while it is being checked.
	Progress *Progress
}

// Outcome finds the result of a case. It is false if the design has nothing that the fault could hit.
func (r Report) Outcome(c Case) (Outcome, bool) {
	for _, o := range r.Outcomes {
		if o.Case == c {
			return o, true
		}
	}
	return Outcome{}, false
}

// Survey is the table of the well-known designs against the faults.
type Survey struct {
	Designs []DesignResult
	Running bool
	// Err is why the last attempt to fill the table stopped.
	Err error
}

// Surveyor fills the table.
type Surveyor interface {
	// Survey returns at once, and has the rest worked out in the background. It fails if the gate is closed.
	Survey() (Survey, error)
}
