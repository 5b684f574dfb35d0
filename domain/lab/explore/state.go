package explore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// part is a share of a world's state. A move depends only on the parts that it
// reaches, so what it did once it does wherever those parts are the same.
type part int

const (
	keysPart        part = iota // Redis
	rowsPart                    // PostgreSQL, without the authority tables
	authorityPart               // the authority tables
	providerPart                // the ledger, and whether the next reply is lost
	commitReplyPart             // whether the next commit's reply is lost
	noncePart                   // the ids that naive code has made up
	firstActorPart              // then one for each worker, and one for the relay

	partCount = firstActorPart + scenario.MaxWorkers + 1
)

// partSet has a bit for each part.
type partSet uint16

const (
	redis    partSet = 1 << keysPart
	postgres partSet = 1<<rowsPart | 1<<authorityPart
	shared   partSet = 1<<firstActorPart - 1
)

// reached is what an event's call may have read or written.
func reached(e lab.Event) (parts partSet) {
	if e.Missed && e.Kind != lab.ReleaseEvent { // a worker that fails goes on to store its failure
		parts = postgres
	}
	switch e.Kind {
	case lab.FreezeEvent, lab.CrashEvent:
		return 0
	case lab.LeadEvent:
		return redis | 1<<authorityPart // a worker reads the region epoch as it starts
	case lab.AcquireEvent, lab.RaiseEvent, lab.CheckLeaseEvent, lab.ReleaseEvent, lab.ExpireEvent, lab.LoseCounterEvent:
		return parts | redis
	case lab.ReadEvent, lab.SettleEvent, lab.ClaimEffectEvent, lab.CompleteEffectEvent, lab.ExpireEffectsEvent:
		return parts | 1<<rowsPart
	case lab.ClaimEvent, lab.AuthorityEvent:
		return postgres
	case lab.CommitEvent:
		return postgres | 1<<commitReplyPart
	case lab.DropCommitReplyEvent:
		return 1 << commitReplyPart
	case lab.SendEvent, lab.LookUpEvent, lab.ApplyEvent, lab.DropReplyEvent:
		return parts | 1<<providerPart
	}
	return shared
}

// state has the number of a value for each part.
type state [partCount]int32

func (s state) only(parts partSet) (kept state) {
	return kept.with(parts, s)
}

// with takes some parts from another state.
func (s state) with(parts partSet, other state) state {
	for p := range s {
		if parts&(1<<p) != 0 {
			s[p] = other[p]
		}
	}
	return s
}

// value is one content of one part.
type value struct {
	text string
	past string // of an actor that is under way: its events so far
}

// transition is what a move did to the parts that it reached.
type transition struct {
	move   scenario.Move
	events []lab.Event
	parts  partSet
	after  state
}

type transitionKey struct {
	move   scenario.Move
	before state // zero in the parts that the move did not reach
}

// knowledge is everything that a search has seen the servers do.
type knowledge struct {
	actors      []string
	numbers     map[value]int32
	values      []value         // by number, from 1
	seenIn      []*lab.Snapshot // likewise
	partSets    map[scenario.Move][]partSet
	transitions map[transitionKey]*transition
}

func newKnowledge(actors []string) *knowledge {
	return &knowledge{
		actors: actors, numbers: map[value]int32{}, values: []value{{}}, seenIn: []*lab.Snapshot{nil},
		partSets: map[scenario.Move][]partSet{}, transitions: map[transitionKey]*transition{},
	}
}

// recall returns what a move is known to do in a state, or nil.
func (k *knowledge) recall(before state, move scenario.Move) *transition {
	for _, parts := range k.partSets[move] {
		if t := k.transitions[transitionKey{move, before.only(parts)}]; t != nil {
			return t
		}
	}
	return nil
}

