package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Claim implements [engine.Store].
func (s *Store) Claim(ctx context.Context, e engine.Execution, checks []engine.Check) (engine.Claim, error) {
	var claim engine.Claim
	err := s.transact(ctx, executionArgs(e), func(b *batch) {
		// A claim that a crash undoes only gets its own commit refused, so it need not wait for the disk.
		b.add(asynchronousSQL)
		b.require(checks, authority...)
		b.writeIf(claimSQL, checks, engine.CheckNewest)
		// The claim may have waited for a commit. Only later statements see what that wrote.
		b.forbid(checks, engine.CheckOnce, engine.CheckCheckpoint)
		b.add(startSQL).QueryRow(func(row pgx.Row) error { return row.Scan(&claim.At, &claim.Epoch, &claim.Checkpoint) })
	})
	return claim, err
}

// Floor implements [engine.Store].
func (s *Store) Floor(ctx context.Context, resource string) (engine.Token, error) {
	var floor engine.Token
	err := s.queryRow(ctx, floorSQL, pgx.NamedArgs{"resource": resource}).Scan(&floor)
	return floor, err
}

const (
	claimSQL = `
  INSERT INTO jobsafety.resources AS r (namespace, conflict_key, claimed_token, claimed_owner)
  VALUES (@namespace, @resource, @token, @owner)
  ON CONFLICT (namespace, conflict_key) DO UPDATE
     SET claimed_token = @token, claimed_owner = @owner
   WHERE r.conflict_key = @resource`

	// Epochs start at 1, so a namespace without a row commits nothing.
	startSQL = `INSERT INTO jobsafety.executions (namespace, owner, job, tenant, trigger_key, conflict_key, token, state)
VALUES (@namespace, @owner, @job, @tenant, @key, @resource, @token, 'RUNNING')
RETURNING now(), coalesce((SELECT epoch FROM ` + namespaceRow + `), 0),
  (SELECT position FROM ` + checkpointRow + `)`

	floorSQL = `SELECT coalesce(max(greatest(claimed_token, fence)), 0)
  FROM ` + resourceRow
)
