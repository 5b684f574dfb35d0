package drill

import (
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Kind is a way to hurt a worker or a server.
type Kind string

// The kinds. [Kinds] describes them.
const (
	FreezeHolding       Kind = "FREEZE_HOLDING"
	FreezeInTransaction Kind = "FREEZE_IN_TRANSACTION"
	FreezeAnywhere      Kind = "FREEZE_ANYWHERE"
	KillHolding         Kind = "KILL_HOLDING"
	KillAnywhere        Kind = "KILL_ANYWHERE"
	CutRedis            Kind = "CUT_REDIS"
	CutPostgres         Kind = "CUT_POSTGRES"
	CutProvider         Kind = "CUT_PROVIDER"
	SilenceRedis        Kind = "SILENCE_REDIS"
	SilencePostgres     Kind = "SILENCE_POSTGRES"
	SilenceProvider     Kind = "SILENCE_PROVIDER"
	LoseRedisReply      Kind = "LOSE_REDIS_REPLY"
	LoseCommitReply     Kind = "LOSE_COMMIT_REPLY"
	LoseProviderReply   Kind = "LOSE_PROVIDER_REPLY"
	DelayCommit         Kind = "DELAY_COMMIT"
	RemoveTenant        Kind = "REMOVE_TENANT"
	ExcludeVersion      Kind = "EXCLUDE_VERSION"
	FlushRedis          Kind = "FLUSH_REDIS"
	KillRedis           Kind = "KILL_REDIS"
	CrashPostgres       Kind = "CRASH_POSTGRES"
)

// span is a range of durations.
type span struct{ least, most time.Duration }

var (
	// A holder stays away for at least 1.5 TTL, so that its return cannot shorten a takeover to less than that.
	pastLease = span{LeaseTTL * 3 / 2, LeaseTTL * 5 / 2}
	// A cut may or may not outlast a lease.
	aroundLease = span{LeaseTTL / 5, LeaseTTL * 3 / 2}
	brief       = span{LeaseTTL / 20, LeaseTTL * 2 / 5}
	gaps        = span{150 * time.Millisecond, 600 * time.Millisecond}
)

// Description is what a kind of fault does.
type Description struct {
	Kind   Kind
	Label  string
	Server bool // it hits every worker at once
	lasts  span
}

// Kinds lists every kind, in the order in which they are reported.
func Kinds() []Description {
	return []Description{
		{FreezeHolding, "Frozen between read and commit", false, pastLease},
		{FreezeInTransaction, "Frozen inside its transaction", false, pastLease},
		{FreezeAnywhere, "Frozen wherever it was", false, pastLease},
		{KillHolding, "Killed between read and commit", false, pastLease},
		{KillAnywhere, "Killed wherever it was", false, brief},
		{CutRedis, "Cut off from Redis", false, aroundLease},
		{CutPostgres, "Cut off from PostgreSQL", false, aroundLease},
		{CutProvider, "Cut off from the provider", false, aroundLease},
		{SilenceRedis, "Hearing nothing from Redis", false, pastLease},
		{SilencePostgres, "Hearing nothing from PostgreSQL", false, pastLease},
		{SilenceProvider, "Hearing nothing from the provider", false, pastLease},
		{LoseRedisReply, "Lost a reply from Redis", false, span{}},
		{LoseCommitReply, "Lost the reply to its COMMIT", false, span{}},
		{LoseProviderReply, "Lost a reply from the provider", false, span{}},
		{DelayCommit, "Disconnected, with its COMMIT arriving late", false, brief},
		{RemoveTenant, "Its tenant removed between read and commit", false, brief},
		{ExcludeVersion, "Its version excluded between read and commit", false, span{}},
		{FlushRedis, "Redis flushed", true, span{}},
		{KillRedis, "Redis killed and restarted", true, span{}},
		{CrashPostgres, "PostgreSQL crashed and restarted", true, span{}},
	}
}

// Describe looks the kind up in [Kinds].
func (k Kind) Describe() Description {
	kinds := Kinds()
	return kinds[slices.IndexFunc(kinds, func(d Description) bool { return d.Kind == k })]
}

// Phrase is the label of a worker's fault, to follow the worker's name.
func (k Kind) Phrase() string {
	label := k.Describe().Label
	return strings.ToLower(label[:1]) + label[1:]
}

// Fault is one entry of a plan. If its worker or counter is taken by another fault, the next free one stands in.
type Fault struct {
	Kind    Kind
	After   time.Duration // since the fault before it began
	For     time.Duration // 0 if it is over at once, or when its server is back
	Worker  int
	Counter int // a fault that needs a holder hits this counter's, and not Worker
	ByHand  bool
}

// serverRounds spaces the faults that stop all work, so that there is work left to hurt.
const serverRounds = 3

// Plan is the endless list of faults for a seed. It comes in shuffled rounds
// with each kind once; only the first round and every third after it hit the servers.
func Plan(seed int64, workers int) iter.Seq[Fault] {
	return func(yield func(Fault) bool) {
		random := rand.New(rand.NewPCG(uint64(seed), 0)) //nolint:gosec // it has to be repeatable
		within := func(s span) time.Duration { return s.least + time.Duration(random.Int64N(int64(s.most-s.least)+1)) }
		for round := 0; ; round++ {
			kinds := slices.DeleteFunc(Kinds(), func(d Description) bool { return d.Server && round%serverRounds != 0 })
			random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
			for _, d := range kinds {
				if !yield(Fault{Kind: d.Kind, After: within(gaps), For: within(d.lasts), Worker: 1 + random.IntN(workers), Counter: 1 + random.IntN(Counters)}) {
					return
				}
			}
		}
	}
}

// Tally counts the faults that fired.
type Tally map[Kind]int

// Total is the count over all kinds.
func (t Tally) Total() (total int) {
	for _, count := range t {
		total += count
	}
	return total
}
