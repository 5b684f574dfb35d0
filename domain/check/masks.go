package check

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// masks says what is left out of every comparison.
type masks struct {
	fields map[fieldID]bool
	// dates are timestamp columns that are compared after all, when both workers have the same tick. Each has its starting values.
	dates map[fieldID][]string
	now   time.Time
	// ticks is set if the ticks share their work, so that either may be written beside a piece of it.
	ticks *strings.Replacer
}

const masked = "*"

var (
	timeOfDay = regexp.MustCompile(`(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d(?::?\d\d)?)?|\d{4}-\d\d-\d\d[T ]\d\d:\d\d`)
	wholeHour = regexp.MustCompile(`^\d{4}-\d\d-\d\d \d\d:00:00(?:[+-]|$)`)
	unixTime  = regexp.MustCompile(`\b\d{10}(?:\d{3}){0,3}(?:\.\d+)?\b`)
)

// withoutTimes masks the timestamps in a text. Two quick runs may agree on one that a later run does not.
func withoutTimes(text string, now time.Time) string {
	if len(text) < len("00:00:00") {
		return text
	}
	return unixTime.ReplaceAllStringFunc(timeOfDay.ReplaceAllString(text, masked), func(number string) string {
		if seconds, _ := strconv.ParseInt(number[:10], 10, 64); time.Unix(seconds, 0).Sub(now).Abs() < 35*24*time.Hour {
			return masked
		}
		return number
	})
}

// learn masks each field whose values differ between two runs that should be alike, and each timestamp column.
func (m *masks) learn(one, other []row) {
	values := func(rows []row) map[fieldID][]string {
		all := map[fieldID][]string{}
		for _, r := range rows {
			for _, f := range r.fields {
				id := fieldID{r.source, f.name}
				if all[id] = append(all[id], withoutTimes(f.value, m.now)); f.timestamp {
					m.fields[id] = true
				}
			}
		}
		return all
	}
	first, second := values(one), values(other)
	for id, list := range first {
		if !slices.Equal(slices.Sorted(slices.Values(list)), slices.Sorted(slices.Values(second[id]))) {
			m.fields[id] = true
		}
	}
}

// learnDates finds the timestamp columns that a tick moves to the same whole hours in every run, such as paid_until.
// They are part of its result, and not notes of when it ran.
func (m *masks) learnDates(before []row, runs ...[]row) {
	timestamps := func(rows []row) map[fieldID][]string {
		all := map[fieldID][]string{}
		for _, r := range rows {
			for _, f := range r.fields {
				if id := (fieldID{r.source, f.name}); f.timestamp && f.value != Null {
					all[id] = append(all[id], f.value)
				}
			}
		}
		for _, values := range all {
			slices.Sort(values)
		}
		return all
	}
	start, first := timestamps(before), timestamps(runs[0])
	m.dates = map[fieldID][]string{}
	for id, values := range first {
		if !slices.Equal(values, start[id]) {
			m.dates[id] = start[id]
		}
	}
	for _, run := range runs[1:] {
		other := timestamps(run)
		maps.DeleteFunc(m.dates, func(id fieldID, _ []string) bool { return !slices.Equal(first[id], other[id]) })
	}
	m.forgetStampedDates(runs[0])
}

// forgetStampedDates masks each of those columns in which the job has put the time of day, as a trigger
// may when an upsert runs again. It reports whether there was one.
func (m *masks) forgetStampedDates(rows []row) (forgot bool) {
	for _, r := range rows {
		for _, f := range r.fields {
			id := fieldID{r.source, f.name}
			start, compared := m.dates[id]
			if _, atStart := slices.BinarySearch(start, f.value); !compared || atStart || f.value == Null {
				continue
			}
			if !wholeHour.MatchString(f.value) || m.now.Sub(parseTimestamp(f.value)).Abs() < time.Hour {
				delete(m.dates, id)
				forgot = true
			}
		}
	}
	return forgot
}

func (m *masks) isDate(id fieldID) bool {
	_, is := m.dates[id]
	return is
}

// parseTimestamp reads PostgreSQL's ISO style. Anything else is the zero time.
func parseTimestamp(text string) (at time.Time) {
	for _, zone := range []string{"", "-07", "-07:00"} {
		if at, _ = time.Parse(time.DateTime+zone, text); !at.IsZero() {
			break
		}
	}
	return at
}

// describe lists what is masked in the given rows.
func (m *masks) describe(rows []row) []string {
	names := map[string]bool{}
	for _, r := range rows {
		for _, f := range r.fields {
			switch id := (fieldID{r.source, f.name}); {
			case m.isDate(id):
				names[r.source+": "+f.name+", with different ticks"] = true
			case m.fields[id]:
				names[r.source+": "+f.name] = true
			case withoutTimes(f.value, m.now) != f.value:
				names[r.source+": the time in "+f.name] = true
			}
		}
	}
	if m.ticks != nil {
		names["which tick did the work, since the second finds none left"] = true
	}
	return slices.Sorted(maps.Keys(names))
}

// apply keeps NULL apart from a masked value: "not charged yet" differs from any charge id.
func (m *masks) apply(mode Mode, rows []row) result {
	all := result{}
	for _, r := range rows {
		fields := slices.Clone(r.fields)
		for i, f := range fields {
			switch {
			case f.value == Null, mode == Same && m.isDate(fieldID{r.source, f.name}):
			case f.timestamp || m.fields[fieldID{r.source, f.name}]:
				fields[i].value = masked
			case m.ticks != nil:
				fields[i].value = withoutTimes(m.ticks.Replace(f.value), m.now)
			default:
				fields[i].value = withoutTimes(f.value, m.now)
			}
		}
		l := line{r.source, render(r.source, fields)}
		all[l] = entry{all[l].count + 1, fields}
	}
	return all
}
