package check

import (
	"slices"
	"strings"
)

// culprit is the event to mark: a call that was doubled or, after the fault, the last change to what
// came out wrong. If work is missing, it is the fault itself.
func (c *checker) culprit(s Schedule, p play) int {
	events := p.events
	fault := max(0, slices.IndexFunc(events, func(e Event) bool { return e.Kind == Held || e.Kind == ReplyLost }))
	if (s.Fault == Crash || s.Fault == LostReply) && c.skipsWork(s.Mode, p) {
		return fault
	}
	if doubled := c.doubledCall(s.Mode, events); doubled > fault {
		return doubled
	}
	wrongSources := sourcesOf(p.got.differing(p.expected))
	changesWrongSource := func(before, after Stored) bool {
		return slices.ContainsFunc(wrongSources, func(source string) bool {
			return source == ledger && len(before.Calls) != len(after.Calls) || !slices.Equal(before.Tables[source], after.Tables[source])
		})
	}
	// A query of observe need not be named after a table.
	for _, changes := range []func(before, after Stored) bool{changesWrongSource, changesData} {
		last := -1
		for i := fault + 1; i < len(events); i++ {
			if e := events[i]; e.Kind == Sent && changes(events[i-1].Stored, e.Stored) && (e.Worker != Retry || last < 0) {
				last = i
			}
		}
		if last >= 0 {
			return last
		}
	}
	return fault
}

// doubledCall is the first event at which the provider has applied a kind of call more often than in a clean run, or -1.
func (c *checker) doubledCall(mode Mode, events []Event) int {
	left := map[string]int{}
	for _, i := range appliedCalls(c.recordings[mode]) {
		left[c.recordings[mode][i].Request.ID.Name]++
	}
	for _, i := range appliedCalls(events) {
		name := events[i].Request.ID.Name
		if left[name]--; left[name] < 0 {
			return i
		}
	}
	return -1
}

// appliedCalls lists the events that added an effect to the provider's ledger.
func appliedCalls(events []Event) (at []int) {
	for i := 1; i < len(events); i++ {
		if events[i].Request.Server == Provider && len(events[i].Stored.Calls) > len(events[i-1].Stored.Calls) {
			at = append(at, i)
		}
	}
	return at
}

// skipsWork reports whether the result could be that of work left half done, and something was changed less often than in a clean run.
func (c *checker) skipsWork(mode Mode, p play) bool {
	made := countChanges(p.events)
	for source, wanted := range countChanges(c.recordings[mode]) {
		if made[source] < wanted {
			return c.standards[mode].fallsShort(p.got)
		}
	}
	return false
}

// countChanges says how many events changed each table, and the ledger.
func countChanges(events []Event) map[string]int {
	changes := map[string]int{ledger: len(appliedCalls(events))}
	for i := 1; i < len(events); i++ {
		for table, rows := range events[i].Stored.Tables {
			if !slices.Equal(rows, events[i-1].Stored.Tables[table]) {
				changes[table]++
			}
		}
	}
	return changes
}

// outlivedAdvisoryLock reports whether A took such a lock, lost sessions, and changed a table all the same.
func outlivedAdvisoryLock(events []Event) bool {
	locked, disconnected := false, false
	for i, e := range events {
		switch {
		case e.Worker != A:
		case e.Kind == Disconnected:
			disconnected = true
		case !disconnected:
			locked = locked || strings.Contains(e.Request.ID.Name, "advisory")
		case locked && e.Request.Server == Postgres && changesData(events[i-1].Stored, e.Stored):
			return true
		}
	}
	return false
}
