package narrate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/trace"
)

// Message is an event in a few words: one arrow, or one note, in a sequence diagram.
type Message struct {
	Kind  lab.EventKind
	Owner engine.Owner
	From  string    // an actor; "" makes it a note on the layer's server
	Layer lab.Layer // "" makes it a note on the actor
	Text  string
	Tone  trace.Tone

	first, last int // the events of its step that it stands for
}

// Covers reports whether the message stands for the event with this index in its step.
func (m Message) Covers(event int) bool { return m.Kind != "" && m.first <= event && event <= m.last }

// Messages narrates a step. Calls that belong together become one message.
func Messages(r lab.Run, number int) []Message {
	step := r.Steps[number]
	var messages []Message
	for i, e := range step.Events {
		m := describe(e)
		m.first, m.last = i, i
		if e.Kind == lab.AuthorityEvent {
			m.Text = describeChange(r.Steps[number-1].After.Authority, e.Authority)
		}
		if n := len(messages) - 1; n >= 0 {
			if e.Kind == lab.RaiseEvent && !e.Missed && messages[n].Kind == lab.ClaimEvent {
				messages[n].Tone = trace.Fault // that refusal was a symptom, not a safeguard at work
			}
			if merged, ok := merge(messages[n], m, step.Events[i-1], e); ok {
				merged.first, merged.last = messages[n].first, i
				messages[n] = merged
				continue
			}
		}
		messages = append(messages, m)
	}
	if len(messages) == 0 && number > 0 {
		return []Message{{From: step.Move.Actor, Text: "nothing to do", Tone: trace.Idle}}
	}
	return messages
}

// Story is a step's messages on one line.
func Story(r lab.Run, number int) string {
	var texts []string
	for _, m := range Messages(r, number) {
		texts = append(texts, m.Text)
	}
	return strings.Join(texts, "; ")
}

// Decisive is the message that a step is mainly about: the one that broke a rule, if any did.
func Decisive(r lab.Run, number int) Message {
	violations := r.Judge().Violations
	for _, m := range Messages(r, number) {
		if breaksARule(r, violations, number, m) {
			return m
		}
	}
	return lastMessage(r, number)
}

func breaksARule(r lab.Run, violations []invariant.Violation, number int, m Message) bool {
	return slices.ContainsFunc(violations, func(v invariant.Violation) bool {
		return v.Cause.Step == number && m.Covers(r.EventIndex(v.Cause))
	})
}

// lastMessage is a step's last message other than a release.
func lastMessage(r lab.Run, number int) Message {
	messages := Messages(r, number)
	for _, m := range slices.Backward(messages) {
		if m.Kind != lab.ReleaseEvent {
			return m
		}
	}
	return find(messages, func(Message) bool { return true })
}

// LayerOf is where a step did its main work.
func LayerOf(r lab.Run, number int) lab.Layer {
	if number == 0 {
		return lab.API
	}
	if r.Steps[number].Move.Actor == scenario.RelayName {
		return lab.External
	}
	if layer := lastMessage(r, number).Layer; layer != "" {
		return layer
	}
	return layers[r.Steps[number].Move.Verb.Role()]
}

// merge joins the message of e to that of the previous event, if they belong together.
func merge(first, second Message, previous, e lab.Event) (Message, bool) {
	switch {
	case first.Kind == lab.LeadEvent && e.Kind == lab.AcquireEvent && e.Reason == "":
		second.Text = fmt.Sprintf("both leases, token %d", e.Token)
	case first.Kind == lab.ClaimEvent && e.Kind == lab.ReadEvent:
		second.Kind, second.Text = lab.ClaimEvent, first.Text+", "+second.Text
	case first.Kind == lab.ReleaseEvent && e.Kind == lab.ReleaseEvent:
		switch resourceGone := previous.Missed; {
		case resourceGone && e.Missed:
			second.Text = "nothing to release"
		case resourceGone:
		case e.Missed:
			second.Text = first.Text
		default:
			second.Text = "release both"
		}
	case first.Kind == lab.ExpireEvent && e.Kind == lab.ExpireEvent && first.Owner == e.Owner: // the resource lease comes second, and speaks for both
	case first.Kind == lab.LoseCounterEvent && e.Kind == lab.ExpireEvent:
		return first, true
	default:
		return Message{}, false
	}
	return second, true
}

