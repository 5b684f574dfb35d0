package invariant

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Signature is what the rules can tell apart in the order of a history's events.
// Two histories with the same signature and the same stored state break the same
// rules, and still do after the same further events. A rule that compares two
// more moments must add that comparison here.
func (h History) Signature() []byte {
	var text []byte
	flags := func(values ...bool) {
		var bits uint64 = 1
		for _, value := range values {
			if bits <<= 1; value {
				bits++
			}
		}
		text = append(strconv.AppendUint(text, bits, 32), ' ')
	}
	executions := make([]*Execution, len(h.Executions))
	for i := range executions {
		executions[i] = &h.Executions[i]
	}
	slices.SortStableFunc(executions, func(a, b *Execution) int { return strings.Compare(a.Worker, b.Worker) })
	for _, e := range executions {
		text = append(append(append(text, e.Worker...), ':'), e.Reason...)
		decided := e.Committed.Happened() || e.Refused.Happened()
		flags(e.Acquired.Happened(), e.Claimed.Happened(), e.Read.Happened(), e.Committed.Happened(), e.Refused.Happened(),
			e.Ended.Happened(), e.LeaseHeld && !e.Committed.Happened(), decided && e.Lapse() != "", e.Stored.EffectsAsked > 0)
		for _, other := range executions {
			if other != e && other.Resource == e.Resource {
				flags(e.Read.Before(other.Committed) && !e.Committed.Before(other.Committed),
					e.Acquired.Before(other.Claimed) && !e.Committed.Happened(), e.Refused.Before(other.Claimed))
			}
		}
	}
	for _, e := range h.Effects {
		text = fmt.Appendf(text, "%s:%d", e.Key, len(e.Applied))
		flags(len(e.Applied) > 0 && e.Committed.Before(e.Applied[0]), e.Committed.Before(e.Drained))
	}
	return text
}