// learn stores what a move has just done.
func (k *knowledge) learn(before state, move scenario.Move, events []lab.Event, now observation) {
	t := &transition{move: move, events: events, after: k.stateOf(now, before, move.Actor, events)}
	for _, e := range events {
		t.parts |= reached(e)
	}
	if move.Verb == scenario.CheckProgress {
		t.parts = shared
	}
	for p := range partCount {
		if t.after[p] != before[p] || p == k.partOf(move.Actor) {
			t.parts |= 1 << p
		}
	}
	if !slices.Contains(k.partSets[move], t.parts) {
		k.partSets[move] = append(k.partSets[move], t.parts)
	}
	k.transitions[transitionKey{move, before.only(t.parts)}] = t
}

// partOf is an actor's part, or -1.
func (k *knowledge) partOf(actor string) part {
	if i := slices.Index(k.actors, actor); i >= 0 {
		return firstActorPart + part(i)
	}
	return -1
}

// stateOf numbers the parts of an observation that followed the mover's events.
func (k *knowledge) stateOf(now observation, before state, mover string, events []lab.Event) (s state) {
	for p, text := range now.texts {
		v := value{text: text}
		if i := p - int(firstActorPart); i >= 0 && now.snapshot.Actor(k.actors[i]).Underway() {
			v.past = k.values[before[p]].past
			for _, e := range events {
				if k.actors[i] == mover && e.Actor == mover {
					v.past += fmt.Sprint(e)
				}
			}
		}
		if k.numbers[v] == 0 {
			k.numbers[v] = int32(len(k.values)) //nolint:gosec // maxStates bounds it
			k.values, k.seenIn = append(k.values, v), append(k.seenIn, now.snapshot)
		}
		s[p] = k.numbers[v]
	}
	return s
}

// matches reports whether a world was seen in the state that was predicted for it.
func (k *knowledge) matches(predicted state, now observation) bool {
	for p, text := range now.texts {
		if k.values[predicted[p]].text != text {
			return false
		}
	}
	return true
}

// snapshot puts a state together from the snapshots in which its parts were seen.
func (k *knowledge) snapshot(s state) lab.Snapshot {
	of := func(p part) *lab.Snapshot { return k.seenIn[s[p]] }
	now := *of(rowsPart)
	now.Keys, now.Authority, now.Nonces = of(keysPart).Keys, of(authorityPart).Authority, of(noncePart).Nonces
	now.Ledger, now.DropsReply, now.DropsCommitReply = of(providerPart).Ledger, of(providerPart).DropsReply, of(commitReplyPart).DropsCommitReply
	now.Actors = make([]lab.ActorState, len(k.actors))
	for i, actor := range k.actors {
		now.Actors[i] = of(firstActorPart + part(i)).Actor(actor)
	}
	return now
}

// observation is a snapshot, with each of its parts as text.
type observation struct {
	snapshot *lab.Snapshot
	texts    []string
}

func observe(now lab.Snapshot, actors []string) observation {
	// Nothing reads the order of the executions, or the row of one that found a lease taken.
	now.Executions = slices.DeleteFunc(slices.Clone(now.Executions), func(e lab.ExecutionRow) bool {
		return e.Reason == engine.LeaderContended || e.Reason == engine.FenceContended
	})
	slices.SortFunc(now.Executions, func(a, b lab.ExecutionRow) int { return strings.Compare(string(a.Owner), string(b.Owner)) })
	texts := []string{
		keysPart:        fmt.Sprint("keys ", now.Keys),
		rowsPart:        fmt.Sprint("rows ", now.Summaries, now.Resources, now.Executions, now.Checkpoints, now.Effects),
		authorityPart:   fmt.Sprint("authority ", now.Authority),
		providerPart:    fmt.Sprint("provider ", now.Ledger, now.DropsReply),
		commitReplyPart: fmt.Sprint("commit reply ", now.DropsCommitReply),
		noncePart:       fmt.Sprint("nonces ", now.Nonces),
	}
	for _, actor := range actors {
		texts = append(texts, fmt.Sprint("actor ", now.Actor(actor)))
	}
	return observation{&now, texts}
}