func describe(e lab.Event) Message {
	m := Message{Kind: e.Kind, Owner: e.Owner, From: e.Actor, Tone: trace.Plain}
	say := func(layer lab.Layer, format string, args ...any) {
		m.Layer, m.Text = layer, fmt.Sprintf(format, args...)
	}

	switch e.Kind {
	case lab.LeadEvent:
		say(lab.Coordination, "leader lease")
	case lab.AcquireEvent:
		say(lab.Coordination, "resource lease, token %d", e.Token)
		if e.Reason != "" {
			m.Text = "resource lease"
		}
	case lab.RaiseEvent:
		say(lab.Coordination, "raise above %d: %s", e.Floor, either(e.Missed, fmt.Sprint("token ", e.Token), "lease is gone"))
	case lab.CheckLeaseEvent:
		say(lab.Coordination, "still mine? %s", either(e.Missed, "yes", "no"))
	case lab.ReleaseEvent:
		say(lab.Coordination, "release %s lease%s", e.Lease, either(e.Missed, "", ": already gone"))
	case lab.ClaimEvent:
		say(lab.Database, "claim %d", e.Token)
	case lab.ReadEvent:
		say(lab.Database, "read %d", e.Value)
	case lab.CommitEvent:
		say(lab.Database, "%s", describeCommit(e))
		m.Tone = trace.Accepted
	case lab.SettleEvent:
		say(lab.Database, "did it land? %s", either(e.Missed, "yes", "no"))
	case lab.ClaimEffectEvent:
		say(lab.Database, "%s", either(e.Missed, fmt.Sprint("claim effect, attempt ", e.Attempt), "no effect is due"))
	case lab.SendEvent:
		say(lab.External, "send %s: %s", shortID(e.Operation), either(e.Missed, e.Answer, "no reply"))
	case lab.LookUpEvent:
		say(lab.External, "look up %s: %s", shortID(e.Operation), either(e.Missed, e.Answer, "no reply"))
	case lab.CompleteEffectEvent:
		say(lab.Database, "store %s%s", e.Answer, either(e.Missed, "", ": too late"))
	case lab.ApplyEvent:
		say(lab.External, "total applied: %d", e.Applied)
		m.From = ""
	default:
		return describeFault(e)
	}
	switch {
	case e.Reason != "":
		m.Text, m.Tone = fmt.Sprintf("%s refused: %s", m.Text, string(e.Reason)), trace.Refused
	case e.Missed && (m.Layer == lab.External || e.Kind == lab.CommitEvent):
		m.Tone = trace.Fault
	case e.Missed && e.Kind != lab.ClaimEffectEvent && e.Kind != lab.ReleaseEvent && e.Kind != lab.SettleEvent:
		m.Tone = trace.Refused
	}
	return m
}

func describeCommit(e lab.Event) string {
	text := fmt.Sprintf("write %d (token %d)", e.Value, e.Token)
	switch {
	case !e.Writes:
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
func describeFault(e lab.Event) Message {
	m := Message{Kind: e.Kind, Owner: e.Owner, Tone: trace.Fault}
	switch e.Kind {
	case lab.FreezeEvent:
		m.From, m.Text = e.Actor, "frozen"
	case lab.CrashEvent:
		m.From, m.Text = e.Actor, "crashes"
	case lab.DropCommitReplyEvent:
		m.Layer, m.Text = lab.Database, "next reply will be lost"
	case lab.ExpireEvent:
		m.Layer, m.Text = lab.Coordination, "leader lease expires"
		if e.Lease == engine.ResourceLease {
			m.Text = fmt.Sprintf("lease %d expires", e.Token)
		}
	case lab.LoseCounterEvent:
		m.Layer, m.Text = lab.Coordination, "counter and leases lost"
	case lab.DropReplyEvent:
		m.Layer, m.Text = lab.External, "next reply will be lost"
	case lab.ExpireEffectsEvent:
		m.Layer, m.Text = lab.Database, fmt.Sprintf("effects now due: %d", e.Due)
	default:
		m.Layer = lab.Database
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
		return fmt.Sprintf("new epoch: %d", now.Epoch)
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

// find returns the first match, or the zero value.
func find[T any](items []T, matches func(T) bool) (found T) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		found = items[i]
	}
	return found
}
