package console

import (
	"cmp"
	"slices"
	"time"
)

// Timeline places executions on an axis of order. On one of time, a takeover
// that lasts a second would vanish between two nightly runs.
type Timeline struct {
	Spans []Span // newest first
	Last  int    // the axis runs from 0 to here, which is now
}

// Span is an execution's places on the axis.
type Span struct {
	Execution
	Start, End int
	Lost       int   // where a successor took over; End if none did
	TookFrom   int64 // the token of the execution that this one took over from, or 0
	Crossing   []int // takeovers between a span below this one and a span above it
}

// NewTimeline takes the executions of one resource, in any order.
func NewTimeline(executions []Execution) Timeline {
	spans := make([]Span, len(executions))
	for i, e := range executions {
		spans[i].Execution = e
	}
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.ID, b.ID) })
	last := place(spans)

	for i := range spans {
		loser := &spans[i]
		if !loser.TakenOver() {
			continue
		}
		next := slices.IndexFunc(spans, func(s Span) bool { return s.Owner == loser.NextOwner })
		if next <= i {
			continue
		}
		spans[next].TookFrom = loser.Token
		for between := i + 1; between < next; between++ {
			spans[between].Crossing = append(spans[between].Crossing, loser.Lost)
		}
	}
	slices.Reverse(spans)
	return Timeline{spans, last}
}

// place numbers the moments of spans that are in claim order, and returns the number after the last.
func place(spans []Span) int {
	type moment struct {
		at    time.Time
		place *int
	}
	var moments []moment
	var latest time.Time // a claim is stamped before it waits for its turn, so stamps alone can be out of order
	after := func(t time.Time) time.Time {
		if t.Before(latest) {
			return latest
		}
		return t
	}
	for i := range spans {
		s := &spans[i]
		latest = after(s.StartedAt)
		s.End = -1
		moments = append(moments, moment{latest, &s.Start})
		if s.TakenOver() && !slices.ContainsFunc(spans, func(next Span) bool { return next.Owner == s.NextOwner }) {
			moments = append(moments, moment{after(*s.NextAt), &s.Lost}) // the successor is on another page
		}
		if s.FinishedAt != nil && s.Claimed {
			moments = append(moments, moment{after(*s.FinishedAt), &s.End})
			if s.State.HasCommitted() {
				latest = after(*s.FinishedAt)
			}
		}
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return a.at.Compare(b.at) })
	for n, m := range moments {
		*m.place = n
	}

	for i := range spans {
		s := &spans[i]
		switch {
		case !s.Claimed:
			s.End = s.Start
		case s.End < 0:
			s.End = len(moments)
		}
		if !s.TakenOver() {
			s.Lost = s.End
		} else if next := slices.IndexFunc(spans, func(next Span) bool { return next.Owner == s.NextOwner }); next >= 0 {
			s.Lost = spans[next].Start
		}
	}
	return len(moments)
}
