package diagram

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/jobsafety/jobsafety/domain/trace"
)

// Board is one or two traces, whose steps line up by number.
type Board struct {
	Sides      []Side
	Step       int // the current one; 0 is before the first
	Divergence int // the step at which the sides part, or 0
	// StepURL is the address of a step. A Recording needs none.
	StepURL func(step int) string

	idPrefix string // keeps the ids of several recordings on one page apart
}

// Side is a trace on a board.
type Side struct {
	trace.Trace
	ID      string // of its element
	Suspect bool   // it is the run that may go wrong, and is headed in red
}

// Steps is the length of the longest trace.
func (b Board) Steps() (n int) {
	for _, side := range b.Sides {
		n = max(n, len(side.Steps))
	}
	return n
}

// Caption is that of a step, from the last side that has it.
func (b Board) Caption(step int) string {
	caption := "Nothing has run yet"
	for _, side := range b.Sides {
		if step >= 1 && step <= len(side.Steps) {
			caption = side.Steps[step-1].Caption
		}
	}
	return caption
}

// Announcement is what a screen reader says after a step.
func (b Board) Announcement() string {
	sentences := []string{fmt.Sprintf("Step %d of %d", b.Step, b.Steps()), b.Caption(b.Step)}
	for _, side := range b.Sides {
		if story := side.At(b.Step).Story(); story != "" {
			sentences = append(sentences, side.Title+": "+story)
		}
	}
	if b.partsAt(b.Step) {
		sentences = append(sentences, "The paths diverge here")
	}
	return strings.Join(sentences, ". ") + "."
}

func (b Board) partsAt(step int) bool { return step > 0 && step == b.Divergence }

func (b Board) url(step int) string {
	if b.StepURL == nil {
		return "#" + b.id("step-"+strconv.Itoa(step))
	}
	return b.StepURL(step)
}

func (b Board) id(name string) string { return b.idPrefix + name }

// At is the step with a number, or the zero Step.
func (s Side) At(step int) trace.Step {
	if step < 1 || step > len(s.Steps) {
		return trace.Step{}
	}
	return s.Steps[step-1]
}

// Class gives text the side's colour.
func (s Side) Class() string {
	if s.Suspect {
		return "bad"
	}
	return "good"
}

// verdict is the result with its sign, and the class that colours it.
func (s Side) verdict() (text, class string) {
	switch v := s.Verdict; {
	case v.Result == trace.Violated:
		return "✕ " + string(v.Result), "bad"
	case v.Result == trace.Held && v.Final:
		return "✓ " + string(v.Result), "good"
	case v.Result == trace.Held:
		return "held so far", "muted"
	}
	return string(s.Verdict.Result), "muted"
}

// RoleClass is the CSS class that gives a role its colour.
func RoleClass(role trace.Role) string {
	switch role {
	case trace.Coordination:
		return "layer-coordination"
	case trace.Database:
		return "layer-database"
	case trace.Provider:
		return "layer-effect"
	default:
		return "actor"
	}
}

// laneName says what a lone letter stands for, where there is room.
func laneName(t trace.Trace, lane trace.Lane) string {
	if lane.Role == trace.Worker && len(lane.Label) <= 2 && len(t.Lanes) <= 5 {
		return "Worker " + lane.Label
	}
	return lane.Label
}

func serverName(t trace.Trace, role trace.Role) string {
	for _, lane := range t.Lanes {
		if lane.Role == role {
			return lane.Label
		}
	}
	return string(role)
}

func numbered(class string, n int) string { return class + "-" + strconv.Itoa(n) }

// columns are the classes that stretch an element from one lane to another.
func columns(left, right, lanes int) string {
	if right > lanes {
		return numbered("from", left)
	}
	return numbered("from", left) + " " + numbered("to", right)
}

var seams = regexp.MustCompile(`_|[a-z][A-Z]`)

// breakable lets names such as RECONCILIATION_REQUIRED and PostgreSQL wrap at their seams, if a line of their own is too short.
func breakable(text string) templ.Component {
	words := strings.Split(templ.EscapeString(text), " ")
	for i, word := range words {
		if marked := seams.ReplaceAllStringFunc(word, func(seam string) string { return seam[:1] + "<wbr>" + seam[1:] }); marked != word {
			words[i] = `<span class="unbroken">` + marked + "</span>"
		}
	}
	return templ.Raw(strings.Join(words, " "))
}
