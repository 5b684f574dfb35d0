package postgres

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Settle implements [engine.Store]. The revocation waits for a commit that has
// passed the fence, and stops one that has not, so the lookup after it is final.
func (s *Store) Settle(ctx context.Context, e engine.Execution) (engine.Settlement, error) {
	var settled engine.Settlement
	err := s.transact(ctx, durable, executionArgs(e), func(b *batch) {
		b.add(revokeSQL + unlessLandedSQL)
		for _, sql := range touchSQL {
			b.add(sql)
		}
		b.add(settledSQL).QueryRow(into(&settled.Batches, &settled.Superseded))
	})
	return settled, err
}

// Record implements [engine.Store]. It never overwrites a commit.
func (s *Store) Record(ctx context.Context, e engine.Execution) error {
	args := executionArgs(e)
	args["state"], args["reason"] = string(e.State), string(e.Reason)
	return s.transact(ctx, durable, args, func(b *batch) {
		b.args["detail"] = b.errorText(e.Detail)
		if e.Done {
			b.add(lateErrorSQL)
			return
		}
		b.add(revokeSQL) // a commit that is still under way lands before this, or not at all
		b.add(recordSQL)
		if e.Reason == engine.DomainFailure && e.Turn == nil { // the queue counts the failures of its own entries
			b.add(failedByHandSQL)
			if e.Permanent && engine.IsTickKey(e.Key) {
				b.add(givenUpByHandSQL)
			}
		}
	})
}

// Only a transaction that writes waits for a synchronous standby. These write the execution's row, wherever it is,
// so that a commit is reported only once the standby has it too. None of them waits for a successor's commit.
var touchSQL = []string{
	`UPDATE jobsafety.resources SET fence_batch = fence_batch
 WHERE namespace = @namespace AND conflict_key = @resource AND claimed_owner = @owner`,
	`UPDATE jobsafety.other_executions SET batches = batches WHERE namespace = @namespace AND owner = @owner`,
	`UPDATE jobsafety.ticks SET batches = batches WHERE ` + tickKey + ` AND ` + committedByOwnerSQL,
}

const (
	// The token stays, as the floor for later claims. The trigger keep_execution stores the execution as running.
	revokeSQL = `UPDATE jobsafety.resources SET claimed_owner = NULL
 WHERE namespace = @namespace AND conflict_key = @resource AND claimed_owner = @owner AND claim_open`

	// After a batch that did land the claim stays, so that the job can go on to the next.
	unlessLandedSQL = `
   AND (fence, fence_batch) <> (@token, @batch)`

	// Not through the view executions, which would read all of the namespace's resources.
	settledSQL = `SELECT coalesce(
    (SELECT execution_batches FROM ` + tickRow + ` AND ` + committedByOwnerSQL + `),
    (SELECT batches FROM jobsafety.other_executions WHERE namespace = @namespace AND owner = @owner),
    (SELECT fence_batch FROM ` + resourceRow + ` AND claimed_owner = @owner AND fence = @token), 0),
  EXISTS (SELECT FROM ` + resourceRow + ` AND (claimed_token <> @token OR claimed_owner <> @owner))`

	recordSQL = `INSERT INTO jobsafety.other_executions AS x
  (namespace, owner, job, tenant, trigger_key, conflict_key, token, state, reason, detail, started_at, finished_at, replica)
SELECT @namespace, @owner, @job, @tenant, @key, @resource, nullif(@token::bigint, 0), @state, @reason, @detail, now(), now(), @replica
 WHERE NOT EXISTS (SELECT FROM ` + tickRow + ` AND ` + committedByOwnerSQL + `)
ON CONFLICT (namespace, owner) DO UPDATE
   SET state = @state, reason = @reason, detail = @detail, finished_at = now()
 WHERE x.state = 'RUNNING'`

	committedByOwnerSQL = `owner = @owner AND outcome = 'COMMITTED'`

	lateErrorSQL = `UPDATE jobsafety.ticks SET error = @detail WHERE ` + tickKey + ` AND ` + committedByOwnerSQL

	// The record keeps the key's first tick for the next try.
	failedByHandSQL = `INSERT INTO jobsafety.ticks AS t (namespace, job, key, tenant, tick, failures, error, keep_until)
VALUES (@namespace, @job, @key, @tenant, @tick, 1, @detail, ` + keepUntilSQL + `)
ON CONFLICT (namespace, job, key, tenant) DO UPDATE SET failures = t.failures + 1, error = @detail
 WHERE t.outcome IS DISTINCT FROM 'COMMITTED'`

	// An execution that has a successor decides nothing. A tick that the schedule has yet to reach gets its outcome then.
	givenUpByHandSQL = `UPDATE jobsafety.ticks SET outcome = 'GAVE_UP', finished_at = now(), keep_until = ` + keepUntilSQL + `
 WHERE ` + tickKey + ` AND outcome IS NULL AND (SELECT claimed_token = @token FROM ` + resourceRow + `)
   AND NOT EXISTS (SELECT FROM jobsafety.tick_queue WHERE (namespace, job, tenant, request) = (@namespace, @job, @tenant, '')
                      AND (next_tick <= @tick OR @tick = ANY (carried)))`
)
