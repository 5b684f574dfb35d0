package lab

import (
	"slices"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// Judgement is what the evidence so far amounts to.
type Judgement struct {
	Expected    int64 // what Run.Summary should be
	Expectation Expectation
	Violations  []invariant.Violation
	Verdict     invariant.Verdict
}

// Judge applies the invariants. It never looks at the run's mode.
func (r Run) Judge() Judgement {
	history := r.History()
	j := Judgement{Expectation: r.expectation(history), Violations: invariant.Check(history)}
	j.Verdict, j.Expected = invariant.VerdictOf(j.Violations), j.Expectation.Values[r.Scenario.Resource]
	if r.Scenario.CountsEffects() {
		j.Expected = int64(len(j.Expectation.Effects))
	}
	return j
}

// EventIndex finds the event of a moment among the events of its step.
func (r Run) EventIndex(at invariant.Moment) int {
	index := at.Order - 1
	for _, step := range r.Steps[:at.Step] {
		index -= len(step.Events)
	}
	return index
}

// historyBuilder turns events into a history.
type historyBuilder struct {
	scenario   *scenario.Scenario
	authority  invariant.Authority
	owners     []engine.Owner // of executions, in the same order
	executions []invariant.Execution
	effects    []invariant.Effect
	sent       invariant.Moment // the latest request to the provider
}

// History takes the order of things from the events, and their outcome from the latest snapshot.
func (r Run) History() invariant.History {
	b := historyBuilder{
		scenario: r.Scenario, authority: r.Steps[0].After.Authority,
		executions: make([]invariant.Execution, 0, len(r.Scenario.Workers)+1),
	}
	for _, w := range r.Scenario.Workers {
		if w.Effect != "" && b.effect(w.Effect) == nil {
			b.effects = append(b.effects, invariant.Effect{Key: w.Effect})
		}
	}
	order := 0
	for i := range r.Steps {
		step := &r.Steps[i]
		for j := range step.Events {
			order++
			at := invariant.Moment{Order: order, Step: step.Number}
			b.note(&step.Events[j], at)
			if step.Move.Verb == scenario.CheckProgress && step.Events[j].Actor == scenario.RelayName {
				for k := range b.effects {
					b.effects[k].Drained = at
				}
			}
		}
	}

	now := r.Last().After
	for i, owner := range b.owners {
		e := &b.executions[i]
		worker, _ := r.Scenario.Worker(e.Worker)
		if e.Reason == engine.StaleFence && now.execution(owner).Reason == "" {
			e.Reason = "" // it is still healing, or crashed while it was: no refusal has been stored
		}
		e.Stored = now.stored(owner, worker, e)
		if effect := b.effect(worker.Effect); effect != nil && e.Committed.Happened() {
			noteCommit(effect, e)
		}
	}
	for i := range b.effects {
		b.effects[i].State = now.Effect(b.effects[i].Key).State
	}
	return invariant.History{Executions: b.executions, Effects: b.effects}
}

func (b *historyBuilder) execution(owner engine.Owner) *invariant.Execution {
	if i := slices.Index(b.owners, owner); i >= 0 {
		return &b.executions[i]
	}
	return nil
}

func (b *historyBuilder) effect(key string) *invariant.Effect {
	if i := slices.IndexFunc(b.effects, func(e invariant.Effect) bool { return e.Key == key }); i >= 0 {
		return &b.effects[i]
	}
	return nil
}

func (b *historyBuilder) note(event *Event, at invariant.Moment) {
	switch event.Kind {
	case AuthorityEvent:
		b.authority = event.Authority
	case SendEvent:
		b.sent = at
	case ApplyEvent:
		effect := b.effect(event.Effect)
		effect.Applied = append(effect.Applied, b.sent)
	case CompleteEffectEvent:
		if !event.Missed {
			b.effect(event.Effect).Answered = at
		}
	case LeadEvent:
		w, _ := b.scenario.Worker(event.Actor)
		e := invariant.Execution{
			Worker: w.Name, Request: w.Request(), Resource: w.Resource, Began: at,
			Believed: b.scenario.RequestOf(w, event.RegionEpoch).Authority, Reason: event.Reason,
		}
		if w.Name == scenario.FreshName {
			e.Fresh, e.Request, e.Believed = true, string(event.Owner), scenario.CurrentAuthority(b.authority)
		}
		b.owners, b.executions = append(b.owners, event.Owner), append(b.executions, e)
	case CrashEvent, ReleaseEvent:
		if e := b.execution(event.Owner); e != nil && !e.Ended.Happened() {
			e.Ended = at
		}
	default:
		if e := b.execution(event.Owner); e != nil && !e.Committed.Happened() {
			b.advance(e, event, at)
		}
	}
}

func (b *historyBuilder) advance(e *invariant.Execution, event *Event, at invariant.Moment) {
	if event.Kind == ClaimEvent || event.Kind == CommitEvent {
		e.Token, e.Current = event.Token, b.authority
		e.Refused, e.Reason = invariant.Moment{}, event.Reason // a healed claim takes back its refusal
		if event.Reason != "" {
			e.Refused = at
			return
		}
	}
	switch event.Kind {
	case AcquireEvent:
		e.Acquired, e.LeaseHeld, e.Reason = at, event.Reason == "", event.Reason
	case ExpireEvent:
		e.LeaseHeld = e.LeaseHeld && (e.Refused.Happened() || event.Lease != engine.ResourceLease)
	case RaiseEvent:
		if event.Missed { // the lease expired after the refusal
			e.LeaseHeld = false
		} else {
			e.Refused, e.Reason = invariant.Moment{}, ""
		}
	case ClaimEvent:
		e.Claimed, e.Epoch = at, event.Epoch
	case ReadEvent:
		e.Read = at
	case CommitEvent:
		e.Committed = at
		if event.Effect != "" {
			e.Stored.EffectsAsked = 1
		}
	default:
	}
}

// noteCommit adds what a committed execution that asked for the effect means for it.
func noteCommit(effect *invariant.Effect, e *invariant.Execution) {
	if !effect.Committed.Before(e.Committed) {
		effect.Committed = e.Committed
	}
	effect.InMemory = effect.InMemory || e.Stored.EffectsAsked == 0 && !e.Ended.Happened()
	if e.Ended.Order > effect.Lost.Order {
		effect.Lost = e.Ended
	}
}

// stored looks for each part of owner's commit. A checkpoint and an effect are
// shared by key, so for a commit another execution's row will do.
func (s Snapshot) stored(owner engine.Owner, w scenario.Worker, e *invariant.Execution) invariant.Stored {
	row, committed := s.execution(owner), e.Committed.Happened()
	checkpoint := find(s.Checkpoints, func(c CheckpointRow) bool { return c.Job == row.Job && c.Key == row.Key })
	stored := invariant.Stored{
		Business:     slices.ContainsFunc(s.Summaries, func(row SummaryRow) bool { return slices.Contains(row.Writers, owner) }),
		Checkpoint:   checkpoint.Done && (committed || checkpoint.Owner == owner),
		Execution:    row.State.HasCommitted(),
		EffectsAsked: e.Stored.EffectsAsked,
	}
	if effect := s.Effect(w.Effect); effect.Key != "" && (stored.EffectsAsked > 0 || effect.Owner == owner) {
		stored.EffectsStored = 1
	}
	return stored
}
