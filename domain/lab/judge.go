package lab

import (
	"slices"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// Judgement is what the evidence so far amounts to.
type Judgement struct {
	Expected   int64
	Violations []invariant.Violation
	Verdict    invariant.Verdict
}

// Judge applies the invariants. It never looks at the run's mode.
func (r Run) Judge() Judgement {
	history := r.history()
	violations := invariant.Check(history)
	return Judgement{Expected: r.expected(history), Violations: violations, Verdict: invariant.VerdictOf(violations)}
}

// expected replays the commits that had authority one after another, in the
// order of their reads, once for each request.
func (r Run) expected(history invariant.History) int64 {
	commits := slices.DeleteFunc(slices.Clone(history.Executions), func(e invariant.Execution) bool {
		return !e.Committed.Happened() || e.Lapse() != ""
	})
	slices.SortFunc(commits, func(a, b invariant.Execution) int { return a.Read.Order - b.Read.Order })

	var value int64
	requests, effects := map[string]bool{}, map[string]bool{}
	for _, e := range commits {
		if requests[e.Request] {
			continue
		}
		requests[e.Request] = true
		worker, _ := r.Scenario.Worker(e.Worker)
		if worker.Effect != "" {
			effects[worker.Effect] = true
		}
		if e.Resource == r.Scenario.Resource {
			value = worker.Write.Apply(value, e.Token)
		}
	}
	if r.Scenario.CountsEffects() {
		return int64(len(effects))
	}
	return value
}

// chronicle turns events into a history.
type chronicle struct {
	scenario   *scenario.Scenario
	authority  invariant.Authority
	drained    invariant.Moment
	owners     []engine.Owner
	executions map[engine.Owner]*invariant.Execution
	applied    map[string][]invariant.Moment
}

// history takes the order of things from the events, and their outcome from the latest snapshot.
func (r Run) history() invariant.History {
	c := chronicle{
		scenario: r.Scenario, authority: r.Steps[0].After.Authority,
		executions: map[engine.Owner]*invariant.Execution{}, applied: map[string][]invariant.Moment{},
	}
	order := 0
	for _, step := range r.Steps {
		for _, event := range step.Events {
			order++
			c.note(event, invariant.Moment{Order: order, Step: step.Number})
		}
		if step.Move.Verb == scenario.CheckProgress {
			order++
			c.drained = invariant.Moment{Order: order, Step: step.Number}
		}
	}

	var history invariant.History
	now := r.Last().After
	for _, owner := range c.owners {
		e := *c.executions[owner]
		worker, _ := r.Scenario.Worker(e.Worker)
		if e.Reason == engine.StaleFence && now.execution(owner).Reason == "" {
			e.Reason = "" // it is still healing, or crashed while it was: no refusal has been stored
		}
		e.Stored = now.stored(owner, worker, e)
		history.Executions = append(history.Executions, e)
	}
	history.Effects = c.effects(now)
	return history
}

func (c *chronicle) note(event Event, at invariant.Moment) {
	switch event.Kind {
	case AuthorityEvent:
		c.authority = *event.Authority
	case ApplyEvent:
		c.applied[event.Effect] = append(c.applied[event.Effect], at)
	case LeadEvent:
		w, _ := c.scenario.Worker(event.Actor)
		e := &invariant.Execution{
			Worker: w.Name, Request: w.Request(), Resource: w.Resource, Began: at,
			Believed: c.scenario.RequestOf(w).Authority, Reason: event.Reason,
		}
		if w.Name == scenario.FreshName {
			e.Fresh, e.Request, e.Believed = true, string(event.Owner), scenario.CurrentAuthority(c.authority)
		}
		c.owners, c.executions[event.Owner] = append(c.owners, event.Owner), e
	case CrashEvent, ReleaseEvent:
		if e := c.executions[event.Owner]; e != nil && !e.Ended.Happened() {
			e.Ended = at
		}
	default:
		if e := c.executions[event.Owner]; e != nil && !e.Committed.Happened() {
			c.advance(e, event, at)
		}
	}
}

func (c *chronicle) advance(e *invariant.Execution, event Event, at invariant.Moment) {
	if event.Kind == ClaimEvent || event.Kind == CommitEvent {
		e.Token, e.Current = event.Token, c.authority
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
		if event.Missed { // the lease went between the refusal and the cure
			e.LeaseHeld = false
		} else {
			e.Refused, e.Reason = invariant.Moment{}, ""
		}
	case ClaimEvent:
		e.Claimed, e.Epoch = at, event.Value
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

func (c *chronicle) effects(now Snapshot) []invariant.Effect {
	var effects []invariant.Effect
	for _, w := range c.scenario.Workers {
		if w.Effect == "" || slices.ContainsFunc(effects, func(e invariant.Effect) bool { return e.Key == w.Effect }) {
			continue
		}
		effect := invariant.Effect{Key: w.Effect, Applied: c.applied[w.Effect], State: now.effect(w.Effect).State, Drained: c.drained}
		for _, owner := range c.owners {
			e := c.executions[owner]
			if asker, _ := c.scenario.Worker(e.Worker); asker.Effect != w.Effect || !e.Committed.Happened() {
				continue
			}
			if !effect.Committed.Before(e.Committed) {
				effect.Committed = e.Committed
			}
			effect.InMemory = effect.InMemory || e.Stored.EffectsAsked == 0 && !e.Ended.Happened()
			if e.Ended.Order > effect.Lost.Order {
				effect.Lost = e.Ended
			}
		}
		effects = append(effects, effect)
	}
	return effects
}

// stored looks for each part of owner's commit. A checkpoint and an effect are
// shared by key, so for a commit another execution's row will do.
func (s Snapshot) stored(owner engine.Owner, w scenario.Worker, e invariant.Execution) invariant.Stored {
	row, committed := s.execution(owner), e.Committed.Happened()
	checkpoint := find(s.Checkpoints, func(c CheckpointRow) bool { return c.Job == row.Job && c.Key == row.Key })
	stored := invariant.Stored{
		Business:     slices.ContainsFunc(s.Summaries, func(row SummaryRow) bool { return slices.Contains(row.Writers, owner) }),
		Checkpoint:   checkpoint.Done && (committed || checkpoint.Owner == owner),
		Execution:    row.State.HasCommitted(),
		EffectsAsked: e.Stored.EffectsAsked,
	}
	if effect := s.effect(w.Effect); effect.Key != "" && (stored.EffectsAsked > 0 || effect.Owner == owner) {
		stored.EffectsStored = 1
	}
	return stored
}

func (s Snapshot) effect(key string) EffectRow {
	return find(s.Effects, func(row EffectRow) bool { return row.Key == key })
}
