package drill

import (
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
)

// Evidence is what a drill leaves behind.
type Evidence struct {
	// From PostgreSQL and the provider, once every worker has gone.
	Counters []Counter
	Rows     []Row
	Outbox   map[string]engine.EffectState // by the effect's key
	Ledger   []string                      // the key of each effect that was applied, as often as it was

	// The engine's own records. UNSAFE workers leave none.
	Recorded   map[string]int     // the parts of each request that have committed
	Executions map[Execution]bool // those that committed something

	// The attempts that were told that they had committed, and those that were told that they had not.
	Acknowledged, Denied                          []string
	StaleRejected, StaleCutOff, AuthorityRejected int

	Elapsed      time.Duration
	StoppedEarly bool
	Faults       Tally
	Takeovers    []Takeover
	Doubts       []string // what went wrong with the drill itself
}

// Row is what a commit wrote beside its counter, in the same statement.
type Row struct {
	Attempt, Worker string
	Request         string // the job, its tenant, and its tick or trigger key
	Part            int    // from 0; a request in batches has several
	Effect          string // the key of the effect that it asked for, or ""
	Careful         bool   // that effect is for the provider that deduplicates
	Counter         int
	Read, Wrote     int          // the counter's versions
	Token           engine.Token // 0 if its worker has none

	Believed engine.Authority    // when it read
	Current  invariant.Authority // when it committed
}

// Execution identifies one in the engine's history.
type Execution struct {
	Request string
	Token   engine.Token
}
