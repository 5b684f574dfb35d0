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
	args["state"], args["reason"], args["detail"] = string(e.State), string(e.Reason), storable(e.Detail)
	return s.transact(ctx, durable, args, func(b *batch) {
		b.add(revokeSQL) // a commit that is still under way lands before this, or not at all
		b.add(recordSQL)
	})
}

// Only a transaction that writes waits for a synchronous standby, and so for the commit that it reports.
// These write the execution wherever it is, in the order in which it moves, and never wait for a successor's commit.
var touchSQL = []string{
	`UPDATE jobsafety.resources SET fence_batch = fence_batch
 WHERE namespace = @namespace AND conflict_key = @resource AND claimed_owner = @owner`,
	`UPDATE jobsafety.uncommitted_executions SET batches = batches WHERE namespace = @namespace AND owner = @owner`,
	`UPDATE jobsafety.committed_executions SET batches = batches WHERE namespace = @namespace AND owner = @owner`,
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
    (SELECT batches FROM jobsafety.committed_executions WHERE namespace = @namespace AND owner = @owner),
    (SELECT batches FROM jobsafety.uncommitted_executions WHERE namespace = @namespace AND owner = @owner),
    (SELECT fence_batch FROM ` + resourceRow + ` AND claimed_owner = @owner AND fence = @token), 0),
  EXISTS (SELECT FROM ` + resourceRow + ` AND (claimed_token <> @token OR claimed_owner <> @owner))`

	recordSQL = `INSERT INTO jobsafety.uncommitted_executions AS x
  (namespace, owner, job, tenant, trigger_key, conflict_key, token, state, reason, detail, finished_at)
SELECT @namespace, @owner, @job, @tenant, @key, @resource, nullif(@token::bigint, 0), @state, @reason, @detail, now()
 WHERE NOT EXISTS (SELECT FROM jobsafety.committed_executions WHERE namespace = @namespace AND owner = @owner)
ON CONFLICT (namespace, owner) DO UPDATE
   SET state = @state, reason = @reason, detail = @detail, finished_at = now()
 WHERE x.state = 'RUNNING'`
)
