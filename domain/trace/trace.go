// Package trace describes a run as plain data, ready to be drawn. It is not API.
//
// The lab makes a Trace from the engine's calls, and `jobsafety check` makes one
// from the requests of a user's program. The diagram, the SVG download and the
// stepper's controls take a Trace, and know nothing of where it came from.
// Every text in it is plain text, and may be a user's.
package trace

import "strings"

// Trace is one run: who took part, what happened at each step, and the verdict.
type Trace struct {
	Title    string // short, such as "UNSAFE"
	Subtitle string // what sets this run apart, such as "no token comparison"
	Lanes    []Lane // from left to right
	Spans    []Span // those that messages open and close
	// Steps[0] is step 1. The steps that are not played yet come last.
	Steps   []Step
	Verdict Verdict // as of the last played step
}

// LaneID identifies a lane within its trace.
type LaneID string

// Lane is a vertical line in the diagram: a worker or a server.
type Lane struct {
	ID    LaneID
	Label string // in full; whoever draws it shortens it
	Role  Role
}

// Role is the part that a lane plays. It decides the lane's colour.
type Role string

// The roles.
const (
	Worker       Role = "worker"
	Coordination Role = "coordination" // Redis
	Database     Role = "database"     // PostgreSQL
	Provider     Role = "provider"     // a service that receives effects
)

// SpanID identifies a span within its trace.
type SpanID string

// Span is a bar on a lane. It runs from the message that opens it to the one
// that closes it, or else to the end of the trace.
type Span struct {
	ID    SpanID
	Lane  LaneID
	Kind  SpanKind
	Label string // such as "A holds the lease"
}

// SpanKind is what a span stands for.
type SpanKind string

// The kinds of span.
const (
	Holding SpanKind = "holding" // a lock or the like is held; several may overlap on one lane
	Stalled SpanKind = "stalled" // the lane's worker is frozen or held back
)

// Step is one row of the diagram.
type Step struct {
	Caption  string
	Played   bool // if not, the step has only its caption
	Messages []Message
	// Facts is the stored state after the step, and Details what went over the
	// wire during it. A source may fill them in for the last played step alone.
	Facts   []Fact
	Details []Exchange
}

// Message is an arrow between two lanes, or a note on one if From equals To.
type Message struct {
	From, To LaneID
	Text     string
	Tone     Tone
	Violates bool // this is the event that broke a rule: it gets the cross

	Opens, Closes []SpanID
}

// Tone is how a message was received.
type Tone string

// The tones.
const (
	Plain    Tone = "plain"
	Accepted Tone = "accepted" // a write landed
	Refused  Tone = "refused"  // a safeguard turned it away
	Fault    Tone = "fault"    // something went wrong on purpose, such as a lost reply
	Idle     Tone = "idle"     // the step had nothing to do
)

// Fact is one stored value. Its name is the same at every step and in every run of one script.
type Fact struct {
	Role     Role // of the server that stores it
	Name     string
	Before   string // the value before the step
	Value    string
	Headline bool // worth showing even when it has not changed
}

// Changed reports whether the step altered the value.
func (f Fact) Changed() bool { return f.Before != f.Value }

// Exchange is a command that went to a server, and its reply.
type Exchange struct {
	Role    Role // of the server
	Command string
	Reply   string
	Failed  bool
	Skipped bool // sent in a batch behind a statement that failed
	// Summary stands in for a routine command, until the reader unfolds it.
	Summary string
}

// Played is the number of steps that have been played.
func (t Trace) Played() int {
	n := 0
	for n < len(t.Steps) && t.Steps[n].Played {
		n++
	}
	return n
}

// Lane finds a lane. It returns the zero Lane if there is none.
func (t Trace) Lane(id LaneID) Lane {
	for _, lane := range t.Lanes {
		if lane.ID == id {
			return lane
		}
	}
	return Lane{}
}

// Span finds a span. It returns the zero Span if there is none.
func (t Trace) Span(id SpanID) Span {
	for _, span := range t.Spans {
		if span.ID == id {
			return span
		}
	}
	return Span{}
}

// Story is the step's messages on one line.
func (s Step) Story() string {
	texts := make([]string, len(s.Messages))
	for i, m := range s.Messages {
		texts[i] = m.Text
	}
	return strings.Join(texts, "; ")
}
