package trace

import (
	"errors"
	"fmt"
)

// Validate reports each reference that leads nowhere. The tests of a source of traces call it.
func (t Trace) Validate() error {
	var mistakes []error
	failf := func(format string, args ...any) { mistakes = append(mistakes, fmt.Errorf(format, args...)) }

	for _, span := range t.Spans {
		if t.Lane(span.Lane).ID == "" {
			failf("span %q is on the unknown lane %q", span.ID, span.Lane)
		}
	}
	open, played := map[SpanID]bool{}, t.Played()
	for i, step := range t.Steps {
		if i >= played && (step.Played || len(step.Messages) > 0) {
			failf("step %d has happened, but step %d is not played", i+1, played+1)
		}
		for _, m := range step.Messages {
			if t.Lane(m.From).ID == "" || t.Lane(m.To).ID == "" {
				failf("step %d: %q runs from %q to %q, and one is no lane", i+1, m.Text, m.From, m.To)
			}
			for _, id := range m.Closes {
				if !open[id] {
					failf("step %d closes span %q, which is not open", i+1, id)
				}
				delete(open, id)
			}
			for _, id := range m.Opens {
				if open[id] || t.Span(id).ID == "" {
					failf("step %d opens span %q, which is unknown or open already", i+1, id)
				}
				open[id] = true
			}
		}
	}
	for _, finding := range t.Verdict.Findings {
		if finding.Step < 1 || finding.Step > played {
			failf("the finding %q is at step %d, which is not played", finding.Rule, finding.Step)
		}
	}
	return errors.Join(mistakes...)
}
