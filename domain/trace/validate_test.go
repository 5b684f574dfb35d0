package trace

import (
	"strings"
	"testing"
)

func sample() Trace {
	return Trace{
		Lanes: []Lane{{"A", "Worker A", Worker}, {"redis", "Redis", Coordination}},
		Spans: []Span{{"lock", "redis", Holding, "A holds the lock"}},
		Steps: []Step{
			{Played: true, Messages: []Message{{From: "A", To: "redis", Text: "SET", Opens: []SpanID{"lock"}}}},
			{Played: true, Messages: []Message{{From: "A", To: "redis", Text: "DEL", Closes: []SpanID{"lock"}}}},
			{Caption: "not yet"},
		},
		Verdict: Verdict{Findings: []Finding{{Rule: "rule", Step: 2}}},
	}
}

func TestValidateFindsReferencesThatLeadNowhere(t *testing.T) {
	if err := sample().Validate(); err != nil {
		t.Fatal(err)
	}
	for want, spoil := range map[string]func(*Trace){
		"unknown lane":  func(tr *Trace) { tr.Spans[0].Lane = "B" },
		"is no lane":    func(tr *Trace) { tr.Steps[0].Messages[0].To = "B" },
		"is not open":   func(tr *Trace) { tr.Steps[0].Messages[0].Opens = nil },
		"is unknown":    func(tr *Trace) { tr.Spans = nil },
		"has happened":  func(tr *Trace) { tr.Steps[0].Played = false },
		"is at step 3,": func(tr *Trace) { tr.Verdict.Findings[0].Step = 3 },
	} {
		spoiled := sample()
		spoil(&spoiled)
		if err := spoiled.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}
