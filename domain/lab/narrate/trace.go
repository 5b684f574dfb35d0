package narrate

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/trace"
)

// The lanes of the servers. No actor's name can begin with a colon.
var serverLanes = map[lab.Layer]trace.Lane{
	lab.Coordination: {ID: ":redis", Label: "Redis", Role: trace.Coordination},
	lab.Database:     {ID: ":postgres", Label: "PostgreSQL", Role: trace.Database},
	lab.External:     {ID: ":provider", Label: "Provider", Role: trace.Provider},
}

var layers = map[trace.Role]lab.Layer{trace.Coordination: lab.Coordination, trace.Database: lab.Database, trace.Provider: lab.External}

// Trace is the run as a picture. Only the latest step has its facts and details.
func Trace(r lab.Run) trace.Trace {
	judgement := r.Judge()
	t := tracer{Trace: trace.Trace{
		Title: string(r.Mode()), Subtitle: r.Safeguarding(), Lanes: lanes(r.Spec), Verdict: verdict(r, judgement),
	}}
	for i, move := range r.Moves {
		number := i + 1
		step := trace.Step{Caption: move.Text(), Played: number < len(r.Steps)}
		if step.Played {
			for _, m := range Messages(r, number) {
				drawn := t.message(m)
				drawn.Violates = breaksARule(r, judgement.Violations, number, m)
				step.Messages = append(step.Messages, drawn)
			}
		}
		if number == r.Last().Number {
			for _, c := range Changes(r) {
				step.Facts = append(step.Facts, trace.Fact{Role: serverLanes[c.Layer].Role, Name: c.Name, Before: c.Before, Value: c.Value, Headline: c.IsHeadline()})
			}
			for _, e := range r.Last().Traffic {
				step.Details = append(step.Details, exchange(e))
			}
		}
		t.Steps = append(t.Steps, step)
	}
	return t.Trace
}

func lanes(spec scenario.Spec) []trace.Lane {
	var lanes []trace.Lane
	for _, name := range spec.WorkerNames() {
		lanes = append(lanes, trace.Lane{ID: trace.LaneID(name), Label: name, Role: trace.Worker})
	}
	if !spec.Scenario.HasEffects() {
		return append(lanes, serverLanes[lab.Coordination], serverLanes[lab.Database])
	}
	relay := trace.Lane{ID: scenario.RelayName, Label: "Relay", Role: trace.Worker}
	return append(lanes, relay, serverLanes[lab.Coordination], serverLanes[lab.Database], serverLanes[lab.External])
}

// tracer follows which leases are held, and which actors are frozen, from message to message.
type tracer struct {
	trace.Trace
	open []openSpan
}

type openSpan struct {
	id     trace.SpanID
	holder engine.Owner // of a resource lease
	frozen string       // an actor
}

func (t *tracer) message(m Message) trace.Message {
	drawn := trace.Message{From: trace.LaneID(m.From), To: serverLanes[m.Layer].ID, Text: m.Text, Tone: m.Tone}
	drawn.From = cmp.Or(drawn.From, drawn.To, t.Lanes[0].ID)
	drawn.To = cmp.Or(drawn.To, drawn.From)

	t.open = slices.DeleteFunc(t.open, func(span openSpan) bool {
		if span.endsAt(m) {
			drawn.Closes = append(drawn.Closes, span.id)
		}
		return span.endsAt(m)
	})
	id := trace.SpanID(strconv.Itoa(len(t.Spans)))
	switch {
	case m.Kind == lab.FreezeEvent:
		t.Spans = append(t.Spans, trace.Span{ID: id, Lane: drawn.From, Kind: trace.Stalled, Label: m.From + " is frozen"})
		t.open, drawn.Opens = append(t.open, openSpan{id: id, frozen: m.From}), []trace.SpanID{id}
	case m.Kind == lab.AcquireEvent && m.Tone != trace.Refused:
		t.Spans = append(t.Spans, trace.Span{ID: id, Lane: drawn.To, Kind: trace.Holding, Label: m.From + " holds the resource lease"})
		t.open, drawn.Opens = append(t.open, openSpan{id: id, holder: m.Owner}), []trace.SpanID{id}
	}
	return drawn
}

func (s openSpan) endsAt(m Message) bool {
	if s.frozen != "" {
		return m.From == s.frozen && m.Kind != ""
	}
	return m.Kind == lab.LoseCounterEvent || m.Owner == s.holder && (m.Kind == lab.ReleaseEvent || m.Kind == lab.ExpireEvent)
}

// exchange folds the statements that only set things up, which would bury the one that decides.
func exchange(e lab.Exchange) trace.Exchange {
	shown := trace.Exchange{Role: serverLanes[e.Layer].Role, Command: e.Command, Reply: e.Reply, Failed: e.Failed, Skipped: e.Skipped}
	if !e.Failed && strings.Contains(e.Command, "set_config(") {
		shown.Summary = "Session settings"
	}
	return shown
}
