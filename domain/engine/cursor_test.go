package engine_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// every has a tick each so many seconds.
type every int64

func (e every) Next(after time.Time) time.Time {
	return time.Unix((after.Unix()/int64(e)+1)*int64(e), 0)
}

func TestChooseRunsTheLatestTicksAndMissesTheRest(t *testing.T) {
	const oldest = 100
	for catchUp := 1; catchUp < 8; catchUp++ {
		for now := int64(oldest); now < 200; now++ {
			choice := engine.Plan{Schedule: every(5), CatchUp: catchUp}.Choose(engine.Cursor{Next: time.Unix(oldest, 0)}, time.Unix(now, 0))
			want := max(oldest, now/5*5-5*int64(catchUp-1))
			var missed []engine.Gap
			if want > oldest {
				missed = []engine.Gap{{First: time.Unix(oldest, 0), Last: time.Unix(want-5, 0), Ticks: int(want-oldest) / 5}}
			}
			if choice.Tick.Unix() != want || choice.After.Next.Unix() != want+5 || !slices.Equal(choice.Missed, missed) {
				t.Errorf("catching up %d at %d: got %+v; want tick %d after %v", catchUp, now, choice, want, missed)
			}
		}
	}
}

// counting counts how often it is asked.
type counting struct {
	every
	asked int
}

func (c *counting) Next(after time.Time) time.Time {
	c.asked++
	return c.every.Next(after)
}

func TestChooseDoesNotWalkALongOutage(t *testing.T) {
	schedule, oldest := &counting{every: 5}, time.Unix(0, 0)
	choice := engine.Plan{Schedule: schedule, CatchUp: 1}.Choose(engine.Cursor{Next: oldest}, oldest.AddDate(50, 0, 0))
	if schedule.asked > engine.MaxCounted+50 || choice.Missed[0].Last.Unix() != choice.Tick.Unix()-5 {
		t.Errorf("the schedule was asked %d times, for %+v", schedule.asked, choice)
	}
}

func TestEveryDueTickIsRunOrMissedExactlyOnce(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		draw := func() engine.Plan {
			return engine.Plan{Schedule: every(10 * (1 + random.IntN(6))), CatchUp: random.IntN(4)}
		}
		plan, now := draw(), time.Unix(1000, 0)
		cursor := engine.Cursor{Next: plan.Schedule.Next(now)}
		open := map[int64]bool{} // the ticks that have fallen due, and have no outcome
		settle := func(tick time.Time) {
			if !open[tick.Unix()] {
				t.Fatalf("seed %d: tick %d was not due, or has two outcomes", seed, tick.Unix())
			}
			delete(open, tick.Unix())
		}
		apply := func(schedule engine.Schedule, choice engine.Choice) {
			for _, gap := range choice.Missed {
				tick := gap.First
				for range gap.Ticks - 1 {
					settle(tick)
					tick = schedule.Next(tick)
				}
				if settle(tick); !tick.Equal(gap.Last) {
					t.Fatalf("seed %d: %+v is miscounted", seed, gap)
				}
			}
			if cursor = choice.After; !choice.Tick.IsZero() {
				settle(choice.Tick)
			}
		}
		for range 40 {
			switch random.IntN(4) {
			case 0:
				for range random.IntN(200) {
					if now = now.Add(time.Second); engine.OnSchedule(plan.Schedule, now) {
						open[now.Unix()] = true
					}
				}
			case 1:
				old := plan.Schedule
				plan = draw()
				apply(old, plan.Replace(old, cursor, now))
			default:
				apply(plan.Schedule, plan.Choose(cursor, now))
			}
		}
		for range 5 {
			apply(plan.Schedule, plan.Choose(cursor, now))
		}
		if len(open) > 0 {
			t.Fatalf("seed %d: %v have no outcome", seed, open)
		}
	}
}
