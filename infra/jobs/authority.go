package jobs

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// Authority changes who may write. An execution that began under the old authority
// cannot commit under the new. A change holds up the namespace's commits until its
// transaction ends, so make it the last statement of that transaction.
type Authority struct{ changes postgres.Authority }

// Authority makes its changes through db: a pgx pool, connection or transaction.
func (c *Client) Authority(db interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
},
) Authority {
	return Authority{c.store.Authority(db)}
}

// AuthoritySQL is [Client.Authority] for a database or transaction of database/sql or sqlx.
func (c *Client) AuthoritySQL(db interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
},
) Authority {
	return c.Authority(sqlExecer(db.ExecContext))
}

// SetTenant adds or removes a tenant of the jobs that are per tenant. Repeating it changes nothing.
func (a Authority) SetTenant(ctx context.Context, tenant string, active bool) error {
	return a.change(ctx, checkText("the tenant", tenant), func() error { return a.changes.SetTenant(ctx, tenant, active) })
}

// MoveHome makes region the write home. Each call refuses the running executions that have a region.
func (a Authority) MoveHome(ctx context.Context, region string) error {
	return a.change(ctx, checkText("the region", region), func() error { return a.changes.MoveHome(ctx, region) })
}

// RaiseCheckpointSchema lets writers up to version run. It never goes down.
func (a Authority) RaiseCheckpointSchema(ctx context.Context, version int) error {
	return a.change(ctx, nil, func() error { return a.changes.RaiseCheckpointSchema(ctx, version) })
}

// RaiseMinWriter refuses writers below version. It never goes down, nor past the checkpoint schema.
func (a Authority) RaiseMinWriter(ctx context.Context, version int) error {
	return a.change(ctx, nil, func() error { return a.changes.RaiseMinWriter(ctx, version) })
}

// AdvanceEpoch refuses the commit of every running execution. Their ticks run again.
func (a Authority) AdvanceEpoch(ctx context.Context) error {
	return a.change(ctx, nil, func() error { return a.changes.AdvanceEpoch(ctx) })
}

// change works before any replica has run.
func (a Authority) change(ctx context.Context, err error, apply func() error) error {
	if err == nil {
		err = a.changes.CreateNamespace(ctx)
	}
	if err == nil {
		err = apply()
	}
	if err != nil {
		return fmt.Errorf("jobs: change authority: %w", err)
	}
	return nil
}

// sqlExecer numbers the named arguments itself, because the driver may not be pgx.
type sqlExecer func(ctx context.Context, query string, args ...any) (sql.Result, error)

func (exec sqlExecer) Exec(ctx context.Context, query string, args ...any) (pgconn.CommandTag, error) {
	named, ok := args[0].(pgx.NamedArgs)
	if !ok {
		return pgconn.CommandTag{}, errors.ErrUnsupported
	}
	query, args, err := named.RewriteQuery(ctx, nil, query, nil)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	result, err := exec(ctx, query, args...)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	rows, err := result.RowsAffected()
	return pgconn.NewCommandTag(fmt.Sprint("UPDATE ", rows)), err
}
