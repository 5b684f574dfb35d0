package drill

import (
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Evidence is what a drill leaves behind.
type Evidence struct {
	// From PostgreSQL and the provider, once every worker has gone.
	Counters []Counter
	Rows     []Row
	Outbox   map[string]engine.EffectState // by the effect's key
	Ledger   []string                      // the key of each effect that was applied, as often as it was

	// The attempts that were told that they had committed, and those that were told that they had not.
	Acknowledged, Denied       []string
	StaleRejected, StaleCutOff int

	Elapsed      time.Duration
	StoppedEarly bool
	Faults       Tally
	Takeovers    []Takeover
	Doubts       []string // what went wrong with the drill itself
}

// Row is what a commit wrote beside its counter, in the same statement.
type Row struct {
	Attempt, Worker string
	Request         string // the job and its tick or trigger key
	Effect          string // the key of the effect that it asked for, or ""
	Careful         bool   // that effect is for the provider that deduplicates
	Counter         int
	Read, Wrote     int // the counter's versions
	Token           engine.Token
}
