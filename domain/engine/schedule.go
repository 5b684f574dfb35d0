package engine

import (
	"strings"
	"time"
)

// Schedule yields a job's ticks. It depends on no state, so every replica finds the same ones.
type Schedule interface {
	// Next is the first tick later than after.
	Next(after time.Time) time.Time
}

// OnSchedule reports whether t is one of the schedule's ticks. A nil schedule has none.
func OnSchedule(s Schedule, t time.Time) bool {
	return s != nil && s.Next(t.Add(-time.Second)).Equal(t)
}

// NearestTick is the schedule's tick that is closest to t.
func NearestTick(s Schedule, t time.Time) time.Time {
	next := s.Next(t)
	if earlier := latestTicks(s, 1, s.Next(t.Add(-next.Sub(t))), t); earlier != nil {
		return earlier[0]
	}
	return next
}

// latestTicks returns the last n ticks from first to end, both included, oldest first.
// It looks back over a span that doubles, so a long outage costs about as much as a short one.
func latestTicks(s Schedule, n int, first, end time.Time) []time.Time {
	if s == nil || first.IsZero() || first.After(end) {
		return nil
	}
	for span := time.Second; ; span *= 2 {
		whole := span >= end.Sub(first)/2
		tick := first
		if !whole {
			tick = s.Next(end.Add(-span))
		}
		var ticks []time.Time
		for ; !tick.After(end); tick = s.Next(tick) {
			ticks = append(ticks, tick)
		}
		if whole || len(ticks) >= n {
			return ticks[max(len(ticks)-n, 0):]
		}
	}
}

// Each source of keys has its own prefix, so that no caller's key can pass for a tick.
const (
	tickPrefix    = "tick:"
	triggerPrefix = "trigger:"
	// RunNowPrefix comes before the number of an operator's "run now".
	RunNowPrefix = "request:"
)

// TickKey is the key under which a tick commits.
func TickKey(tick time.Time) string { return tickPrefix + tick.UTC().Format(time.RFC3339) }

// IsTickKey reports whether key is that of a time on a schedule.
func IsTickKey(key string) bool { return strings.HasPrefix(key, tickPrefix) }

// TriggerKey is the key under which a caller's trigger or request commits.
func TriggerKey(key string) string { return triggerPrefix + key }

// TenantResource is a tenant's own part of a resource.
func TenantResource(resource, tenant string) string {
	if tenant == "" {
		return resource
	}
	return resource + ":" + tenant
}
