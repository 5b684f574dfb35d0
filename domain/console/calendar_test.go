package console

import (
	"context"
	"testing"
	"time"
	_ "time/tzdata"
)

type every time.Duration

func (e every) Next(after time.Time) time.Time {
	return after.Truncate(time.Duration(e)).Add(time.Duration(e))
}

// emptyReader has no record of any tick.
type emptyReader struct{ Reader }

func (emptyReader) Scope() Scope { return Scope{} }

func (emptyReader) Ticks(context.Context, Job, []string, []time.Time) ([]Tick, error) {
	return nil, nil
}

func TestACalendarHasEachTickOnceWhateverTheClocksDo(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		zone, at     string
		schedule     time.Duration
		cells, ticks int
	}{
		{"UTC", "2028-02-10", 24 * time.Hour, 29, 29},
		{"UTC", "2026-07-01T10:30", time.Minute, 60, 60},
		{"UTC", "2026-07-01T10:30", time.Second, 60, 60},
		{"Europe/Paris", "2026-03-29T12:00", time.Hour, 23, 23},
		{"Europe/Paris", "2026-10-25T12:00", time.Hour, 25, 25},
		{"Europe/Paris", "2026-10-25T02:30:00+02:00", time.Minute, 60, 60}, // the first of two such hours
		{"Asia/Kathmandu", "2026-07-01", 15 * time.Minute, 24, 96},
		{"America/Santiago", "2026-09-06", time.Hour, 23, 23}, // a day without a midnight
		{"America/Santiago", "2026-09-06", 24 * time.Hour, 30, 30},
		{"Australia/Lord_Howe", "2026-10-04", 30 * time.Minute, 24, 47}, // the clocks move by half an hour
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		at, _, err := ParseTime(c.at, zone)
		if err != nil {
			t.Fatal(err)
		}
		calendar, err := ReadCalendar(t.Context(), emptyReader{}, Job{Ticks: every(c.schedule), Zone: zone}, "", at)
		ticks := 0
		for _, cell := range calendar.Cells {
			ticks += len(cell.Marks)
		}
		if err != nil || len(calendar.Cells) != c.cells || ticks != c.ticks || at.Before(calendar.Start) || !at.Before(calendar.End) {
			t.Errorf("%+v: %d cells and %d ticks from %s to %s: %v", c, len(calendar.Cells), ticks, calendar.Start, calendar.End, err)
		}
	}
}
