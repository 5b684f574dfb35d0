package sandbox

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/internal/webhook"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/naive"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/provider"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/tape"
)

const (
	providerName     = "billing"
	transactionLimit = 30 * time.Second
)

// ports wires an actor to the real adapters, through the pauses, less the run's missing safeguards.
func (a *actor) ports(worker lab.Worker) naive.Ports {
	w := a.world
	client := webhook.Provider{URL: w.account.URL, Transport: tape.HTTP{Next: w.host.transport}}
	if w.Scenario.Provider == lab.CarefulProvider {
		client.LookupURL, client.DeduplicatesFor = w.account.URL+"/{id}", 2*forever
	}
	return naive.Ports{
		Request:  w.Scenario.RequestOf(worker),
		Leases:   pausedLeases{a, w.leases(worker.Region)},
		Store:    pausedStore{a, w.store},
		Provider: pausedProvider{a, client},
		LeaseTTL: forever,
		Nonce:    func() string { return w.draw("nonce") },
	}.Without(w.Without)
}

// execute is a worker's life: one execution on the real coordinator.
func (a *actor) execute() {
	worker, _ := a.world.Scenario.Worker(a.name)
	ports := a.ports(worker)
	a.owner = engine.Owner(a.world.draw(a.name))
	coordinator := engine.Coordinator[*postgres.Tx]{
		Leases: ports.Leases, Store: ports.Store, LeaseTTL: ports.LeaseTTL,
		NewOwner: func() engine.Owner { return a.owner },
	}
	// The ports have recorded every answer, and have reported every failure.
	execution, _ := coordinator.Execute(a.life, ports.Request, func(ctx context.Context, run *engine.Run[*postgres.Tx]) error {
		return a.summarize(ctx, run, worker)
	})
	a.committed = execution.State.HasCommitted()
}

// summarize is every scenario's job: read the summary, work on it, write it back.
func (a *actor) summarize(ctx context.Context, run *engine.Run[*postgres.Tx], worker lab.Worker) error {
	if err := a.pause(lab.Claimed); err != nil {
		return err
	}
	var read int64
	err := a.world.host.pool.QueryRow(ctx, readSummarySQL, a.world.namespace, worker.Resource).Scan(&read)
	if err := a.record(lab.Event{Kind: lab.ReadEvent, Value: read}, err); err != nil {
		return err
	}
	tape.Annotate(ctx, strconv.FormatInt(read, 10))

	a.wrote = worker.Write.Apply(read, run.Execution().Token)
	return run.Commit(ctx, func(tx *postgres.Tx) error {
		_, err := tx.Exec(ctx, writeSummarySQL, a.world.namespace, worker.Resource, a.wrote, string(a.owner))
		if err != nil || worker.Effect == "" {
			return err
		}
		body, err := json.Marshal(provider.Operation{Effect: worker.Effect})
		if err != nil {
			return err
		}
		return tx.Enqueue(engine.Effect{Provider: providerName, Key: worker.Effect, Body: body})
	})
}

// relay is one attempt of the real outbox worker.
func (a *actor) relay() {
	relay := engine.Relay{
		Outbox:    pausedOutbox{a, a.world.store},
		Providers: map[string]engine.Provider{providerName: a.ports(lab.Worker{}).Provider},
		ClaimTTL:  forever, MaxAttempts: lab.MaxMoves, Backoff: engine.Backoff{First: forever, Limit: forever},
	}
	_, _ = relay.DeliverNext(a.life) // as in execute
}

const (
	readSummarySQL = `SELECT value FROM jobsafety_lab.summaries
 WHERE namespace = $1 AND conflict_key = $2`

	writeSummarySQL = `UPDATE jobsafety_lab.summaries SET value = $3, writers = writers || $4::text
 WHERE namespace = $1 AND conflict_key = $2`
)
