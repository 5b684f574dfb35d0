package lab

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/views/internal/sequence"
)

// The downloadable diagram's measures, in pixels.
const (
	sheetMargin   = 24
	sheetCaptions = 300
	sheetSide     = 520
	sheetTop      = 84 // of the lanes' names
	sheetLine     = 17
	sheetGlyph    = 7 // a generous average width
)

// sheet places a view's played steps on one fixed page.
type svgExport struct {
	width, height int
	rows          []sheetRow
	foot          int        // where the results begin
	results       [][]string // lines, for each side
}

type sheetRow struct {
	y, height int
	caption   []string
}

func newSVGExport(view StepperView) svgExport {
	s := svgExport{width: sideX(len(view.sides)) + sheetMargin, foot: sheetTop + sequence.HeadHeight}
	for i, move := range view.Moves[:view.Step] {
		row := sheetRow{y: s.foot, caption: wrap(move.Text(), sheetCaptions-sheetMargin)}
		if view.partsAt(i + 1) {
			row.caption = append(row.caption, "(paths diverge)")
		}
		row.height = max(view.rowHeight(i), (len(row.caption)+1)*sheetLine)
		s.rows = append(s.rows, row)
		s.foot += row.height
	}
	for _, side := range view.sides {
		verdict := string(side.Verdict)
		if !side.Finished() {
			verdict += " so far"
		}
		lines := wrap(fmt.Sprintf("%s: expected %d, %s %d, last accepted fence %s", verdict, side.Expected,
			strings.ToLower(side.Scenario.SummaryName()), side.Summary(), scenario.TokenText(side.Fence())), sheetSide-sheetMargin)
		for _, v := range side.Violations {
			lines = append(lines, wrap(string(v.Invariant)+". "+v.Explanation, sheetSide-sheetMargin)...)
		}
		s.results = append(s.results, lines)
		s.height = max(s.height, s.foot+(len(lines)+1)*sheetLine+sheetMargin)
	}
	return s
}

func sideX(i int) int { return sheetMargin + sheetCaptions + i*sheetSide }

// wrap breaks text into lines of about width pixels, since SVG does not.
func wrap(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if n := len(lines) - 1; n >= 0 && utf8.RuneCountInString(lines[n]+word) < width/sheetGlyph {
			lines[n] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
