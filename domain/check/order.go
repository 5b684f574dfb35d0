package check

import (
	"maps"
	"slices"
)

// interleaves reports whether a result may come from ticks that took turns. A job that commits
// customer by customer allows that, and neither order of whole ticks gives its result then.
func (s standard) interleaves(got result) bool {
	if len(s.right) < 2 {
		return false
	}
	for _, source := range slices.Concat(sourcesOf(got.differing(s.right[0])), sourcesOf(got.differing(s.right[1]))) {
		part := func(r result) result { return r.only(func(each string) bool { return each == source }) }
		rows, both := part(got), orders{part(s.right[0]), part(s.right[1])}
		if rows.equal(both.one) || rows.equal(both.other) { // each source may have seen the ticks in an order of its own
			continue
		}
		// Within a source of one row, there are no customers to interleave.
		if both.one.equal(both.other) || max(both.one.size(), both.other.size()) < 2 || both.exceededBy(rows) {
			return false
		}
		if !both.mixInto(rows) && !both.renumberInto(rows, part(s.partial[0])) {
			return false
		}
	}
	return true
}

// orders has the rows of one source after each order of the ticks.
type orders struct{ one, other result }

// exceededBy reports whether a value repeats more often than in either order, such as an invoice number given twice.
func (o orders) exceededBy(rows result) bool {
	one, other := o.one.valueCounts(), o.other.valueCounts()
	for value, n := range rows.valueCounts() {
		if n > max(one[value], other[value], 1) {
			return true
		}
	}
	return false
}

// mixInto reports whether each row is as in one of the orders, as when each customer has a balance of its own.
func (o orders) mixInto(rows result) bool {
	between := func(n, a, b int) bool { return min(a, b) <= n && n <= max(a, b) }
	return between(rows.size(), o.one.size(), o.other.size()) &&
		!slices.ContainsFunc(rows.differing(o.one), func(l line) bool { return !between(rows[l].count, o.one[l].count, o.other[l].count) })
}

// renumberInto reports whether the rows may differ only in what they take from their place among all
// rows. A serial number gives the same values to other rows. A running total gives new values, and
// needs ticks that add two rows each, since otherwise they cannot take turns.
func (o orders) renumberInto(rows, start result) bool {
	return rows.size() == o.one.size() && rows.size() == o.other.size() &&
		(maps.Equal(rows.valueCounts(), o.one.valueCounts()) || rows.size()-start.size() >= 2*2)
}

func (r result) size() (rows int) {
	for _, e := range r {
		rows += e.count
	}
	return rows
}

type fieldValue struct {
	fieldID
	value string
}

func (r result) valueCounts() map[fieldValue]int {
	counts := map[fieldValue]int{}
	for l, e := range r {
		for _, f := range e.fields {
			counts[fieldValue{fieldID{l.source, f.name}, f.value}] += e.count
		}
	}
	return counts
}
