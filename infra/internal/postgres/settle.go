package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Settle implements [engine.Store]. The revocation waits for a commit that has
// passed the fence, and stops one that has not, so the lookup after it is final.
func (s *Store) Settle(ctx context.Context, e engine.Execution) (engine.Settlement, error) {
	var settled engine.Settlement
	err := s.transact(ctx, executionArgs(e), func(b *batch) {
		b.add(revokeSQL)
		b.add(touchSQL)
		b.add(durableSQL)
		b.add(settledSQL).QueryRow(func(row pgx.Row) error { return row.Scan(&settled.Batches, &settled.Superseded) })
	})
	return settled, err
}

// Record implements [engine.Store]. It never overwrites a commit.
func (s *Store) Record(ctx context.Context, e engine.Execution) error {
	args := executionArgs(e)
	args["state"], args["reason"], args["detail"] = string(e.State), string(e.Reason), storable(e.Detail)
	return s.transact(ctx, args, func(b *batch) {
		b.add(recordSQL)
		b.add(durableSQL) // and with it, whatever commit the execution found done
	})
}

const (
	// The token stays, as the floor for later claims. After a batch that did land
	// the claim stays too, so that the job can go on to the next.
	revokeSQL = `UPDATE jobsafety.resources SET claimed_owner = NULL
 WHERE namespace = @namespace AND conflict_key = @resource AND claimed_owner = @owner
   AND (fence, fence_batch) <> (@token, @batch)`

	// Only a transaction that writes waits for a synchronous standby, and so for the commit that it reports.
	touchSQL = `UPDATE jobsafety.executions SET batches = batches WHERE namespace = @namespace AND owner = @owner`

	settledSQL = `SELECT coalesce((SELECT batches FROM jobsafety.executions WHERE namespace = @namespace AND owner = @owner), 0),
  EXISTS (SELECT FROM ` + resourceRow + ` AND (claimed_token <> @token OR claimed_owner <> @owner))`

	recordSQL = `INSERT INTO jobsafety.executions AS x
  (namespace, owner, job, tenant, trigger_key, conflict_key, token, state, reason, detail, finished_at)
VALUES (@namespace, @owner, @job, @tenant, @key, @resource, nullif(@token::bigint, 0), @state, @reason, @detail, now())
ON CONFLICT (namespace, owner) DO UPDATE
   SET state = @state, reason = @reason, detail = @detail, finished_at = now()
 WHERE x.state = 'RUNNING'`
)
