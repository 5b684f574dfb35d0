// Package postgres is the engine's store and outbox, on pgx.
//
// The SQL is written for the schema jobsafety; a Store rewrites that name to its
// own. Nothing depends on the state of a connection outside a transaction.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Schema names one of the two schemas that the project owns.
type Schema string

// The lab never writes to Production.
const (
	Production Schema = "jobsafety"
	Lab        Schema = "jobsafety_lab"
)

const (
	codeRefused            = "JS001" // raised by the SQL function require
	codeTransactionTimeout = "25P04"
	codeDeadlock           = "40P01"

	// maxText bounds the bytes stored of an error or a provider's reply.
	maxText = 4096
	// rollbackLimit bounds a ROLLBACK; past it the connection is closed instead.
	rollbackLimit = 2 * time.Second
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
	// TransactionLimit is how long a worker, frozen or not, may keep a transaction open.
	TransactionLimit time.Duration
}

var (
	_ engine.Store[*Tx] = (*Store)(nil)
	_ engine.Outbox     = (*Store)(nil)
)

// withConn lends use a connection, and tells a failure of that from a failure of use's statements.
func (s *Store) withConn(ctx context.Context, use func(*pgx.Conn) error) error {
	conn, err := s.Pool.Acquire(ctx)
	if err == nil {
		defer release(ctx, conn)
		if err = use(conn.Conn()); err == nil || !conn.Conn().IsClosed() || unencodable(err) {
			return err
		}
	}
	if ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("%w: %w", engine.ErrStoreUnavailable, err)
}

// unencodable reports whether pgx gave up on a batch for one of its arguments.
// It then closes the connection, which must not pass for an outage.
func unencodable(err error) bool {
	failure, ok := errors.AsType[pgx.ErrPreprocessingBatch](err)
	return ok && strings.HasPrefix(failure.Error(), "error preprocessing batch (build)")
}

// release ends a transaction that a raise left open. If that fails, the pool closes the connection.
func release(ctx context.Context, conn *pgxpool.Conn) {
	defer conn.Release()
	if pg := conn.Conn().PgConn(); pg.TxStatus() != 'I' && !pg.IsClosed() {
		ctx, done := context.WithTimeout(context.WithoutCancel(ctx), rollbackLimit)
		defer done()
		_, _ = conn.Exec(ctx, `ROLLBACK`)
	}
}

// refusal turns a raise from one of our checks into its reason.
func refusal(err error) error {
	if raised, ok := errors.AsType[*pgconn.PgError](err); ok && raised.Code == codeRefused {
		return engine.Reason(raised.Message)
	}
	return err
}

func executionArgs(e engine.Execution) pgx.NamedArgs {
	return pgx.NamedArgs{
		"job": e.Job, "key": e.Key, "resource": e.Resource, "owner": string(e.Owner), "token": int64(e.Token),
		"batch": e.Batches, "epoch": e.Epoch, "tenant": e.Tenant, "revision": e.Revision,
		"region": e.Region, "region_epoch": e.RegionEpoch, "version": e.Version,
		"tick": e.Tick, "declared": e.Declared, "declaration": e.Declaration,
	}
}

// storable makes foreign text fit a text column, which takes neither NUL nor broken UTF-8.
func storable(text string) string {
	text = text[:min(len(text), maxText)]
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}
