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

// Distribution sums up a group of takeovers, in lease TTLs. Percentiles are by nearest rank.
type Distribution struct {
	Group string  `json:"group"`
	N     int     `json:"n"`
	Min   float64 `json:"min"`
	P50   float64 `json:"p50"`
	P90   float64 `json:"p90"`
	P99   float64 `json:"p99"`
	Max   float64 `json:"max"`
	// ThawedFirst are among the N. Never are not, since they have no time.
	ThawedFirst int `json:"thawedFirst"`
	Never       int `json:"never"`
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

// distributions begins with all takeovers, and then splits them in three ways. Other empty groups are left out.
func distributions(takeovers []Takeover) []Distribution {
	all := []Distribution{distribution("all", takeovers)}
	for _, group := range []struct {
		name string
		has  func(Takeover) bool
	}{
		{"frozen", func(t Takeover) bool { return t.Kind == FreezeHolding }},
		{"frozen in transaction", func(t Takeover) bool { return t.Kind == FreezeInTransaction }},
		{"killed", func(t Takeover) bool { return t.Kind == KillHolding }},
		{"with triggers", func(t Takeover) bool { return t.Counter != TickCounter }},
		{"ticks only", func(t Takeover) bool { return t.Counter == TickCounter }},
		{"servers well", func(t Takeover) bool { return !t.Disturbed }},
		{"during a server fault", func(t Takeover) bool { return t.Disturbed }},
	} {
		if members := slices.DeleteFunc(slices.Clone(takeovers), func(t Takeover) bool { return !group.has(t) }); len(members) > 0 {
			all = append(all, distribution(group.name, members))
		}
	}
	return all
}

func distribution(group string, takeovers []Takeover) Distribution {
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
	percentile := func(p int) float64 { return inTTLs(waits[max(1, (p*d.N+99)/100)-1]) }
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
