package console

import (
	"context"
	"slices"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
)

const (
	// calendarTicks is how many ticks one calendar shows. A denser schedule gets a shorter period.
	calendarTicks = 300
	// calendarReads bounds the ticks times the tenants that one calendar looks up.
	calendarReads = 1500
)

// TickState is how one tenant's tick stands.
type TickState string

// The states of a tick.
const (
	TickGaveUp     TickState = "Given up"
	TickMissed     TickState = "Missed"
	TickUnfinished TickState = "Unfinished" // it was begun by hand, and nothing retries it
	TickWaiting    TickState = "Waiting"
	TickRunning    TickState = "Running"
	TickCommitted  TickState = "Committed"
	TickNeverRun   TickState = "Never run" // it lies before the job, its schedule or the tenant
	TickForgotten  TickState = "Forgotten" // its record, if it had one, has been pruned
	TickToCome     TickState = "To come"
)

// TickStates are in the order in which one stands for the tenants of a tick.
var TickStates = []TickState{
	TickGaveUp, TickMissed, TickUnfinished, TickWaiting, TickRunning, TickCommitted, TickNeverRun, TickForgotten, TickToCome,
}

// Tick is what is stored about one time of a schedule, for one tenant.
type Tick struct {
	At     time.Time
	Tenant string

	Recorded  bool
	Outcome   engine.TickOutcome
	Failures  int
	Takeovers int
	Batches   int
	Unfenced  bool
	Error     Private

	Queued    bool // it has started, or was asked for
	Running   bool
	Due       bool // the schedule has yet to reach it
	InGap     bool // a run of missed ticks covers it
	Forgotten bool
}

// State lets a tick's own record override a run of missed ticks.
func (t Tick) State(now time.Time) TickState {
	switch {
	case t.Outcome == engine.TickCommitted:
		return TickCommitted
	case t.Outcome == engine.TickGivenUp:
		return TickGaveUp
	case t.At.After(now):
		return TickToCome
	case t.Running:
		return TickRunning
	case t.Queued, t.Due:
		return TickWaiting
	case t.Recorded && t.Outcome == "":
		return TickUnfinished
	case t.InGap, t.Outcome == engine.TickMissed:
		return TickMissed
	case t.Forgotten:
		return TickForgotten
	}
	return TickNeverRun
}

// Runnable reports whether asking for the tick would queue it. The store checks the same.
func (t Tick) Runnable(now time.Time) bool {
	return !t.At.After(now) && t.Outcome != engine.TickCommitted && !t.Queued && (t.Recorded || !t.Forgotten)
}

// Loss is a tick that was given up, or a run of missed ticks of which some have not been run since.
type Loss struct {
	Tenant      string
	Outcome     engine.TickOutcome
	First, Last time.Time
	Ticks       int
	Error       Private
}

// Period is a length of calendar.
type Period int

// Each period is drawn in cells of the next.
const (
	Year Period = iota
	Month
	Day
	Hour
	Minute
	Second
)

// around returns the period that holds t, in t's zone.
func (p Period) around(t time.Time) (start, end time.Time) {
	y, m, d := t.Date()
	second := t.Truncate(time.Second)
	switch p {
	case Year:
		return dayStart(y, 1, 1, t.Location()), dayStart(y+1, 1, 1, t.Location())
	case Month:
		return dayStart(y, m, 1, t.Location()), dayStart(y, m+1, 1, t.Location())
	case Day:
		return dayStart(y, m, d, t.Location()), dayStart(y, m, d+1, t.Location())
	case Hour: // by subtraction, since the clock may show this hour twice
		start = second.Add(-time.Duration(t.Minute()*60+t.Second()) * time.Second)
		end = start.Add(time.Hour)
		if _, shift := t.ZoneBounds(); shift.After(t) && shift.Before(end) {
			end = shift
		}
		return start, end
	case Minute:
		start = second.Add(-time.Duration(t.Second()) * time.Second)
		return start, start.Add(time.Minute)
	default:
		return second, second.Add(time.Second)
	}
}

// dayStart is midnight, or the end of the gap where daylight saving skips midnight.
func dayStart(y int, m time.Month, d int, zone *time.Location) time.Time {
	start := time.Date(y, m, d, 0, 0, 0, 0, zone)
	if start.Hour() > 12 {
		_, start = start.ZoneBounds()
	}
	return start
}

// Calendar is a job's ticks in one period, in the job's time zone.
type Calendar struct {
	Period     Period
	Start, End time.Time
	Cells      []Cell
	Tenants    int  // how many it covers
	Partial    bool // there are more, and those in trouble were taken first
}

// Cell is a month of a year, a day of a month, and so on.
type Cell struct {
	Start, End time.Time
	Marks      []Mark
}

// Mark is one tick, with the number of tenants in each state.
type Mark struct {
	At     time.Time
	Counts map[TickState]int
}

// State is the one that most needs attention.
func (m Mark) State() TickState {
	for _, state := range TickStates {
		if m.Counts[state] > 0 {
			return state
		}
	}
	return TickToCome
}

// ReadCalendar reads the period around at, for one tenant or for all. The job must have Ticks.
func ReadCalendar(ctx context.Context, r Reader, job Job, tenant string, at time.Time) (Calendar, error) {
	now := r.Scope().Now
	c, times := layOut(job.Ticks, at.In(job.Zone))
	past := slices.DeleteFunc(slices.Clone(times), now.Before)

	tenants := []string{tenant}
	if job.PerTenant && tenant == "" {
		most := min(calendarReads/max(len(past), 1), 200)
		var err error
		if tenants, err = r.TenantsToShow(ctx, job, c.Start, c.End, most+1); err != nil {
			return c, err
		}
		c.Partial, tenants = len(tenants) > most, tenants[:min(len(tenants), most)]
	}
	c.Tenants = len(tenants)
	ticks, err := r.Ticks(ctx, job, tenants, past)
	counts := map[int64]map[TickState]int{}
	for _, t := range times {
		counts[t.Unix()] = map[TickState]int{}
	}
	for _, tick := range ticks {
		counts[tick.At.Unix()][tick.State(now)]++
	}
	for start := c.Start; start.Before(c.End); {
		cell := Cell{Start: start}
		_, cell.End = (c.Period + 1).around(start)
		for ; len(times) > 0 && times[0].Before(cell.End); times = times[1:] {
			cell.Marks = append(cell.Marks, Mark{times[0].In(job.Zone), counts[times[0].Unix()]})
		}
		c.Cells, start = append(c.Cells, cell), cell.End
	}
	return c, err
}

// layOut picks the longest period whose ticks can be told apart.
func layOut(s engine.Schedule, at time.Time) (c Calendar, times []time.Time) {
	for c.Period = Year; ; c.Period++ {
		most := calendarTicks
		if c.Period == Year {
			most = 24
		}
		c.Start, c.End = c.Period.around(at)
		if times = ticksBetween(s, c.Start, c.End.Add(-time.Second), most+1); len(times) <= most || c.Period == Minute {
			return c, times
		}
	}
}

// ticksBetween returns the first ticks from first to last, both included.
func ticksBetween(s engine.Schedule, first, last time.Time, most int) (times []time.Time) {
	for t := s.Next(first.Add(-time.Nanosecond)); !t.After(last) && !t.Before(first) && len(times) < most; t = s.Next(t) {
		times = append(times, t)
	}
	return times
}
