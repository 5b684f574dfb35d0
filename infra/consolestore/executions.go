package consolestore

import (
	"context"
	"slices"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

var (
	// An execution that was turned away is inserted and finished by one statement, so its two times are equal.
	executionColumns = `x.id, x.owner, ` + presentName("x.job") + ` AS job, x.tenant, x.trigger_key AS key, x.conflict_key AS resource,
       coalesce(x.token, 0) AS token, x.batches, x.current_state AS state, coalesce(x.reason, '') AS reason,
       x.detail, x.started_at, x.finished_at, x.finished_at IS DISTINCT FROM x.started_at AS claimed, coalesce(x.replica, '') AS replica,
       (strpos(x.detail, '` + engine.ErrLeaseLost.Error() + `') > 0) IS TRUE AS lease_lost,
       x.state = 'COMMITTED' AND (SELECT unfenced FROM jobsafety.ticks r
           WHERE (r.namespace, r.job, r.key, r.tenant) = ($1, x.job, x.trigger_key, x.tenant)) IS TRUE AS unfenced`

	executionsSQL = `SELECT ` + executionColumns + ` FROM jobsafety.execution_states x WHERE x.namespace = $1`
)

// openEffects are the states of an effect that put its execution in a later state than committed.
var openEffects = map[engine.State][]string{
	engine.EffectPending:          {string(engine.EffectQueued), string(engine.EffectInFlight)},
	engine.ReconciliationRequired: {string(engine.EffectUnknown)},
	engine.ManualReview:           {string(engine.EffectInReview)},
}

func executionID(e console.Execution) int64 { return e.ID }

func (r *reader) Executions(ctx context.Context, f console.ExecutionFilter, from string) (console.Page[console.Execution], error) {
	q := r.query(executionsSQL).match(`x.tenant = ?`, f.Tenant).
		match(`x.conflict_key = ?`, f.Resource).match(`x.trigger_key = ?`, f.Key).match(`x.reason = ?`, string(f.Reason))
	if f.Job != "" {
		id, err := r.storedName(ctx, f.Job) // as a value, so that the planner knows how common it is
		if err != nil {
			return console.Page[console.Execution]{}, err
		}
		q.and(`x.job = ?`, id)
	}
	if f.Key != "" { // the records of ticks are found by job and key
		q.and(`x.job = ANY (ARRAY(SELECT job FROM jobsafety.known_jobs WHERE namespace = $1))`)
	}
	switch states := openEffects[f.State]; {
	case states != nil: // open effects are few, so the search starts from them
		q.and(`x.owner = ANY (ARRAY(SELECT owner FROM jobsafety.open_effects WHERE namespace = $1 AND id > 0 AND state = ANY (?)))`, states).
			and(`x.current_state = ?`, string(f.State))
	case f.State == engine.Completed: // the first condition is implied, and lets the search start from the effects
		q.and(`x.owner IN (SELECT owner FROM jobsafety.effect_records WHERE namespace = $1) AND x.current_state = 'COMPLETED'`)
	case f.State == console.NeverFinished:
		q.and(`x.state = 'RUNNING'`)
	case f.State == "" && f.Reason != "": // implied, and opens the index on job and state
		q.and(`x.state = ?`, string(f.Reason.State()))
	default:
		q.match(`x.state = ?`, string(f.State))
	}
	if f.Job == "" && f.Tenant == "" && f.Resource == "" { // otherwise it might be read through to find a job that seldom runs
		q.and(`x.namespace = $1 COLLATE "C"`) // opens the index ticks_newest
	}
	page, err := newestFirst(ctx, r, q, "x.id", from, pageSize, executionID)
	if err == nil {
		err = r.markNeverFinished(ctx, page.Items)
	}
	if f.State == engine.Running || f.State == console.NeverFinished {
		page.Items = slices.DeleteFunc(page.Items, func(e console.Execution) bool { return e.State != f.State })
	}
	return page, err
}

func (r *reader) Execution(ctx context.Context, owner string) (console.Execution, error) {
	e, err := one[console.Execution](ctx, r, r.query(executionsSQL).and(`x.owner = ?`, owner), "execution", owner)
	if err != nil {
		return e, err
	}
	found := []console.Execution{e}
	err = r.markNeverFinished(ctx, found)
	return found[0], err
}

// A worker records its end before it releases its lease. Asked after Redis, this
// tells one that has just finished from one that never will.
// A lease that is missing from a Redis that does not know its resource ($5) counts only once the replica has long been gone.
const neverFinishedSQL = `SELECT x.owner FROM jobsafety.executions x
 WHERE x.namespace = $1 AND x.owner = ANY ($2) AND x.conflict_key = ANY ($4) AND x.finished_at IS NULL
   AND (x.owner = ANY ($3) OR x.owner IS DISTINCT FROM (
       SELECT claimed_owner FROM jobsafety.resources r WHERE r.namespace = $1 AND r.conflict_key = x.conflict_key)
    OR x.owner = ANY ($5) AND x.started_at < now() - interval '1 hour' AND NOT EXISTS (
       SELECT FROM jobsafety.replicas r WHERE r.namespace = $1 AND r.name = x.replica AND r.started_at <= x.started_at AND ` + postgres.AliveSQL + `))`

// markNeverFinished finds the running executions that have lost their lease or their claim.
func (r *reader) markNeverFinished(ctx context.Context, executions []console.Execution) error {
	var running, resources, leaseless, unheardOf, dead []string
	for _, e := range executions {
		if e.State == engine.Running {
			running, resources = append(running, e.Owner), append(resources, e.Resource)
		}
	}
	if running == nil {
		return nil
	}
	for i, a := range r.ask(ctx, resources) {
		switch {
		case !a.answered || a.owner == running[i]:
		case a.counts:
			leaseless = append(leaseless, running[i])
		default:
			unheardOf = append(unheardOf, running[i])
		}
	}
	err := r.tx.SelectContext(ctx, &dead, neverFinishedSQL, r.scope.Namespace, running, leaseless, resources, unheardOf)
	for i, e := range executions {
		if slices.Contains(dead, e.Owner) {
			executions[i].State = console.NeverFinished
		}
	}
	return err
}
