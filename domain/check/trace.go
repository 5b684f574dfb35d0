package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jobsafety/jobsafety/domain/trace"
)

const (
	// maxTraceSteps bounds a drawn run. The middle of a longer one is left out.
	maxTraceSteps = 120
	// maxFactRows bounds the rows that are shown of one table.
	maxFactRows = 12
	maxArrow    = 90
	maxCaption  = 32
)

var lanes = []trace.Lane{
	{ID: trace.LaneID(A), Label: "Worker A", Role: trace.Worker},
	{ID: trace.LaneID(B), Label: "Worker B", Role: trace.Worker},
	{ID: trace.LaneID(Retry), Label: "Retries", Role: trace.Worker},
	{ID: trace.LaneID(Redis), Label: "Redis", Role: trace.Coordination},
	{ID: trace.LaneID(Postgres), Label: "PostgreSQL", Role: trace.Database},
	{ID: trace.LaneID(Provider), Label: "Provider", Role: trace.Provider},
}

func cleanTrace(events []Event) trace.Trace {
	t := draw(events, nil, -1)
	t.Title, t.Subtitle = "Clean run", "no fault"
	t.Verdict = trace.Verdict{Result: trace.Held, Final: true, Summary: "This is the right result: each tick ran once."}
	return t
}

// recording draws a play. finding is nil if it held.
func (c *checker) recording(s Schedule, p play, finding *Finding) Recording {
	culprit, events, summary := -1, p.events, s.story()
	if finding != nil {
		culprit = c.culprit(s, p)
	}
	clean := c.recordings[s.Mode]
	if !p.expected.equal(c.standards[s.Mode].right[0]) {
		clean = c.backward.events
	}
	// Retries that change nothing matter only if work is missing.
	if idle := idleRetries(events); finding != nil && events[culprit].Kind == Sent && idle < len(events) {
		events, summary = events[:idle], summary+" Running the ticks again changes nothing."
	}
	t := draw(events, clean, culprit)
	t.Title, t.Subtitle = "With a fault", s.Title()
	t.Verdict = trace.Verdict{Result: trace.Held, Final: true, Summary: summary + " The result is right."}
	if finding != nil {
		at := 1 + max(0, slices.IndexFunc(t.Steps, func(step trace.Step) bool { return step.Messages[0].Violates }))
		t.Verdict = trace.Verdict{
			Result: trace.Violated, Final: true, Summary: summary,
			Findings: []trace.Finding{{Rule: "The result is wrong", Explanation: "It has " + finding.Got + ".", Step: at, Steps: []int{at}}},
		}
	}
	fault := slices.IndexFunc(t.Steps, func(step trace.Step) bool {
		return step.Messages[len(step.Messages)-1].Tone == trace.Fault || step.Messages[0].From == trace.LaneID(B)
	})
	return Recording{Clean: cleanTrace(clean), Faulty: t, Divergence: fault + 1}
}

// idleRetries is where the last runs of recovery begin, from which on no data changes.
func idleRetries(events []Event) int {
	begin, end := len(events), events[len(events)-1].Stored
	for i := len(events) - 1; i > 0 && (events[i].Worker == Retry || events[i].Kind == Jumped) && !changesData(events[i-1].Stored, end); i-- {
		if events[i].Kind == Started || events[i].Kind == Jumped {
			begin = i
		}
	}
	return begin
}

func changesData(before, after Stored) bool {
	return len(before.Calls) != len(after.Calls) || !maps.EqualFunc(before.Tables, after.Tables, slices.Equal)
}

// drawing is a trace in the making.
type drawing struct {
	trace.Trace
	stalled map[Worker]trace.SpanID
	// changing are the tables and keys that get a fact: those that change at some step.
	tables, keys []string
	calls        bool
}

