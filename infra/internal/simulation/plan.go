package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Plan is a life before it is lived. Any of its events can be left out, and the rest still make sense.
type Plan struct {
	Seed   uint64
	Start  time.Time
	Events []Event
}

// Event is something that happens to the service.
type Event struct {
	After time.Duration // since the start
	// Near moves the event to within seconds of the next tick, where it does most harm.
	Near bool
	Kind Kind
	// Dice seeds the event's own choices, such as its replica, among what exists by then.
	Dice uint64
}

// Kind is a kind of event. kinds defines them.
type Kind string

// Draw plans a life of so many days. It deals the kinds from a shuffled deck, so that a short life has most of them.
func Draw(seed uint64, days int) Plan {
	dice := newDice(seed)
	plan := Plan{Seed: seed, Start: time.Date(2026, time.January, 1+dice.IntN(730), dice.IntN(24), 7, 11, 0, time.UTC)}
	var deck []Kind
	for after := time.Duration(0); ; deck = deck[1:] {
		if len(deck) == 0 {
			for _, k := range kinds() {
				deck = append(deck, slices.Repeat([]Kind{k.name}, k.cards)...)
			}
			dice.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
		}
		if dice.IntN(4) > 0 { // otherwise it comes together with the one before
			after += dice.between(time.Minute, 14*time.Hour)
		}
		if after > time.Duration(days)*day {
			return plan
		}
		plan.Events = append(plan.Events, Event{After: after, Near: dice.IntN(2) == 0, Kind: deck[0], Dice: dice.Uint64()})
	}
}

type dice struct{ *rand.Rand }

func newDice(seed uint64) dice {
	return dice{rand.New(rand.NewPCG(seed, 0x9e3779b97f4a7c15))} //nolint:gosec // a seed must repeat its draws
}

func (d dice) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(d.Int64N(int64(most-least)))).Truncate(time.Millisecond)
}

func pick[T any](d dice, among ...T) T { return among[d.IntN(len(among))] }

// Shorten leaves out events for as long as fails says that the plan still fails, and asks at most tries times.
func Shorten(plan Plan, tries int, fails func(Plan) bool) Plan {
	for size := (len(plan.Events) + 1) / 2; size > 0; size /= 2 {
		for end := len(plan.Events); end > 0 && tries > 0; end, tries = end-size, tries-1 { // the last go first, which shortens the life
			shorter := plan
			shorter.Events = slices.Delete(slices.Clone(plan.Events), max(end-size, 0), end)
			if fails(shorter) {
				plan = shorter
			}
		}
	}
	return plan
}

// diary is what happened in a life, in words.
type diary struct {
	lines    []string
	occurred map[string]int
}

func (d *diary) write(at time.Time, what, format string, args ...any) {
	d.occurred[what]++
	d.lines = append(d.lines, strings.TrimSuffix(fmt.Sprintf("%s  %s: %s", at.Format("2006-01-02T15:04:05.000Z"), what, fmt.Sprintf(format, args...)), ": "))
}
