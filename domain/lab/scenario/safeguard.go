package scenario

import (
	"slices"
	"strings"

	"github.com/jobsafety/jobsafety/domain/input"
)

// Safeguard is one protection that the lab can swap for the naive code that people write.
type Safeguard string

// The safeguards.
const (
	ResourceKey       Safeguard = "resource-key"
	Fence             Safeguard = "fence"
	Membership        Safeguard = "membership"
	Region            Safeguard = "region"
	Version           Safeguard = "version"
	OperationID       Safeguard = "operation-id"
	OrderedToken      Safeguard = "ordered-token"
	DatabaseDecides   Safeguard = "database-decides"
	Claim             Safeguard = "claim"
	Healing           Safeguard = "healing"
	ManualReview      Safeguard = "manual-review"
	EffectAfterCommit Safeguard = "effect-after-commit"
	OncePerTick       Safeguard = "once-per-tick"
	Settlement        Safeguard = "settlement"
	Outbox            Safeguard = "outbox"
)

// Description says what the two sides do. It describes code, not results.
type Description struct {
	Safeguard Safeguard
	Naive     string // a few words, for a heading
	With      string
	Without   string
}

var descriptions = []Description{
	{ResourceKey, "locks by job name",
		"The resource lease is named after the data, so all jobs that write it take turns.",
		"Each job locks its own name, so two jobs never meet."},
	{Fence, "no token comparison",
		"PostgreSQL compares the worker's token with the resource's, at the claim and at the commit.",
		"Having once held the lease is taken as the right to write."},
	{Membership, "no membership recheck",
		"The transaction rereads the tenant's membership and its revision.",
		"The tenant list from the time of the trigger is trusted."},
	{Region, "no region check",
		"PostgreSQL admits only the write home, at its current epoch.",
		"Any region whose own Redis elects a leader may write."},
	{Version, "no version check",
		"The transaction rereads the minimum writer and the checkpoint schema.",
		"A worker of any version may write."},
	{OperationID, "a new id for each attempt",
		"An effect keeps one operation id, under which an unknown outcome is looked up if the provider can be asked.",
		"Nothing is looked up, and the retry goes out under a new id."},
	{OrderedToken, "the owner serves as token",
		"Tokens come from a counter, so a later lease always has a higher one.",
		"The lease's random owner is read as a number and compared with the last accepted one. Random numbers have no order, so claims go unchecked too."},
	{DatabaseDecides, "Redis decides the commit",
		"PostgreSQL decides and writes in one transaction, which leaves no gap to freeze in.",
		"The worker asks Redis whether it still holds the lease, and then writes unconditionally."},
	{Claim, "fence without a claim",
		"A worker claims the resource before it reads, which shuts out every older worker.",
		"Claims are stored but never checked. The only rule is that the incoming token exceeds the last accepted one."},
	{Healing, "the counter is trusted",
		"A lease holder whose token is too low raises the counter above PostgreSQL's floor.",
		"Whatever the counter says is final, even after Redis has lost it."},
	{ManualReview, "resends when in doubt",
		"An unknown outcome is resent only to a provider that would recognise it.",
		"An unknown outcome is resent to any provider."},
	{EffectAfterCommit, "calls the provider while it works",
		"A job only asks for an effect, and it is sent after the commit has landed.",
		"The job calls the provider itself, before anyone knows whether its commit will be accepted."},
	{OncePerTick, "no record of finished ticks",
		"The commit marks its tick done, and a tick that is done cannot be claimed or committed again.",
		"Any worker with a valid token may run the tick, also a second time."},
	{Settlement, "retries as a new run",
		"A worker whose COMMIT gets no reply asks PostgreSQL what became of its execution.",
		"A COMMIT without a reply counts as failed, and the retry gets a new trigger key."},
	{Outbox, "commits, then calls the provider",
		"The effect is a row in the commit, so any relay can deliver it later.",
		"Between the commit and the call, the effect exists only in the worker's memory."},
}

// overriders lists, for a safeguard, the others whose naive code leaves it nothing to protect.
var overriders = map[Safeguard][]Safeguard{
	Claim:        {Fence, OrderedToken, DatabaseDecides},        // each of them drops the claim's checks too
	Fence:        {DatabaseDecides},                             // it drops the same checks
	Healing:      {Fence, OrderedToken, DatabaseDecides, Claim}, // no claim is refused for its token
	Outbox:       {EffectAfterCommit},                           // the job has called the provider before it commits
	ManualReview: {OperationID, EffectAfterCommit, Outbox},      // everything is resent anyway, or no relay sends anything
}

// OverriddenBy returns a safeguard among off whose absence makes that of s irrelevant, or "".
func (s Safeguard) OverriddenBy(off []Safeguard) Safeguard {
	for _, other := range overriders[s] {
		if slices.Contains(off, other) {
			return other
		}
	}
	return ""
}

// Safeguards lists all of them.
func Safeguards() []Safeguard {
	all := make([]Safeguard, len(descriptions))
	for i, d := range descriptions {
		all[i] = d.Safeguard
	}
	return all
}

// Describe returns the safeguard's description.
func (s Safeguard) Describe() Description {
	return descriptions[slices.IndexFunc(descriptions, func(d Description) bool { return d.Safeguard == s })]
}

// ParseSafeguards reads comma lists of names. The result is in the order of Safeguards, each once.
func ParseSafeguards(lists ...string) ([]Safeguard, error) {
	var named []Safeguard
	for name := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if strings.TrimSpace(name) == "" {
			continue
		}
		safeguard, err := input.Choose("safeguard", name, Safeguards())
		if err != nil {
			return nil, err
		}
		named = append(named, safeguard)
	}
	return slices.DeleteFunc(Safeguards(), func(s Safeguard) bool { return !slices.Contains(named, s) }), nil
}

// JoinSafeguards is the list that ParseSafeguards reads.
func JoinSafeguards(safeguards []Safeguard) string { return input.Join(safeguards, ",") }