// draw makes a step of each event but the first, which is the starting state. It also shows
// the tables that change in the run beside it, since a write that is missing matters too.
func draw(events, beside []Event, culprit int) trace.Trace {
	d := drawing{stalled: map[Worker]trace.SpanID{}}
	d.findLanes(events)
	d.findFacts(slices.Concat(events, beside))
	skipped := 0
	for i := 1; i < len(events); i++ {
		e := events[i]
		nearEnds := i < maxTraceSteps/3 || i >= len(events)-maxTraceSteps/3
		if len(events) > maxTraceSteps && e.Kind == Sent && !nearEnds && (i < culprit-maxTraceSteps/6 || i > culprit) {
			skipped++
			continue
		}
		step := d.step(e, changesData(events[i-1].Stored, e.Stored))
		step.Messages[0].Violates = i == culprit
		step.Facts = d.facts(events[i-1-skipped].Stored, e.Stored)
		if skipped > 0 {
			step.Caption = fmt.Sprintf("After %d more requests: %s", skipped, step.Caption)
		}
		d.Steps, skipped = append(d.Steps, step), 0
	}
	return d.Trace
}

func (d *drawing) findLanes(events []Event) {
	used := map[trace.LaneID]bool{}
	for _, e := range events {
		used[trace.LaneID(e.Worker)], used[trace.LaneID(e.Request.Server)] = true, true
	}
	for _, lane := range lanes {
		if used[lane.ID] {
			d.Lanes = append(d.Lanes, lane)
		}
	}
}

func (d *drawing) findFacts(events []Event) {
	tables, keys := map[string]bool{}, map[string]bool{}
	for _, e := range events {
		for _, name := range slices.Concat(slices.Collect(maps.Keys(e.Stored.Tables)), slices.Collect(maps.Keys(events[0].Stored.Tables))) {
			if !slices.Equal(e.Stored.Tables[name], events[0].Stored.Tables[name]) {
				tables[name] = true
			}
		}
		for name := range e.Stored.Keys {
			keys[name] = true
		}
		d.calls = d.calls || e.Request.Server == Provider
	}
	d.tables, d.keys = slices.Sorted(maps.Keys(tables)), slices.Sorted(maps.Keys(keys))
	d.keys = d.keys[:min(len(d.keys), maxFactRows)]
}

func (d *drawing) step(e Event, changed bool) trace.Step {
	who := string(e.Worker)
	if e.Worker == Retry {
		who = "The retry"
	}
	lane, request, brief := trace.LaneID(e.Worker), oneLine(e.Request.Text, maxArrow), oneLine(e.Request.Text, maxCaption)
	m := trace.Message{From: lane, To: lane, Tone: trace.Fault}
	step := trace.Step{Played: true}
	switch e.Kind {
	case Sent, ReplyLost:
		m.To, m.Text, m.Tone = trace.LaneID(e.Request.Server), request, toneOf(e, changed)
		step.Caption = who + " sends " + brief
		step.Details = []trace.Exchange{{Role: d.Lane(m.To).Role, Command: e.Request.Text, Reply: e.Request.Reply, Failed: e.Request.Failed}}
		step.Messages = []trace.Message{{From: m.To, To: lane, Text: oneLine(e.Request.Reply, maxArrow), Tone: m.Tone}}
		if e.Kind == ReplyLost {
			step.Caption += ", and never gets the reply"
			step.Messages[0].Text, step.Messages[0].Tone = "the reply is lost", trace.Fault
		}
	case Started:
		step.Caption, m.Text, m.Tone = who+" starts the tick "+e.Text, "starts "+e.Text, trace.Plain
	case Held:
		step.Caption, m.Text, m.Opens = who+" is held before "+brief, "is held before "+request, d.stall(e.Worker)
	case Waiting:
		step.Caption, m.Text, m.Tone, m.Opens = who+" "+e.Text, e.Text, trace.Idle, d.stall(e.Worker)
	case Resumed:
		step.Caption, m.Text, m.Tone, m.Closes = who+" goes on", "goes on", trace.Plain, d.release(e.Worker)
	case Killed:
		step.Caption, m.Text, m.Closes = who+" is killed", "is killed", d.release(e.Worker)
	case Succeeded:
		step.Caption, m.Text, m.Tone, m.Closes = who+" exits", "exits", trace.Plain, d.release(e.Worker)
	case Failed:
		step.Caption, m.Text, m.Tone, m.Closes = who+" fails: "+e.Text, "fails", trace.Refused, d.release(e.Worker)
	case Disconnected:
		step.Caption, m.Text = who+" loses "+e.Text, "loses "+e.Text
	case Jumped, Flushed, Began:
		m.From = d.Lanes[len(d.Lanes)-1].ID
		if d.Lane(trace.LaneID(Redis)).ID != "" {
			m.From = trace.LaneID(Redis)
		}
		m.To, m.Text, step.Caption = m.From, "time passes", "Time passes"+e.Text
		if e.Kind == Flushed {
			m.Text, step.Caption = "loses its data", "Redis loses its data"
		}
	}
	step.Messages = slices.Insert(step.Messages, 0, m)
	return step
}

