package lab

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
)

// Message is an event in a few words: one arrow, or one note, in a sequence diagram.
type Message struct {
	Kind  EventKind
	Owner engine.Owner
	From  string // an actor; "" makes it a note on the layer's server
	Layer Layer  // "" makes it a note on the actor
	Text  string
	Tone  Tone
}

// Tone is how a message was received.
type Tone string

// The tones.
const (
	Plain    Tone = "plain"
	Accepted Tone = "accepted"
	Refused  Tone = "refused"
	Fault    Tone = "fault"
)

// Messages narrates a step. Calls that belong together become one message.
func (r Run) Messages(number int) []Message {
	step := r.Steps[number]
	var messages []Message
	for _, e := range step.Events {
		m := describe(e)
		if e.Kind == AuthorityEvent {
			m.Text = describeChange(r.Steps[number-1].After.Authority, *e.Authority)
		}
		if n := len(messages) - 1; n >= 0 {
			if e.Kind == RaiseEvent && !e.Missed && messages[n].Kind == ClaimEvent {
				messages[n].Tone = Fault // that refusal was a symptom, not a safeguard at work
			}
			if merged, ok := merge(messages[n], m, e); ok {
				messages[n] = merged
				continue
			}
		}
		messages = append(messages, m)
	}
	if len(messages) == 0 && number > 0 {
		return []Message{{From: step.Move.Actor, Text: "nothing to do", Tone: Plain}}
	}
	return messages
}

// Story is a step's messages on one line.
func (r Run) Story(number int) string {
	var texts []string
	for _, m := range r.Messages(number) {
		texts = append(texts, m.Text)
	}
	return strings.Join(texts, "; ")
}

// Decisive is the message that a step is mainly about: its last, other than a release.
func (r Run) Decisive(number int) Message {
	messages := r.Messages(number)
	for _, m := range slices.Backward(messages) {
		if m.Kind != ReleaseEvent {
			return m
		}
	}
	return find(messages, func(Message) bool { return true })
}

// Layer is where a step did its main work.
func (r Run) Layer(number int) Layer {
	if number == 0 {
		return API
	}
	if r.Steps[number].Move.Actor == RelayName {
		return External
	}
	if layer := r.Decisive(number).Layer; layer != "" {
		return layer
	}
	return r.Steps[number].Move.Verb.grammar().layer
}

func merge(first, second Message, e Event) (Message, bool) {
	switch {
	case first.Kind == LeadEvent && e.Kind == AcquireEvent && e.Reason == "":
		second.Text = fmt.Sprintf("both leases, token %d", e.Token)
	case first.Kind == ClaimEvent && e.Kind == ReadEvent:
		second.Kind, second.Text = ClaimEvent, first.Text+", "+second.Text
	case first.Kind == ReleaseEvent && e.Kind == ReleaseEvent:
		second.Text = either(e.Missed, "release both", "nothing to release")
	case first.Kind == ExpireEvent && e.Kind == ExpireEvent && first.Owner == e.Owner: // the resource lease comes second, and speaks for both
	case first.Kind == LoseCounterEvent && e.Kind == ExpireEvent:
		return first, true
	default:
		return Message{}, false
	}
	return second, true
}

