package console

import (
	"fmt"
	"strconv"
	"time"
)

// Roughly is a duration in its largest unit that still says something.
func Roughly(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", max(d, 0)/time.Millisecond)
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d/day)
}

// Relative says how far t is from now, as "in 5 s" or "5 s ago".
func Relative(t, now time.Time) string {
	if t.After(now) {
		return "in " + Roughly(t.Sub(now))
	}
	return Roughly(now.Sub(t)) + " ago"
}

// Counted is a number that was counted up to [CountLimit].
func Counted(n int) string {
	if n >= CountLimit {
		return strconv.Itoa(CountLimit) + "+"
	}
	return strconv.Itoa(n)
}

// Plural is a number with its noun, which takes an s.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// CountedPlural is [Plural] for a number that was counted up to [CountLimit].
func CountedPlural(n int, noun string) string {
	if n >= CountLimit {
		return Counted(n) + " " + noun + "s"
	}
	return Plural(n, noun)
}

// Stamp is a time with its zone.
func Stamp(t time.Time) string { return t.Format(time.DateTime + " MST") }
