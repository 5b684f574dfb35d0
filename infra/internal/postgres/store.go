// Package postgres is the engine's store and outbox, on pgx.
//
// The SQL is written for the schema jobsafety; a Store rewrites that name to its
// own. Nothing depends on the state of a connection outside a transaction.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres/jobtx"
)

// Schema names one of the two schemas that the project owns.
type Schema string

// The lab never writes to Production.
const (
	Production Schema = "jobsafety"
	Lab        Schema = "jobsafety_lab"
)

const (
	codeRefused = "JS001" // raised by the SQL function require

	// defaultLimit is the TransactionLimit of a Store that names none.
	defaultLimit = 30 * time.Second
)

// Store is one namespace in one schema.
type Store struct {
	Pool      *pgxpool.Pool
	Schema    Schema
	Namespace string
	// Replica is the name under which executions are recorded.
	Replica string
	// KeepKeys is how long the keys that this store writes are remembered, whoever prunes.
	KeepKeys time.Duration
	// Routes are stored with the effects that this store enqueues, by provider.
	Routes map[string]engine.Route
	// TransactionLimit is how long a worker, frozen or not, may take over a transaction, with its wait for the pool.
	TransactionLimit time.Duration
}

var _ engine.Store[*Tx] = (*Store)(nil)

// Tx is what a job writes through.
type Tx = jobtx.Tx

// withTx calls use with a transaction that it can lend to a user's code.
func (s *Store) withTx(ctx context.Context, use func(*jobtx.Transaction) error) error {
	return jobtx.Run(ctx, s.Pool, s.limit(), use)
}

func (s *Store) limit() time.Duration { return cmp.Or(s.TransactionLimit, defaultLimit) }

// refusal turns a raise from one of our checks into its reason.
func refusal(err error) error {
	if raised, ok := errors.AsType[*pgconn.PgError](err); ok && raised.Code == codeRefused {
		return engine.Reason(raised.Message)
	}
	return keyConflict(err)
}

func executionArgs(e engine.Execution) pgx.NamedArgs {
	return pgx.NamedArgs{
		"job": e.Job, "key": e.Key, "resource": e.Resource, "owner": string(e.Owner), "token": int64(e.Token),
		"batch": e.Batches, "epoch": e.Epoch, "tenant": e.Tenant, "revision": e.Revision,
		"region": e.Region, "region_epoch": e.RegionEpoch, "version": e.Version,
		"tick": e.Tick, "declared": e.Declared, "declaration": e.Declaration,
	}
}
