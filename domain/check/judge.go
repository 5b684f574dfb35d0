package check

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// standard is what the results of one mode are held against.
type standard struct {
	// right has the result of each order in which the ticks can run, once each.
	right []result
	// partial has the results with a tick left out. The first is the starting state.
	partial []result
	// observed is false if the file has no observe, so that the results hold every table.
	observed   bool
	acceptLost bool
}

// grade is how a result compares. A greater one is worse.
type grade int

const (
	right grade = iota
	unsure
	wrong
)

// judgement is a grade, and what it rests on.
type judgement struct {
	grade         grade
	doubt         string // if unsure
	expected, got result // expected is the nearest right result
}

// judge compares a result. interrupted says that a worker may have stopped halfway.
func (s standard) judge(got result, interrupted bool) judgement {
	got = s.withoutIdleTimestamps(got, rewriteColumn.MatchString)
	j := judgement{got: got, expected: slices.MinFunc(s.right, func(a, b result) int { return len(got.differing(a)) - len(got.differing(b)) })}
	switch neverRan := slices.ContainsFunc(s.partial, got.equal); {
	case got.equal(j.expected), s.acceptLost && (neverRan || interrupted && s.fallsShort(got)):
	case slices.ContainsFunc(s.right, s.withoutIdleTimestamps(got, func(string) bool { return true }).equal):
		j.grade = unsure
		j.doubt = fmt.Sprintf("A timestamp in %s was set that stays NULL when nothing goes wrong. If it only notes a retry, leave it out of observe. "+
			"If it is part of the result, observe whether it IS NULL.", strings.Join(sourcesOf(got.differing(j.expected)), ", "))
	case s.interleaves(got):
		j.grade = unsure
		j.doubt = fmt.Sprintf("The result in %s depends on the order of the ticks, and came out as it may when they take turns, item by item. "+
			"If that is right for this job, observe only what does not depend on the order: for serial numbers, count(DISTINCT number) and max(number).",
			strings.Join(sourcesOf(s.right[0].differing(s.right[1])), ", "))
	case s.observed || neverRan || s.callsDoubled(got) || !s.acceptLost && s.callsLost(got):
		j.grade = wrong
	default:
		j.grade = unsure
		j.doubt = fmt.Sprintf("Faults changed %s. Without observe, the check cannot tell a wrong result from a log or a lock. "+
			"Add observe, with a query for the business result.", strings.Join(sourcesOf(got.differing(j.expected)), ", "))
	}
	return j
}

// rewriteColumn names a timestamp that the second attempt of an upsert may set. Another, such as suspended_at, may be the damage itself.
var rewriteColumn = regexp.MustCompile(`(?i)^(?:last_?|date_?)?(?:updated?|modified)(?:_?(?:at|on|time|date))?$`)

// withoutIdleTimestamps empties each chosen timestamp that is always NULL when nothing goes wrong.
func (s standard) withoutIdleTimestamps(got result, chosen func(column string) bool) result {
	idle := map[fieldID]bool{}
	for _, r := range slices.Concat(s.right, s.partial) {
		for l, e := range r {
			for _, f := range e.fields {
				if id := (fieldID{l.source, f.name}); f.timestamp && chosen(f.name) {
					was, seen := idle[id]
					idle[id] = f.value == Null && (was || !seen)
				}
			}
		}
	}
	emptied := result{}
	for l, e := range got {
		fields := slices.Clone(e.fields)
		for i, f := range fields {
			if idle[fieldID{l.source, f.name}] {
				fields[i].value = Null
			}
		}
		l.text = render(l.source, fields)
		emptied[l] = entry{emptied[l].count + e.count, fields}
	}
	return emptied
}

func (s standard) callsDoubled(got result) bool {
	return !slices.ContainsFunc(s.right, func(r result) bool { return got.sizes()[ledger] <= r.sizes()[ledger] && !got.calls().repeats(r) })
}

func (s standard) callsLost(got result) bool {
	return !slices.ContainsFunc(s.right, func(r result) bool { return got.sizes()[ledger] >= r.sizes()[ledger] })
}

var keyField = regexp.MustCompile(`(?i)idempoten|dedup`)

// hasKeyInCall reports whether a call has a field that is named like an idempotency key, and is the same in every run.
func (r result) hasKeyInCall() bool {
	for _, e := range r.calls() {
		if slices.ContainsFunc(e.fields, func(f field) bool { return keyField.MatchString(f.name) && f.value != masked }) {
			return true
		}
	}
	return false
}

// repeats reports whether the result has a row of expected more often than expected has it.
func (r result) repeats(expected result) bool {
	for l, e := range r {
		if n := expected[l].count; n > 0 && e.count > n {
			return true
		}
	}
	return false
}

// surplus lists the sources that have more rows than in any result that the job reaches by itself.
// Work that is merely not done yet cannot cause that.
func (s standard) surplus(got result) (sources []string) {
	most := map[string]int{}
	for _, r := range slices.Concat(s.right, s.partial) {
		for source, n := range r.sizes() {
			most[source] = max(most[source], n)
		}
	}
	for source, n := range got.sizes() {
		if n > most[source] || source == ledger && s.callsDoubled(got) {
			sources = append(sources, source)
		}
	}
	slices.Sort(sources)
	return sources
}

// fallsShort reports whether a result could be that of work left half done: nothing is there
// too often, and the sum of each numeric field or compared timestamp is within what the job reaches by itself.
func (s standard) fallsShort(got result) bool {
	known := slices.Concat(s.right, s.partial)
	for l, e := range got {
		if e.count > 1 && !slices.ContainsFunc(known, func(r result) bool { return r[l].count >= e.count }) &&
			slices.ContainsFunc(s.right, func(r result) bool { return r[l].count > 0 }) {
			return false
		}
	}
	var sums []map[fieldID]float64
	for _, r := range known {
		sums = append(sums, r.sums())
	}
	for id, sum := range got.sums() {
		if !slices.ContainsFunc(sums, func(of map[fieldID]float64) bool { return of[id] <= sum }) ||
			!slices.ContainsFunc(sums, func(of map[fieldID]float64) bool { return of[id] >= sum }) {
			return false
		}
	}
	return s.surplus(got) == nil
}

// sums adds in the order of the lines, so that equal results have equal sums.
func (r result) sums() map[fieldID]float64 {
	sums := map[fieldID]float64{}
	for _, l := range r.differing(nil) {
		for _, f := range r[l].fields {
			if number, err := strconv.ParseFloat(f.value, 64); err == nil {
				sums[fieldID{l.source, f.name}] += number * float64(r[l].count)
			} else if at := parseTimestamp(f.value); f.timestamp && !at.IsZero() {
				sums[fieldID{l.source, f.name}] += float64(at.Unix()) * float64(r[l].count)
			}
		}
	}
	return sums
}
