package drill

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Takeover is the wait from the signal that froze or killed a holder until another process had committed to its counter.
type Takeover struct {
	Kind        Kind
	Counter     int
	Took        time.Duration // 0 if nobody ever did
	ThawedFirst bool          // the holder was back before that
	Disturbed   bool          // a fault of a server overlapped: an outage lengthens the wait, and lost leases shorten it
}

// Group is the id of a set of takeovers. Scripts rely on it; people read its [Group.Label]. It is ALL; a kind of fault;
// WITH_TRIGGERS or TICKS_ONLY, by the counter; or NO_SERVER_FAULT or SERVER_FAULT, by whether one overlapped.
type Group string

type grouping struct {
	group Group
	label string
	has   func(Takeover) bool
}

// groupings begins with all takeovers, and then splits them in three ways.
func groupings() []grouping {
	return []grouping{
		{"ALL", "all", func(Takeover) bool { return true }},
		{Group(FreezeHolding), "frozen", func(t Takeover) bool { return t.Kind == FreezeHolding }},
		{Group(FreezeInTransaction), "frozen in transaction", func(t Takeover) bool { return t.Kind == FreezeInTransaction }},
		{Group(KillHolding), "killed", func(t Takeover) bool { return t.Kind == KillHolding }},
		{"WITH_TRIGGERS", "with triggers", func(t Takeover) bool { return t.Counter != TickCounter }},
		{"TICKS_ONLY", "ticks only", func(t Takeover) bool { return t.Counter == TickCounter }},
		{"NO_SERVER_FAULT", "servers well", func(t Takeover) bool { return !t.Disturbed }},
		{"SERVER_FAULT", "during a server fault", func(t Takeover) bool { return t.Disturbed }},
	}
}

// Label is the group in words.
func (g Group) Label() string {
	all := groupings()
	return all[slices.IndexFunc(all, func(other grouping) bool { return other.group == g })].label
}

// Distribution sums up a group of takeovers, in lease TTLs. Percentiles are by nearest rank, and nil if N is 0.
type Distribution struct {
	Group Group    `json:"group"`
	N     int      `json:"n"`
	Min   *float64 `json:"min"`
	P50   *float64 `json:"p50"`
	P90   *float64 `json:"p90"`
	P99   *float64 `json:"p99"`
	Max   *float64 `json:"max"`
	// ThawedFirst are among the N. Never are not, since they have no time.
	ThawedFirst int `json:"thawedFirst"`
	Never       int `json:"never"`
}

// Cells is Min, P50, P90, P99 and Max, for a table.
func (d Distribution) Cells() (cells []string) {
	for _, ttls := range []*float64{d.Min, d.P50, d.P90, d.P99, d.Max} {
		cell := "-"
		if ttls != nil {
			cell = fmt.Sprintf("%.2f", *ttls)
		}
		cells = append(cells, cell)
	}
	return cells
}

// Caveat mentions the samples that were not plain takeovers, or is "".
func (d Distribution) Caveat() string {
	var notes []string
	if d.ThawedFirst > 0 {
		notes = append(notes, fmt.Sprintf("In %d of these the holder was thawed before a successor had committed.", d.ThawedFirst))
	}
	if d.Never > 0 {
		notes = append(notes, fmt.Sprintf("Not counted: %s that nobody succeeded.", counted(d.Never, "holder")))
	}
	return strings.Join(notes, " ")
}

// distributions leaves out the groups that are empty, except for the first.
func distributions(takeovers []Takeover) (all []Distribution) {
	for i, g := range groupings() {
		if members := slices.DeleteFunc(slices.Clone(takeovers), func(t Takeover) bool { return !g.has(t) }); i == 0 || len(members) > 0 {
			all = append(all, distribution(g.group, members))
		}
	}
	return all
}

func distribution(group Group, takeovers []Takeover) Distribution {
	d := Distribution{Group: group}
	var waits []time.Duration
	for _, t := range takeovers {
		if t.Took == 0 {
			d.Never++
			continue
		}
		waits = append(waits, t.Took)
		if t.ThawedFirst {
			d.ThawedFirst++
		}
	}
	if d.N = len(waits); d.N == 0 {
		return d
	}
	slices.Sort(waits)
	percentile := func(p int) *float64 { return new(inTTLs(waits[max(1, (p*d.N+99)/100)-1])) }
	d.Min, d.P50, d.P90, d.P99, d.Max = percentile(0), percentile(50), percentile(90), percentile(99), percentile(100)
	return d
}

func inTTLs(d time.Duration) float64 { return math.Round(100*float64(d)/float64(LeaseTTL)) / 100 }

// Bin counts the takeovers that took from From TTLs up to the next bin's. The last bin has no end.
type Bin struct {
	From float64 `json:"from"`
	N    int     `json:"n"`
}

func histogram(takeovers []Takeover) []Bin {
	const width, count = LeaseTTL / 4, 13
	bins := make([]Bin, count)
	for i := range bins {
		bins[i].From = inTTLs(time.Duration(i) * width)
	}
	for _, t := range takeovers {
		if t.Took > 0 {
			bins[min(int(t.Took/width), count-1)].N++
		}
	}
	return bins
}
