package diagram

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/jobsafety/jobsafety/domain/trace"
)

// The SVG file's measures, in pixels.
const (
	svgMargin    = 24
	svgCaptions  = 290 // the width of their column
	svgLane      = 112
	svgGutter    = 16
	svgLine      = 17 // of text
	svgLabelPad  = 12
	svgSlotWidth = 10
)

// svgExport has the played steps of a board at fixed positions, since SVG wraps no text.
type svgExport struct {
	width, height int
	texts         []svgText
	shapes        []svgShape
}

type svgText struct {
	x, y          int
	class, anchor string
	text          string
}

// svgShape is a line, or by its class a band, an arrow or a diamond.
type svgShape struct {
	class          string
	x1, y1, x2, y2 int
	head           string // a path at x2, y2
}

// svgSide is a side, and where it stands.
type svgSide struct {
	Side
	left int
	rows []row
}

func (s svgSide) width() int { return len(s.Lanes) * svgLane }

// x is the position of a lane, or of an edge.
func (s svgSide) x(lane int) int { return s.left + min(max(lane*svgLane-svgLane/2, 0), s.width()) }

func newSVGExport(title string, b Board) svgExport {
	e := svgExport{width: svgMargin + svgCaptions}
	var sides []svgSide
	for _, side := range b.Sides {
		sides = append(sides, svgSide{side, e.width, layOut(side.Trace)})
		e.width += len(side.Lanes)*svgLane + svgGutter
	}
	// each lets every side draw from the same height, and returns the lowest end.
	each := func(top int, draw func(svgSide, int) int) (bottom int) {
		for _, side := range sides {
			bottom = max(bottom, draw(side, top))
		}
		return bottom
	}

	y := e.write(title, "title", "start", svgMargin, svgMargin, (e.width-2*svgMargin)*2/3) + svgLine
	y = each(y, func(s svgSide, y int) int {
		return e.write(s.Title+": "+s.Subtitle, "heading "+s.Class(), "start", s.left, y, s.width()) + 8
	})
	y = each(y, e.laneNames)
	for step := 1; step <= b.Step; step++ {
		y = e.step(b, sides, step, y)
	}
	e.shapes = append(e.shapes, svgShape{class: "lane", y1: y, x2: e.width, y2: y})
	e.height = each(y+8, e.score) + svgMargin
	return e
}

func (e *svgExport) laneNames(s svgSide, top int) (bottom int) {
	for i, lane := range s.Lanes {
		bottom = max(bottom, e.write(laneName(s.Trace, lane), "heading "+RoleClass(lane.Role), "middle", s.x(i+1), top, svgLane-8))
	}
	return bottom + 6
}

func (e *svgExport) step(b Board, sides []svgSide, step, top int) (bottom int) {
	caption := b.Caption(step)
	if b.partsAt(step) {
		caption += " (paths diverge)"
	}
	e.write(strconv.Itoa(step), "", "start", svgMargin, top+4, svgCaptions)
	bottom = e.write(caption, "", "start", 2*svgMargin+4, top+4, svgCaptions-2*svgMargin) + 10

	behind := len(e.shapes)
	ends := make([]int, len(sides))
	for i, side := range sides {
		if ends[i] = top; step <= len(side.rows) {
			for _, l := range side.rows[step-1].lines {
				ends[i] = e.message(side, l, ends[i])
			}
		}
		bottom = max(bottom, ends[i]+4)
	}
	var background []svgShape
	if b.partsAt(step) {
		background = append(background, svgShape{class: "parting", y1: top, x2: e.width, y2: bottom})
	}
	for i, side := range sides {
		for lane := range side.Lanes {
			background = append(background, svgShape{class: "lane", x1: side.x(lane + 1), y1: top, x2: side.x(lane + 1), y2: bottom})
		}
		if step <= len(side.rows) {
			e.bars(side, side.rows[step-1].open, ends[i], ends[i], bottom)
		}
	}
	e.shapes = slices.Insert(e.shapes, behind, background...)
	return bottom
}

