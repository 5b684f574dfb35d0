package frozen

// A trial is one row of the comparison.
type trial struct {
	contender *contender
	use       string // the guards, in the table's words
	guards    guard
	frozen    point
	successor plan
	want      outcome
}

// A guard is a choice that the author of the job makes. They combine as bits.
type guard uint

const (
	rowLock        guard = 1 << iota // read FOR UPDATE, in the transaction that writes
	idleLimit                        // PostgreSQL ends a transaction that stays idle
	versionCheck                     // write only if the row is as it was read
	uniqueKey                        // a constraint refuses the same task twice
	fencingToken                     // write only with a token above the last one written
	lateExtend                       // redsync: check the lock before COMMIT, not before the write
	attemptCheck                     // River: roll back unless JobCompleteTx completed this attempt
	ignoreCtx                        // go on after the job's context has ended
	writeOutside                     // jobsafety: write through the pool, not in Commit
	repeatableRead                   // DBOS: the step's isolation level
)

func (g guard) has(other guard) bool { return g&other != 0 }

// A point is a place at which a worker can be held.
type point string

const (
	beforeRead   point = "before its read"
	afterRead    point = "after its read"
	afterExtend  point = "after `Extend`"
	beforeCommit point = "before `COMMIT`"
	beforeWork   point = "before `Work`"
)

// A plan is how far the successor is to get before the holder is thawed.
type plan string

const (
	doBoth plan = "did A and B"
	onlyB  plan = "did B"
	readA  plan = "has read for A"
)

var (
	correct      = outcome{counter: 11}
	correctLater = outcome{counter: 11, blocked: true}
	overwritten  = outcome{counter: 10, twice: true, stale: true}
	bothWroteA   = outcome{counter: 11, twice: true, stale: true}
)

var trials = []trial{
	{redsyncLock, "`Extend`", 0, afterRead, doBoth, correct},
	{redsyncLock, "`Extend`", 0, afterExtend, doBoth, overwritten},
	{redsyncLock, "`Extend` just before `COMMIT`", lateExtend, beforeCommit, doBoth, outcome{counter: 11, twice: true, stale: true, blocked: true}},
	{redsyncLock, "`Extend`, unique key", uniqueKey, afterExtend, doBoth, correct},
	{redsyncLock, "`Extend`, unique key", uniqueKey, afterExtend, onlyB, outcome{counter: 10, stale: true}},
	{redsyncLock, "`Extend`, fencing token", fencingToken, afterExtend, doBoth, correct},
	{redsyncLock, "`Extend`, fencing token", fencingToken, afterExtend, readA, bothWroteA},
	{redsyncLock, "`Extend`, version check", versionCheck, afterExtend, doBoth, correct},
	{redsyncLock, "`Extend`, version check", versionCheck, afterExtend, onlyB, correct},
	{redsyncLock, "`Extend`, version check", versionCheck, afterExtend, readA, correct},
	{redsyncLock, "`Extend`, row lock", rowLock, afterExtend, doBoth, correctLater},
	{redsyncLock, "`Extend`, row lock, idle limit", rowLock | idleLimit, afterExtend, doBoth, correct},

	{riverQueue, "Context", 0, afterRead, doBoth, correct},
	{riverQueue, "Context", 0, beforeCommit, doBoth, correctLater},
	{riverQueue, "Context, idle limit", idleLimit, beforeCommit, doBoth, correct},
	{riverQueue, "Context, row lock", rowLock, afterRead, doBoth, correctLater},
	{riverQueue, "Context, row lock", rowLock, beforeWork, doBoth, outcome{counter: 21, twice: true}},
	{riverQueue, "Context, unique key", uniqueKey, beforeWork, doBoth, correct},
	{riverQueue, "Context, attempt check", attemptCheck, beforeWork, doBoth, correct},
	{riverQueue, "No context", ignoreCtx, afterRead, doBoth, overwritten},
	{riverQueue, "No context", ignoreCtx, afterRead, readA, bothWroteA},
	{riverQueue, "No context, attempt check", ignoreCtx | attemptCheck, afterRead, doBoth, correct},
	{riverQueue, "No context, attempt check", ignoreCtx | attemptCheck, afterRead, readA, correct},

	{dbosWorkflow, "The defaults", 0, afterRead, doBoth, correct},
	{dbosWorkflow, "The defaults", 0, afterRead, readA, correct},
	{dbosWorkflow, "The defaults", 0, beforeCommit, doBoth, correctLater},
	{dbosWorkflow, "The defaults", 0, afterRead, onlyB, outcome{counter: 10, stale: true}},
	{dbosWorkflow, "Repeatable read", repeatableRead, afterRead, onlyB, correct},

	{plainSQL, "Row lock", rowLock, afterRead, doBoth, correctLater},
	{plainSQL, "Row lock, idle limit", rowLock | idleLimit, afterRead, doBoth, correct},

	{fencedJob, "No context", ignoreCtx, beforeRead, doBoth, correct},
	{fencedJob, "No context", ignoreCtx, afterRead, doBoth, correct},
	{fencedJob, "No context", ignoreCtx, afterRead, onlyB, correct},
	{fencedJob, "No context", ignoreCtx, afterRead, readA, correct},
	{fencedJob, "No context", ignoreCtx, beforeCommit, doBoth, correct},
	{fencedJob, "No context, writes outside `Commit`", ignoreCtx | writeOutside, afterRead, doBoth, overwritten},
}
