// Package diagram draws traces: side by side on a page, as an SVG file, and as a
// recording that steps in the browser. It knows nothing of what made them. It is not API.
package diagram

import (
	"slices"

	"github.com/jobsafety/jobsafety/domain/trace"
)

// The style sheet has a class for each lane and slot, since pages may have no inline styles.
const (
	// MaxLanes is how many lanes a trace may have.
	MaxLanes = 12
	// MaxSteps is how many steps a trace may have.
	MaxSteps = 998
	maxSlot  = 3
)

// row is one step of one trace. Lanes are numbered from 1.
type row struct {
	lines []line
	open  []bar // the bars that go on into the next row
}

// line is a message, with a place for its label that no bar runs through.
type line struct {
	trace.Message
	from, to int
	role     trace.Role // of the server that takes part
	label    gap
	bars     []bar
}

// gap is the space between two lanes. 0 is the left edge, and one past the last lane the right edge.
type gap struct {
	left, right int
	slot        int  // of the outermost bar on the left lane
	alignRight  bool // the arrow is at that end
}

// bar is the part of a span that runs beside one message.
type bar struct {
	trace.Span
	lane          int
	slot          int // spans that overlap on a lane stand side by side
	opens, closes bool
}

func (l line) isNote() bool { return l.from == l.to }

// text has a sign, so that colour is not the only signal.
func (l line) text() string {
	switch {
	case l.Violates:
		return "✕ " + l.Text
	case l.Tone == trace.Refused:
		return "✓ " + l.Text
	}
	return l.Text
}

func layOut(t trace.Trace) []row {
	number := func(id trace.LaneID) int {
		return 1 + max(0, slices.IndexFunc(t.Lanes, func(lane trace.Lane) bool { return lane.ID == id }))
	}
	rows := make([]row, len(t.Steps))
	var open []bar
	for i, step := range t.Steps[:t.Played()] {
		for _, m := range step.Messages {
			l := line{Message: m, from: number(m.From), to: number(m.To), role: t.Lane(m.To).Role}
			if l.role == trace.Worker {
				l.role = t.Lane(m.From).Role
			}
			for _, b := range open {
				b.closes = slices.Contains(m.Closes, b.ID)
				l.bars = append(l.bars, b)
			}
			open = slices.DeleteFunc(open, func(b bar) bool { return slices.Contains(m.Closes, b.ID) })
			for _, id := range m.Opens {
				b := bar{Span: t.Span(id), lane: number(t.Span(id).Lane)}
				for b.slot < maxSlot && slices.ContainsFunc(open, func(other bar) bool { return other.lane == b.lane && other.slot == b.slot }) {
					b.slot++
				}
				open = append(open, b)
				b.opens = true
				l.bars = append(l.bars, b)
			}
			l.label = l.placeLabel(len(t.Lanes))
			rows[i].lines = append(rows[i].lines, l)
		}
		rows[i].open = slices.Clone(open)
	}
	return rows
}

// placeLabel chooses the widest gap between bars that touches the message.
func (l line) placeLabel(lanes int) gap {
	first, last := min(l.from, l.to), max(l.from, l.to)
	walls := []int{0, lanes + 1}
	if l.isNote() {
		walls = append(walls, first)
	}
	for _, b := range l.bars {
		if !b.opens || l.isNote() { // an arrow's label is above the bar that it opens
			walls = append(walls, b.lane)
		}
	}
	slices.Sort(walls)
	walls = slices.Compact(walls)

	// In halves of a lane, because an edge is half a lane from its neighbour.
	width := func(g gap) int { return min(2*g.right, 2*lanes+1) - max(2*g.left, 1) }
	const enough = 4
	var best gap
	for i := range len(walls) - 1 {
		g := gap{left: walls[i], right: walls[i+1]}
		switch {
		case l.isNote() && g.left == first && width(g) >= enough-1:
			best = g
		case l.isNote() && g.left != first && g.right != first, !l.isNote() && (g.left >= last || g.right <= first):
		case best == gap{} || width(g) > width(best):
			best = g
		}
	}
	if fromTail := (gap{left: first, right: best.right}); best.left < first && width(fromTail) >= enough {
		best = fromTail
	}
	best.alignRight = best.left < first
	if toHead := (gap{left: best.left, right: last}); best.alignRight && best.right > last && width(toHead) >= min(enough, 2*lanes-1) {
		best.right = last // or a short label would stand beside its arrow
	}
	for _, b := range l.bars {
		if b.lane == best.left {
			best.slot = max(best.slot, b.slot)
		}
	}
	return best
}
