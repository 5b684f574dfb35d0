// Package sequence draws a run as a sequence diagram.
//
// Each step is an SVG of its own, with horizontal positions in percent. Stacked,
// the rows join up; they stretch to any width without scaling their text, and
// they line up with captions and with another diagram in a CSS grid.
package sequence

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/narrate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/trace"
)

// Sizes in pixels.
const (
	HeadHeight = 44
	firstArrow = 26 // from the top of a row
	arrowPitch = 26
	underPitch = 13 // more, after an arrow with a line of text below it
	rowFoot    = 12

	narrowest      = 326 // the diagram on a 360 px screen
	characterWidth = 6.4
	longestLabel   = 26 // characters; a longer one continues below its arrow
)

// Diagram is a run's lanes, and a row for each move, played or not.
type Diagram struct {
	Lanes []Lane
	Rows  []Row
}

// Lane is an actor or a server.
type Lane struct {
	Label string
	X     float64 // percent, as is Width
	Width float64
	actor string
	layer lab.Layer
}

// Row is a step.
type Row struct {
	Step   int
	Height int
	Played bool
	Story  string
	bars   []bar
	marks  []mark
}

// bar is a held lease or a frozen worker, as far as it lies within one row.
type bar struct {
	x           float64
	slot        int // leases held at the same time stand side by side
	top, bottom int // a bottom of 0 is the row's end
	frozen      bool
	owner       engine.Owner
	actor       string
}

// mark is an arrow, or a note if it has no length.
type mark struct {
	from, to     float64
	y            int
	label, under string
	class        string
	tone         trace.Tone
	violates     bool
	idle         bool
}

// Draw lays out the steps that run has played.
func Draw(run lab.Run, violations []invariant.Violation) Diagram {
	d := Diagram{Lanes: lanesOf(run.Spec)}
	var open []bar
	for step := 1; step <= len(run.Moves); step++ {
		row := Row{Step: step, Height: firstArrow + rowFoot, Played: step < len(run.Steps)}
		if row.Played {
			row.Story = narrate.Story(run, step)
			breaks := slices.ContainsFunc(violations, func(v invariant.Violation) bool { return slices.Max(append(v.Steps, 0)) == step })
			open = d.fill(&row, narrate.Messages(run, step), breaks, narrate.Decisive(run, step), open)
		}
		d.Rows = append(d.Rows, row)
	}
	return d
}

// fill draws a step's messages, and returns the bars that go on into the next row.
func (d Diagram) fill(row *Row, messages []narrate.Message, breaks bool, decisive narrate.Message, open []bar) []bar {
	y := firstArrow
	for _, message := range messages {
		m := d.markOf(message, y)
		m.violates = breaks && message == decisive
		row.marks = append(row.marks, m)

		open = slices.DeleteFunc(open, func(b bar) bool {
			if !b.endsAt(message) {
				return false
			}
			b.bottom = y
			row.bars = append(row.bars, b)
			return true
		})
		if b, ok := barFrom(message, m, open); ok {
			open = append(open, b)
		}
		if m.under != "" {
			y += underPitch
		}
		row.Height = y + rowFoot
		y += arrowPitch
	}
	row.bars = append(row.bars, open...)
	for i := range open {
		open[i].top = 0
	}
	return open
}

func (d Diagram) markOf(message narrate.Message, y int) mark {
	m := mark{y: y, label: message.Text, tone: message.Tone, class: Class(message.Layer), idle: message.Kind == ""}
	m.to = d.x(func(l Lane) bool { return l.layer == message.Layer && l.actor == "" })
	m.from = d.x(func(l Lane) bool { return l.actor == message.From && l.layer == "" })
	switch {
	case message.Layer == "" && message.From == "":
		m.from, m.to = d.Lanes[0].X, d.Lanes[0].X
	case message.Layer == "":
		m.to = m.from
	case message.From == "":
		m.from = m.to
	}
	if label, under, found := strings.Cut(m.label, ": "); found && len(m.label) > longestLabel && m.from != m.to {
		m.label, m.under = label, under
	}
	return m
}

