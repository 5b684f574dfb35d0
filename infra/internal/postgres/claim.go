package postgres

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Claim implements [engine.Store].
func (s *Store) Claim(ctx context.Context, e engine.Execution, checks []engine.Check) (engine.Claim, error) {
	var (
		claim    engine.Claim
		failures int
	)
	// A claim that a crash undoes only gets its own commit refused, so it need not wait for the disk.
	err := s.transact(ctx, asynchronous, executionArgs(e), func(b *batch) {
		b.require(checks, authority...)
		b.addChecked(claimSQL, checks, engine.CheckNewest).QueryRow(into(&claim.ID, &claim.StartedAt))
		if b.args["tick"] = e.At; e.Turn != nil {
			b.beginTurn(e, &claim.Missed)
		} else if !e.At.IsZero() { // the queue keeps the records that it needs, but this one may have been pruned
			b.add(`SELECT jobsafety.require('STALE_NAMESPACE', ` + remembersSQL + `)`)
		}
		// The claim may have waited for a commit. Only later statements see what that wrote.
		b.addChecked(resumeSQL, checks, engine.CheckOnce, engine.CheckCheckpoint).
			QueryRow(into(&claim.Checkpoint, &claim.Tick, &failures, &claim.EarlierBatches, &claim.Resumed, nil))
		if e.Declared == "" {
			b.add(epochSQL).QueryRow(into(&claim.Epoch))
		} else {
			b.add(declarationSQL).QueryRow(into(&claim.Epoch, &claim.Declaration))
		}
	})
	claim.Tick, claim.Attempt = cmp.Or(claim.Tick, e.At, claim.StartedAt), failures+1
	return claim, err
}

// Floor implements [engine.Store].
func (s *Store) Floor(ctx context.Context, resource string) (engine.Token, error) {
	var floor engine.Token
	err := s.queryRow(ctx, floorSQL, pgx.NamedArgs{"resource": resource}).Scan(&floor)
	return floor, err
}

const (
	// An update takes a new id after locking the row, so that ids are in the order of the claims.
	claimSQL = `INSERT INTO jobsafety.resources AS r
  (namespace, conflict_key, claimed_token, claimed_owner, claim_open, claimed_job, claimed_tenant, claimed_key, claimed_at, claimed_replica)
VALUES (@namespace, @resource, @token, @owner, true, @job, @tenant, @key, now(), @replica)
ON CONFLICT (namespace, conflict_key) DO UPDATE
   SET ` + claimedSQL + `
 WHERE {raise}
RETURNING claimed_id, claimed_at`

	claimedSQL = `claimed_token = @token, claimed_owner = @owner, claim_open = true, claimed_id = DEFAULT,
       claimed_job = @job, claimed_tenant = @tenant, claimed_key = @key, claimed_at = now(), claimed_replica = @replica, idle = false`

	resumeSQL = `SELECT checkpoint, tick, failures, batches, outcome IS NOT NULL, {raise}
  FROM ` + tickRow

	declarationSQL = `SELECT (` + epochSQL + `),
       coalesce((SELECT revision FROM ` + knownJobRow + ` AND ` + asDeclaredSQL + `), jobsafety.refuse('` + string(errUndeclared) + `')::int)`

	// Epochs start at 1, so a namespace without a row commits nothing.
	epochSQL = `SELECT ` + currentEpochSQL + ` FROM ` + namespaceRow

	floorSQL = `SELECT coalesce(max(greatest(claimed_token, fence)), 0)
  FROM ` + resourceRow
)
