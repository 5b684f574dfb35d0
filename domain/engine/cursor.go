package engine

import (
	"slices"
	"time"
)

const (
	// SkipGrace is how late a tick may begin when missed ticks are skipped.
	SkipGrace = time.Minute
	// MaxCounted is where the count of a gap's ticks stops.
	MaxCounted = 100_000
	// maxCompared is how many of an old schedule's due ticks are looked for in the new one.
	maxCompared = 10_000
)

// Plan says which of a job's ticks run.
type Plan struct {
	Schedule Schedule // nil for a job that runs only on demand
	CatchUp  int      // how many of the latest due ticks run; 0 skips those that are late
}

// Cursor is how far a schedule has come. Every earlier tick has started, or is in a [Gap].
type Cursor struct {
	Carried []time.Time // fell due before the schedule changed, and are ticks of the new one too
	Next    time.Time   // the ticks from this time on are still to come; zero if there are none
}

// on moves Next to a tick of the schedule, if it lies between two.
func (c Cursor) on(s Schedule) Cursor {
	if s != nil && !c.Next.IsZero() {
		c.Next = s.Next(justBefore(c.Next))
	}
	return c
}

// Gap is a run of consecutive ticks that were missed.
type Gap struct {
	First, Last time.Time
	Ticks       int
}

// Choice is one advance of a cursor. Each tick that it passes is either Tick or in Missed.
type Choice struct {
	Tick   time.Time // zero if none is to run
	Missed []Gap
	After  Cursor
}

// Choose picks the tick to run now.
func (p Plan) Choose(c Cursor, now time.Time) Choice {
	c, n := c.on(p.Schedule), max(p.CatchUp, 1)
	fresh := latestTicks(p.Schedule, n, c.Next, now)
	dropped := max(len(c.Carried)+len(fresh)-n, 0)
	choice := Choice{Missed: singleGaps(c.Carried[:dropped]), After: Cursor{c.Carried[dropped:], c.Next}}

	switch carried := choice.After.Carried; {
	case len(carried) > 0 && p.tooLate(carried[0], now):
		choice.Missed, choice.After.Carried = append(choice.Missed, singleGaps(carried)...), nil
	case len(carried) > 0:
		choice.Tick, choice.After.Carried = carried[0], carried[1:]
	case len(fresh) > 0 && p.tooLate(fresh[0], now):
		choice.Missed = append(choice.Missed, GapOf(p.Schedule, c.Next, now)...)
		choice.After.Next = p.Schedule.Next(now)
	case len(fresh) > 0:
		choice.Missed = append(choice.Missed, GapOf(p.Schedule, c.Next, justBefore(fresh[0]))...)
		choice.Tick, choice.After.Next = fresh[0], p.Schedule.Next(fresh[0])
	}
	return choice
}

func (p Plan) tooLate(tick, now time.Time) bool { return p.CatchUp == 0 && now.Sub(tick) > SkipGrace }

// Replace moves a cursor from the schedule old, which held until at, to this plan.
// A tick that was due by then still runs if it is a tick of both. The others are missed.
func (p Plan) Replace(old Schedule, c Cursor, at time.Time) Choice {
	c = c.on(old)
	kept := slices.Concat(c.Carried, latestTicks(old, maxCompared, c.Next, at))
	kept = slices.DeleteFunc(kept, func(tick time.Time) bool { return !OnSchedule(p.Schedule, tick) })
	kept = kept[max(len(kept)-max(p.CatchUp, 1), 0):]

	choice := Choice{After: Cursor{Carried: kept}}
	choice.Missed = singleGaps(slices.DeleteFunc(slices.Clone(c.Carried), func(tick time.Time) bool {
		return slices.ContainsFunc(kept, tick.Equal)
	}))
	from := c.Next
	for _, tick := range kept {
		if !slices.ContainsFunc(c.Carried, tick.Equal) {
			choice.Missed, from = append(choice.Missed, GapOf(old, from, justBefore(tick))...), old.Next(tick)
		}
	}
	choice.Missed = append(choice.Missed, GapOf(old, from, at)...)
	if p.Schedule != nil {
		choice.After.Next = p.Schedule.Next(at)
	}
	return choice
}

// Rewind brings back a cursor that a clock, since corrected, had moved into the future.
func (p Plan) Rewind(c Cursor, now time.Time) Cursor {
	if p.Schedule != nil && c.Next.After(p.Schedule.Next(now)) {
		c.Next = p.Schedule.Next(now)
	}
	c.Carried = slices.DeleteFunc(slices.Clone(c.Carried), now.Before)
	return c
}

// GapOf returns the ticks from first to end as one gap, or nothing if there are none.
func GapOf(s Schedule, first, end time.Time) []Gap {
	last := latestTicks(s, 1, first, end)
	if len(last) == 0 {
		return nil
	}
	gap := Gap{First: first, Last: last[0]}
	for tick := first; !tick.After(gap.Last) && gap.Ticks < MaxCounted; tick = s.Next(tick) {
		gap.Ticks++
	}
	return []Gap{gap}
}

func singleGaps(ticks []time.Time) (gaps []Gap) {
	for _, tick := range ticks {
		gaps = append(gaps, Gap{tick, tick, 1})
	}
	return gaps
}

func justBefore(t time.Time) time.Time { return t.Add(-time.Nanosecond) }