func barFrom(message narrate.Message, m mark, open []bar) (bar, bool) {
	switch {
	case message.Kind == lab.FreezeEvent:
		return bar{x: m.from, top: m.y - 14, frozen: true, actor: message.From}, true
	case message.Kind == lab.AcquireEvent && message.Tone != trace.Refused:
		b := bar{x: m.to, top: m.y, owner: message.Owner}
		for slices.ContainsFunc(open, func(other bar) bool { return !other.frozen && other.slot == b.slot }) {
			b.slot++
		}
		return b, true
	}
	return bar{}, false
}

func (b bar) endsAt(message narrate.Message) bool {
	if b.frozen {
		return message.From == b.actor && message.Kind != ""
	}
	return message.Kind == lab.LoseCounterEvent ||
		message.Owner == b.owner && (message.Kind == lab.ReleaseEvent || message.Kind == lab.ExpireEvent)
}

// x is the position of the first matching lane, or of the last lane.
func (d Diagram) x(matches func(Lane) bool) float64 {
	if i := slices.IndexFunc(d.Lanes, matches); i >= 0 {
		return d.Lanes[i].X
	}
	return d.Lanes[len(d.Lanes)-1].X
}

const (
	crowded       = 6  // lanes, from which labels are shortened
	workerLetters = 20 // that the workers' labels have between them
)

// lanesOf shares the width out by the length of the labels.
func lanesOf(spec scenario.Spec) []Lane {
	s := spec.Scenario
	var lanes []Lane
	for _, name := range spec.WorkerNames() {
		lanes = append(lanes, Lane{Label: name, actor: name})
	}
	if s.HasEffects() {
		lanes = append(lanes, Lane{Label: "Relay", actor: scenario.RelayName})
	}
	lanes = append(lanes, Lane{Label: "Redis", layer: lab.Coordination}, Lane{Label: "PostgreSQL", layer: lab.Database})
	if s.HasEffects() {
		lanes = append(lanes, Lane{Label: "Provider", layer: lab.External})
	}
	if len(lanes) > crowded {
		lanes[slices.IndexFunc(lanes, func(l Lane) bool { return l.layer == lab.Database })].Label = "PG"
	}

	total := 0.0
	for i := range lanes {
		if i < len(s.Workers) && len(lanes) < crowded && len(lanes[i].Label) <= 2 {
			lanes[i].Label = "Worker " + lanes[i].Label
		}
		if label := []rune(lanes[i].Label); i < len(s.Workers) && len(label)*len(s.Workers) > workerLetters {
			lanes[i].Label = string(label[:workerLetters/len(s.Workers)-1]) + "…"
		}
		lanes[i].Width = float64(utf8.RuneCountInString(lanes[i].Label) + 3)
		total += lanes[i].Width
	}
	left := 2.0
	for i := range lanes {
		lanes[i].Width *= 96 / total
		lanes[i].X = left + lanes[i].Width/2
		left += lanes[i].Width
	}
	return lanes
}

// Class is the CSS class that gives a layer its colour.
func Class(layer lab.Layer) string {
	switch layer {
	case lab.API:
		return "layer-api"
	case lab.Coordination:
		return "layer-coordination"
	case lab.Database:
		return "layer-database"
	case lab.External:
		return "layer-effect"
	}
	return "actor"
}

// text is the label with a sign, so that colour is not the only signal.
func (m mark) text() string {
	switch {
	case m.violates:
		return "✕ " + m.label
	case m.tone == trace.Refused:
		return "✓ " + m.label
	}
	return m.label
}

// anchor puts a label after its arrow's tail, or before its head if it would not fit on a narrow screen.
func (m mark) anchor() (x float64, dx int, side string) {
	width := float64(max(utf8.RuneCountInString(m.text()), len(m.under))) * characterWidth * 100 / narrowest
	switch {
	case m.from+width+4 <= 100:
		return m.from, 12, "start"
	case m.to-width-4 >= 0:
		return m.to, -12, "end"
	}
	return 100, -6, "end"
}
