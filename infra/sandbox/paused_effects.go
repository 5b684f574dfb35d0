package sandbox

import (
	"context"
	"fmt"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// pausedOutbox parks the relay before each of its two transactions.
type pausedOutbox struct {
	*actor
	engine.Outbox
}

func (p pausedOutbox) Exchange(_ context.Context, reports []engine.Report, want engine.Reservation) (engine.Exchanged, error) {
	if len(reports) > 0 {
		return p.complete(reports[0])
	}
	if err := p.pause(scenario.Start); err != nil {
		return engine.Exchanged{}, err
	}
	got, err := p.Outbox.Exchange(p.life, nil, want)
	event := lab.Event{Kind: lab.ClaimEffectEvent, Missed: err == nil && len(got.Attempts) == 0}
	for _, attempt := range got.Attempts {
		p.memory += fmt.Sprint(" in doubt ", attempt.InDoubt)
		event.Effect, event.Attempt = attempt.Key, attempt.Number
	}
	return got, p.record(event, err)
}

func (p pausedOutbox) complete(report engine.Report) (engine.Exchanged, error) {
	if err := p.pause(scenario.Called); err != nil {
		return engine.Exchanged{}, err
	}
	got, err := p.Outbox.Exchange(p.life, []engine.Report{report}, engine.Reservation{})
	event := lab.Event{Kind: lab.CompleteEffectEvent, Effect: report.Attempt.Key, Answer: string(report.Outcome.State), Missed: err == nil && !got.Stored[0]}
	return got, p.record(event, err)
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