func describe(e Event) Message {
	m := Message{Kind: e.Kind, Owner: e.Owner, From: e.Actor, Tone: Plain}
	say := func(layer Layer, format string, args ...any) { m.Layer, m.Text = layer, fmt.Sprintf(format, args...) }

	switch e.Kind {
	case LeadEvent:
		say(Coordination, "leader lease")
	case AcquireEvent:
		say(Coordination, "resource lease, token %d", e.Token)
		if e.Reason != "" {
			m.Text = "lease"
		}
	case RaiseEvent:
		say(Coordination, "raise above %d: %s", e.Value, either(e.Missed, fmt.Sprint("token ", e.Token), "lease is gone"))
	case CheckLeaseEvent:
		say(Coordination, "still mine? %s", either(e.Missed, "yes", "no"))
	case ReleaseEvent:
		say(Coordination, "release %s lease%s", e.Lease, either(e.Missed, "", ": already gone"))
	case ClaimEvent:
		say(Database, "claim %d", e.Token)
	case ReadEvent:
		say(Database, "read %d", e.Value)
	case CommitEvent:
		say(Database, "%s", describeCommit(e))
		m.Tone = Accepted
	case SettleEvent:
		say(Database, "did it land? %s", either(e.Value == 0, "yes", "no"))
	case ClaimEffectEvent:
		say(Database, "%s", either(e.Missed, fmt.Sprint("claim effect, attempt ", e.Value), "no effect is due"))
	case SendEvent:
		say(External, "send %s: %s", shortID(e.Operation), either(e.Missed, e.Answer, "no reply"))
	case LookUpEvent:
		say(External, "look up %s: %s", shortID(e.Operation), either(e.Missed, e.Answer, "no reply"))
	case CompleteEffectEvent:
		say(Database, "store %s%s", e.Answer, either(e.Missed, "", ": too late"))
	case ApplyEvent:
		say(External, "total applied: %d", e.Value)
		m.From = ""
	default:
		return describeFault(e)
	}
	switch {
	case e.Reason != "":
		m.Text, m.Tone = fmt.Sprintf("%s refused: %s", m.Text, string(e.Reason)), Refused
	case e.Missed && (m.Layer == External || e.Kind == CommitEvent):
		m.Tone = Fault
	case e.Missed && e.Kind != ClaimEffectEvent && e.Kind != ReleaseEvent:
		m.Tone = Refused
	}
	return m
}

func describeCommit(e Event) string {
	text := fmt.Sprintf("write %d (token %d)", e.Value, e.Token)
	switch {
	case e.Value == 0:
		text = fmt.Sprintf("commit (token %d)", e.Token)
	case e.Value == int64(e.Token):
		text = fmt.Sprintf("write %d", e.Value)
	}
	if e.Reason == "" {
		text += either(e.Missed, " accepted", " landed: no reply")
	}
	return text
}

// describeFault covers what is done to the workers rather than by them.
func describeFault(e Event) Message {
	m := Message{Kind: e.Kind, Owner: e.Owner, Tone: Fault}
	switch e.Kind {
	case FreezeEvent:
		m.From, m.Text = e.Actor, "frozen"
	case CrashEvent:
		m.From, m.Text = e.Actor, "crashes"
	case DropCommitReplyEvent:
		m.Layer, m.Text = Database, "next reply will be lost"
	case ExpireEvent:
		m.Layer, m.Text = Coordination, "leader lease expires"
		if e.Lease == engine.ResourceLease {
			m.Text = fmt.Sprintf("lease %d expires", e.Token)
		}
	case LoseCounterEvent:
		m.Layer, m.Text = Coordination, "counter and leases lost"
	case DropReplyEvent:
		m.Layer, m.Text = External, "next reply will be lost"
	case ExpireEffectsEvent:
		m.Layer, m.Text = Database, fmt.Sprintf("effects now due: %d", e.Value)
	default:
		m.Layer = Database
	}
	return m
}

func describeChange(was, now invariant.Authority) string {
	switch {
	case was.Revision != now.Revision:
		return fmt.Sprintf("tenant removed, revision %d", now.Revision)
	case was.RegionEpoch != now.RegionEpoch:
		return fmt.Sprintf("home %s, epoch %d", now.Home, now.RegionEpoch)
	case was.CheckpointSchema != now.CheckpointSchema:
		return fmt.Sprintf("checkpoint schema %d", now.CheckpointSchema)
	case was.MinWriter != now.MinWriter:
		return fmt.Sprintf("minimum writer %d", now.MinWriter)
	case was.Epoch != now.Epoch:
		return fmt.Sprintf("namespace epoch %d", now.Epoch)
	}
	return "no change"
}

func either(missed bool, hit, miss string) string {
	if missed {
		return miss
	}
	return hit
}

func shortID(id engine.OperationID) string { return string(id[:min(len(id), len("op_")+4)]) }