func toneOf(e Event, changed bool) trace.Tone {
	switch reply := e.Request.Reply; {
	case e.Request.Failed, e.Request.Writes && (reply == "(nil)" || reply == "UPDATE 0" || reply == "INSERT 0 0"):
		return trace.Refused
	case changed:
		return trace.Accepted
	}
	return trace.Plain
}

func (d *drawing) stall(w Worker) []trace.SpanID {
	if d.stalled[w] != "" {
		return nil
	}
	id := trace.SpanID(fmt.Sprint("stalled-", len(d.Spans)))
	d.stalled[w], d.Spans = id, append(d.Spans, trace.Span{ID: id, Lane: trace.LaneID(w), Kind: trace.Stalled, Label: string(w) + " is held"})
	return []trace.SpanID{id}
}

func (d *drawing) release(w Worker) []trace.SpanID {
	id := d.stalled[w]
	if delete(d.stalled, w); id == "" {
		return nil
	}
	return []trace.SpanID{id}
}

func (d *drawing) facts(before, after Stored) (facts []trace.Fact) {
	for _, name := range d.keys {
		facts = append(facts, trace.Fact{Role: trace.Coordination, Name: Shorten(name, maxArrow), Before: keyText(before, name), Value: keyText(after, name), Headline: true})
	}
	for _, name := range d.tables {
		was, is := before.Tables[name], after.Tables[name]
		facts = append(facts, trace.Fact{Role: trace.Database, Name: name, Before: rowsText(was, is), Value: rowsText(is, was), Headline: true})
	}
	if d.calls {
		was, is := callTexts(before.Calls), callTexts(after.Calls)
		facts = append(facts, trace.Fact{Role: trace.Provider, Name: "calls applied", Before: rowsText(was, is), Value: rowsText(is, was), Headline: true})
	}
	return facts
}

func keyText(s Stored, name string) string {
	key, there := s.Keys[name]
	if !there {
		return "none"
	}
	return Shorten(key.Value, maxArrow)
}

func callTexts(calls []Call) (texts []string) {
	for _, call := range calls {
		texts = append(texts, call.Method+" "+call.Target+" "+call.Body)
	}
	return texts
}

// rowsText has a row on each line. Of many rows it shows first those that the other state lacks.
func rowsText(rows, other []string) string {
	if len(rows) == 0 {
		return "none"
	}
	var lines []string
	shown := rows
	if len(rows) > maxFactRows {
		changed := without(rows, other)
		shown = slices.Concat(changed, without(rows, changed))[:maxFactRows]
	}
	for _, row := range shown {
		lines = append(lines, oneLine(row, 200))
	}
	if len(rows) > len(shown) {
		lines = append(lines, fmt.Sprintf("and %d more", len(rows)-len(shown)))
	}
	return strings.Join(lines, "\n")
}

// JumpText is the particulars of a [Jumped] event.
func JumpText(ttl time.Duration, expired []string) string {
	if len(expired) == 0 {
		return ""
	}
	return fmt.Sprintf(": %.0f minutes, so Redis drops the key %s", ttl.Minutes(), oneLine(strings.Join(expired, " and "), maxArrow))
}
