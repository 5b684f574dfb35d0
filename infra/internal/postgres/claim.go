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
		switch {
		case e.Declared == "":
			b.add(epochSQL).QueryRow(into(&claim.Epoch))
		case e.Turn == nil:
			b.add(declarationSQL + `, jobsafety.require('FENCE_CONTENDED', ` + nobodyStarvesSQL + `)`).QueryRow(into(&claim.Epoch, &claim.Declaration, nil))
		default:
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

	// A trigger does not queue, so a stream of them could keep the resource from an entry that does. They give way
	// to one that has waited for 3 seconds, unless no replica has come for it in as long.
	nobodyStarvesSQL = `(SELECT true FROM jobsafety.tick_queue w WHERE namespace = @namespace AND waiting_for = @resource
            AND waiting_since < now() - interval '3 s' AND due_at > now() - interval '3 s' ORDER BY waiting_since LIMIT 1) IS NULL`

	// Epochs start at 1, so a namespace without a row commits nothing.
	epochSQL = `SELECT ` + currentEpochSQL + ` FROM ` + namespaceRow

	floorSQL = `SELECT coalesce(max(greatest(claimed_token, fence)), 0)
  FROM ` + resourceRow
)
