package engine

import "time"

// Schedule yields a job's ticks. It depends on no state, so every replica finds the same ones.
type Schedule interface {
	// Next is the first tick later than after.
	Next(after time.Time) time.Time
}

// SkipGrace is how late a tick may begin when missed ticks are skipped.
const SkipGrace = time.Minute

// Plan says which of a job's ticks run, and how often each is tried.
type Plan struct {
	Schedule    Schedule // nil for a job that runs only on demand
	CatchUp     int      // how many of the latest missed ticks run; 0 skips them
	MaxAttempts int      // failures of the job itself after which a tick is given up
	Backoff     Backoff
}

// Choose picks the tick to run among those from oldest to now. If none is to
// run, it returns the latest of them and false.
func (p Plan) Choose(oldest, now time.Time) (tick time.Time, run bool) {
	tick = p.nthLatest(max(p.CatchUp, 1), oldest, now)
	return tick, p.CatchUp > 0 || now.Sub(tick) <= SkipGrace
}

// nthLatest looks back over a span that doubles, so that a long outage costs about as much as a short one.
func (p Plan) nthLatest(n int, oldest, now time.Time) time.Time {
	for span := time.Second; ; span *= 2 {
		from, whole := now.Add(-span), span >= now.Sub(oldest)/2
		if whole {
			from = oldest
		}
		var ticks []time.Time
		for tick := p.Schedule.Next(from); !tick.After(now); tick = p.Schedule.Next(tick) {
			ticks = append(ticks, tick)
		}
		if len(ticks) >= n {
			return ticks[len(ticks)-n]
		}
		if whole {
			return oldest
		}
	}
}

// Each source of keys has its own prefix, so that no caller's key can pass for a tick.
const (
	tickPrefix    = "tick:"
	triggerPrefix = "trigger:"
	requestPrefix = "request:"
)

// TickKey is the key under which a tick commits.
func TickKey(tick time.Time) string { return tickPrefix + tick.UTC().Format(time.RFC3339) }

// TriggerKey is the key under which a caller's trigger commits.
func TriggerKey(key string) string { return triggerPrefix + key }

// TenantResource is a tenant's own part of a resource.
func TenantResource(resource, tenant string) string {
	if tenant == "" {
		return resource
	}
	return resource + ":" + tenant
}
