package sandbox

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/internal/webhook"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/naive"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/provider"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/traffic"
)

const (
	providerName     = "billing"
	transactionLimit = 30 * time.Second
)

// ports wires an actor to the real adapters, through the pauses, less the run's missing safeguards.
func (a *actor) ports(request engine.Request) naive.Ports {
	w := a.world
	client := webhook.Provider{URL: w.account.URL, Transport: traffic.HTTP{Next: w.host.transport}}
	if w.Scenario.Provider == scenario.CarefulProvider {
		client.LookupURL, client.DeduplicatesFor = w.account.URL+"/{id}", 2*forever
	}
	return naive.Ports{
		Request:  request,
		Retrying: a.retrying && a.name != scenario.FreshName,
		Leases:   pausedLeases{a, w.leases(request.Region)},
		Store:    pausedStore{a, w.store},
		Provider: pausedProvider{a, client},
		Finish:   a.enqueueInCommit,
		LeaseTTL: forever,
		Nonce:    a.nonce,
		Differs:  w.noteNaive,
	}.Without(w.Without)
}

func (a *actor) nonce() string {
	a.world.nonces++
	nonce := a.world.draw("nonce")
	a.memory += " nonce " + nonce
	return nonce
}

// work is a scripted worker's life.
func (a *actor) work() {
	worker, _ := a.world.Scenario.Worker(a.name)
	a.execute(worker, a.world.Scenario.RequestOf(worker, a.world.authority.RegionEpoch))
}

// execute makes one execution on the real coordinator.
func (a *actor) execute(worker scenario.Worker, request engine.Request) {
	ports := a.ports(request)
	a.owner, a.skipped = engine.Owner(a.world.draw(a.name)), ports.Skipped
	coordinator := engine.Coordinator[*postgres.Tx]{
		Leases: ports.Leases, Store: ports.Store, LeaseTTL: ports.LeaseTTL,
		NewOwner: func() engine.Owner { return a.owner }, RecordContention: true,
	}
	// The ports have recorded every answer, and have reported every failure.
	execution, _ := coordinator.Execute(a.life, ports.Request, func(ctx context.Context, run *engine.Run[*postgres.Tx]) error {
		return a.summarize(ctx, run, worker, ports.Finish)
	})
	a.committed = execution.State.HasCommitted()
}

// summarize is every scenario's job: read the summary, work on it, write it back.
func (a *actor) summarize(ctx context.Context, run *engine.Run[*postgres.Tx], worker scenario.Worker, finish naive.Finish) error {
	if err := a.pause(scenario.Claimed); err != nil {
		return err
	}
	var read int64
	err := a.world.host.pool.QueryRow(ctx, readSummarySQL, a.world.namespace, worker.Resource).Scan(&read)
	if err := a.record(lab.Event{Kind: lab.ReadEvent, Value: read}, err); err != nil {
		return err
	}
	traffic.Annotate(ctx, strconv.FormatInt(read, 10))

	a.commit.Value, a.commit.Writes = worker.Write.Apply(read, run.Execution().Token), worker.Write != scenario.Write{} || read != 0
	write := func(tx *postgres.Tx) error {
		_, err := tx.Exec(ctx, writeSummarySQL, a.world.namespace, worker.Resource, a.commit.Value, string(a.owner))
		return err
	}
	if worker.Effect == "" {
		return run.Commit(ctx, write)
	}
	body, err := json.Marshal(provider.Operation{Effect: worker.Effect})
	if err != nil {
		return err
	}
	return finish(ctx, run, write, engine.Effect{Provider: providerName, Key: worker.Effect, Body: body})
}

// enqueueInCommit makes the effect part of the commit: both land, or neither does.
func (a *actor) enqueueInCommit(ctx context.Context, run *engine.Run[*postgres.Tx], write func(*postgres.Tx) error, effect engine.Effect) error {
	a.commit.Effect = effect.Key
	return run.Commit(ctx, func(tx *postgres.Tx) error {
		if err := write(tx); err != nil {
			return err
		}
		return tx.Enqueue(effect)
	})
}

// relay is one attempt of the real outbox worker.
func (a *actor) relay() {
	relay := engine.Relay{
		Outbox:   pausedOutbox{a, a.world.store.Outbox(providerName)},
		Provider: a.ports(engine.Request{}).Provider,
		ClaimTTL: forever, MaxAttempts: scenario.MaxMoves, Backoff: engine.Backoff{First: forever, Limit: forever},
	}
	_, _ = relay.DeliverNext(a.life) // as in execute
}

const (
	readSummarySQL = `SELECT value FROM jobsafety_lab.summaries
 WHERE namespace = $1 AND conflict_key = $2`

	writeSummarySQL = `UPDATE jobsafety_lab.summaries SET value = $3, writers = writers || $4::text
 WHERE namespace = $1 AND conflict_key = $2`
)
