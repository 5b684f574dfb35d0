package model

import (
	"slices"
	"time"
)

// Grid divides every tick's time, and every offset of the zones that the simulation uses.
const Grid = 30 * time.Minute

// Schedule is a cron expression with named hours, taken apart.
type Schedule struct {
	Minute   int
	Hours    []int
	Weekdays []time.Weekday // none is all
	MonthDay int            // 0 is all
	Zone     *time.Location
}

// Has reports whether t, which is on the grid, is a tick. It is if the wall clock reaches a matching time for the
// first time at t. So a time that daylight saving skips runs when the gap ends, and one that it repeats runs once.
func (s Schedule) Has(t time.Time) bool {
	reached := s.wall(t.Add(-Grid))
	if earlier := s.wall(t.Add(-2 * Grid)); earlier.After(reached) {
		reached = earlier
	}
	for wall, now := reached.Add(Grid), s.wall(t); !wall.After(now); wall = wall.Add(Grid) {
		if wall.Minute() == s.Minute && slices.Contains(s.Hours, wall.Hour()) &&
			(len(s.Weekdays) == 0 || slices.Contains(s.Weekdays, wall.Weekday())) && (s.MonthDay == 0 || s.MonthDay == wall.Day()) {
			return true
		}
	}
	return false
}

func (s Schedule) wall(t time.Time) time.Time {
	_, offset := t.In(s.Zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// Times are the times of the grid after from, up to and including to.
func Times(from, to time.Time) (times []time.Time) {
	for t := from.UTC().Truncate(Grid).Add(Grid); !t.After(to); t = t.Add(Grid) {
		times = append(times, t)
	}
	return times
}
