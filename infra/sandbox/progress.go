package sandbox

import (
	"context"
	"fmt"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/traffic"
)

// checkProgress lets every lease and claim expire, and sees whether newcomers can get on with the work.
func (w *world) checkProgress(ctx context.Context, _ scenario.Move) error {
	if err := w.deleteKeys(ctx, func(k redisKey) bool { return k.Owner != "" }); err != nil {
		return err
	}
	if err := w.drainOutbox(ctx); err != nil || !w.authority.Active {
		return err
	}
	return w.runFreshWorker(ctx)
}

// drainRounds is more attempts than a script's effects can need: each may lose one reply.
const drainRounds = 3 * scenario.MaxWorkers

// drainOutbox uses relays of its own. The script's may be parked, and stays so.
func (w *world) drainOutbox(ctx context.Context) error {
	if !w.Scenario.HasEffects() {
		return nil
	}
	scripted := w.actors[scenario.RelayName]
	defer func() { w.actors[scenario.RelayName] = scripted }()
	for range drainRounds {
		if err := w.expireEffects(ctx, scenario.Move{}); err != nil {
			return err
		}
		before := len(w.evidence.Events)
		w.spawn(scenario.RelayName, (*actor).relay).runTo(scenario.Done)
		if len(w.evidence.Events) <= before+1 { // it found nothing to claim
			break
		}
	}
	return nil
}

func (w *world) runFreshWorker(ctx context.Context) error {
	w.probes++
	worker, _ := w.Scenario.Worker(scenario.FreshName)
	request := engine.Request{
		Job: worker.Job, Key: fmt.Sprint(scenario.FreshName, "#", w.probes), Resource: worker.Resource, Authority: scenario.CurrentAuthority(w.authority),
	}
	if w.listKeys(request) { // a new write home has a Redis that no scripted worker uses
		if _, err := w.host.pool.Exec(traffic.With(ctx, nil), relistKeysSQL, w.namespace, w.footprint().RedisKeys); err != nil {
			return err
		}
	}
	armed := w.dropsCommitReply
	w.dropsCommitReply = false // progress is owed once the faults have stopped
	w.spawn(scenario.FreshName, func(a *actor) { a.execute(worker, request) }).runTo(scenario.Done)
	w.dropsCommitReply = armed
	return nil
}

const relistKeysSQL = `UPDATE jobsafety_lab.sandboxes SET redis_keys = $2 WHERE namespace = $1`
