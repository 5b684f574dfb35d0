package engine_test

import (
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// everyFive counts how often it is asked.
type everyFive struct{ asked int }

func (e *everyFive) Next(after time.Time) time.Time {
	e.asked++
	return time.Unix((after.Unix()/5+1)*5, 0)
}

func TestChooseAgreesWithListingEveryTick(t *testing.T) {
	const oldest = 100
	for catchUp := 1; catchUp < 8; catchUp++ {
		for now := int64(oldest); now < 200; now++ {
			tick, run := engine.Plan{Schedule: &everyFive{}, CatchUp: catchUp}.Choose(time.Unix(oldest, 0), time.Unix(now, 0))
			if want := max(oldest, now/5*5-5*int64(catchUp-1)); tick.Unix() != want || !run {
				t.Errorf("catching up %d at %d: got %d, %t; want %d", catchUp, now, tick.Unix(), run, want)
			}
		}
	}
}

func TestChooseDoesNotWalkALongOutage(t *testing.T) {
	schedule, oldest := &everyFive{}, time.Unix(0, 0)
	engine.Plan{Schedule: schedule, CatchUp: 1}.Choose(oldest, oldest.AddDate(50, 0, 0))
	if schedule.asked > 20 {
		t.Errorf("the schedule was asked %d times", schedule.asked)
	}
}