func (e *svgExport) message(s svgSide, l line, top int) (bottom int) {
	class := RoleClass(l.role) + " " + string(l.Tone)
	if l.Violates {
		class += " violates"
	}
	left, right := s.x(l.label.left)+svgLabelPad+l.label.slot*svgSlotWidth, s.x(l.label.right)-svgLabelPad
	x, anchor := left, "start"
	if l.label.alignRight {
		x, anchor = right, "end"
	}
	y := e.write(l.text(), "label "+class, anchor, x, top+4, right-left) + 4
	bottom = y + 6

	arrow := svgShape{class: "arrow " + class, x1: s.x(l.from), y1: y, x2: s.x(l.to), y2: y}
	switch {
	case l.isNote():
		y = (top + y) / 2
		arrow.y1, arrow.y2, arrow.head = y, y, "M0-6l6 6-6 6-6-6z"
	case l.Tone == trace.Refused:
		arrow.head = "M-2-7h4v14h-4z"
	case l.to < l.from:
		arrow.head = "M-1 0l9-4.5v9z"
	default:
		arrow.head = "M1 0l-9-4.5v9z"
	}
	e.bars(s, l.bars, top, y, bottom)
	if !l.isNote() || l.role != trace.Worker {
		e.shapes = append(e.shapes, arrow)
	}
	return bottom
}

// bars begin or end at turn, if they open or close here.
func (e *svgExport) bars(s svgSide, bars []bar, top, turn, bottom int) {
	for _, b := range bars {
		x := s.x(b.lane) + b.slot*svgSlotWidth
		shape := svgShape{class: string(b.Kind), x1: x, y1: top, x2: x, y2: bottom}
		if b.opens {
			shape.y1 = turn
		}
		if b.closes {
			shape.y2 = turn
		}
		e.shapes = append(e.shapes, shape)
	}
}

func (e *svgExport) score(s svgSide, y int) int {
	verdict, class := s.verdict()
	y = e.write(verdict, "heading "+class, "start", s.left, y, s.width())
	y = e.write(s.Verdict.Summary, "", "start", s.left, y, s.width())
	for _, figure := range s.Verdict.Figures {
		text := figure.Name + ": " + figure.Got
		if figure.Expected != "" {
			text += ", expected " + figure.Expected
		}
		if figure.Note != "" {
			text += " (" + figure.Note + ")"
		}
		y = e.write(text, "", "start", s.left, y, s.width())
	}
	for _, finding := range s.Verdict.Findings {
		y = e.write(finding.Rule+". "+finding.Explanation, "bad", "start", s.left, y, s.width())
	}
	return y
}

// write puts text below top, in as many lines as width needs, and returns where it ends.
func (e *svgExport) write(text, class, anchor string, x, top, width int) (bottom int) {
	for _, line := range wrap(text, width) {
		top += svgLine
		e.texts = append(e.texts, svgText{x, top - 4, class, anchor, line})
	}
	return top
}

// wrap breaks text between words, and inside a word that is wider than a line.
func wrap(text string, width int) (lines []string) {
	var current string
	for word := range strings.FieldsSeq(text) {
		if current != "" && textWidth(current+" "+word) <= width {
			current += " " + word
			continue
		}
		if current != "" {
			lines, current = append(lines, current), ""
		}
		for _, r := range word {
			if current != "" && textWidth(current+string(r)) > width {
				lines, current = append(lines, current), ""
			}
			current += string(r)
		}
	}
	if current != "" {
		lines = append(lines, current)
	}
	return lines
}

// textWidth errs on the wide side for 12 px bold DejaVu Sans, the widest of the common fonts.
func textWidth(text string) (pixels int) {
	for _, r := range text {
		switch {
		case strings.ContainsRune(" ijl.,:;'!|", r):
			pixels += 5
		case strings.ContainsRune("frt()-", r):
			pixels += 6
		case r > unicode.MaxLatin1 || strings.ContainsRune("mwMW@%", r):
			pixels += 14
		case unicode.IsLower(r), unicode.IsDigit(r):
			pixels += 9
		default:
			pixels += 10
		}
	}
	return pixels
}
