package sandbox

import (
	"context"
	"fmt"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// pausedOutbox parks the relay before each of its two transactions.
type pausedOutbox struct {
	*actor
	real engine.Outbox
}

func (p pausedOutbox) ClaimEffect(_ context.Context, providers []string, ttl time.Duration) (engine.Attempt, bool, error) {
	if err := p.pause(scenario.Start); err != nil {
		return engine.Attempt{}, false, err
	}
	attempt, found, err := p.real.ClaimEffect(p.life, providers, ttl)
	p.memory += fmt.Sprint(" in doubt ", attempt.InDoubt)
	event := lab.Event{Kind: lab.ClaimEffectEvent, Effect: attempt.Key, Attempt: attempt.Number, Missed: err == nil && !found}
	return attempt, found, p.record(event, err)
}

func (p pausedOutbox) CompleteEffect(_ context.Context, attempt engine.Attempt, outcome engine.Outcome) (bool, error) {
	if err := p.pause(scenario.Called); err != nil {
		return false, err
	}
	stored, err := p.real.CompleteEffect(p.life, attempt, outcome)
	event := lab.Event{Kind: lab.CompleteEffectEvent, Effect: attempt.Key, Answer: string(outcome.State), Missed: err == nil && !stored}
	return stored, p.record(event, err)
}

// pausedProvider parks an actor before each HTTP call, and records what the ledger gained from it.
type pausedProvider struct {
	*actor
	engine.Provider
}

// Guarantees is no call to a server, but the code that asks for them decides what the relay does next.
func (p pausedProvider) Guarantees() engine.Guarantees {
	p.world.recorder.Callers()
	return p.Provider.Guarantees()
}

func (p pausedProvider) Send(_ context.Context, id engine.OperationID, body []byte) (engine.Reply, error) {
	return p.call(lab.SendEvent, id, func() (engine.Reply, error) { return p.Provider.Send(p.life, id, body) })
}

func (p pausedProvider) LookUp(_ context.Context, id engine.OperationID) (engine.Reply, error) {
	return p.call(lab.LookUpEvent, id, func() (engine.Reply, error) { return p.Provider.LookUp(p.life, id) })
}

func (p pausedProvider) call(kind lab.EventKind, id engine.OperationID, request func() (engine.Reply, error)) (engine.Reply, error) {
	point := scenario.Claimed
	if p.landed { // a naive worker calls by itself, after its commit
		point = scenario.Committed
	}
	if err := p.pause(point); err != nil {
		return engine.Reply{}, err
	}
	account := p.world.account
	applied, dropped := len(account.Ledger()), account.Dropped()
	reply, err := request()
	err = p.record(lab.Event{Kind: kind, Operation: id, Answer: string(reply.Answer), Missed: account.Dropped() > dropped}, err)
	for _, line := range account.Ledger()[applied:] {
		applied++
		p.world.note(lab.Event{Kind: lab.ApplyEvent, Effect: line.Effect, Operation: line.Operation, Applied: applied})
	}
	return reply, err
}
