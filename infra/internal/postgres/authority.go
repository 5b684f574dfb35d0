package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Execer is a pool, a connection or a transaction.
type Execer interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
}

// Authority changes who may write. Each change waits for commits that have
// passed their recheck, and holds up later ones until db's transaction ends, so
// it belongs last in that transaction.
type Authority struct {
	store *Store
	db    Execer
}

// ErrNoNamespace means that the namespace has not been created.
var ErrNoNamespace = errors.New("the namespace does not exist")

// Authority makes its changes through db.
func (s *Store) Authority(db Execer) Authority { return Authority{s, s.execer(db)} }

// CreateNamespace does nothing, and holds up no commit, if the namespace exists.
func (a Authority) CreateNamespace(ctx context.Context) error {
	_, err := a.db.Exec(ctx, a.store.sql(createNamespaceSQL), pgx.NamedArgs{"namespace": a.store.Namespace})
	return err
}

// CreateNamespace is [Authority.CreateNamespace] in a transaction of the store's own.
func (s *Store) CreateNamespace(ctx context.Context) error {
	return s.transact(ctx, durable, pgx.NamedArgs{}, func(b *batch) { b.add(createNamespaceSQL) })
}

const createNamespaceSQL = `INSERT INTO jobsafety.namespaces (namespace)
SELECT @namespace::text WHERE NOT EXISTS (SELECT FROM ` + namespaceRow + `)
ON CONFLICT DO NOTHING`

// Lock shuts out commits and other changes of authority until db's transaction ends.
func (a Authority) Lock(ctx context.Context) error {
	return a.change(ctx, `SELECT pg_advisory_xact_lock(`+authorityLock+`)`, pgx.NamedArgs{})
}

// SetTenant adds or removes a tenant. A real change advances its revision.
func (a Authority) SetTenant(ctx context.Context, tenant string, active bool) error {
	return a.change(ctx, `INSERT INTO jobsafety.tenants AS t (namespace, tenant, active, changed_at)
VALUES (@namespace, @tenant, @active, clock_timestamp())
ON CONFLICT (namespace, tenant) DO UPDATE
   SET active = @active, revision = t.revision + (t.active <> @active)::int,
       changed_at = CASE WHEN t.active = @active THEN t.changed_at ELSE excluded.changed_at END`, pgx.NamedArgs{"tenant": tenant, "active": active})
}

// MoveHome makes region the write home, in a new region epoch.
func (a Authority) MoveHome(ctx context.Context, region string) error {
	return a.mark(ctx, `home_region = @region, region_epoch = region_epoch + 1`, pgx.NamedArgs{"region": region})
}

// RaiseCheckpointSchema lets writers up to version commit.
func (a Authority) RaiseCheckpointSchema(ctx context.Context, version int) error {
	return a.mark(ctx, `checkpoint_schema = @version`, pgx.NamedArgs{"version": version})
}

// RaiseMinWriter refuses writers below version, which may not pass the checkpoint schema.
func (a Authority) RaiseMinWriter(ctx context.Context, version int) error {
	return a.mark(ctx, `min_writer = @version`, pgx.NamedArgs{"version": version})
}

// AdvanceEpoch refuses every open claim, and resets no fence.
func (a Authority) AdvanceEpoch(ctx context.Context) error {
	return a.mark(ctx, `epoch = epoch + 1`, pgx.NamedArgs{})
}

// mark takes the authority lock before the row's, as an INSERT does. Left to the
// trigger, an UPDATE takes them the other way round, and two operators deadlock.
func (a Authority) mark(ctx context.Context, assignment string, args pgx.NamedArgs) error {
	return a.change(ctx, `WITH locked AS MATERIALIZED (SELECT pg_advisory_xact_lock(`+authorityLock+`))
UPDATE jobsafety.namespaces SET `+assignment+` FROM locked WHERE namespace = @namespace`, args)
}

func (a Authority) change(ctx context.Context, sql string, args pgx.NamedArgs) error {
	args["namespace"] = a.store.Namespace
	tag, err := a.db.Exec(ctx, a.store.sql(sql), args)
	if err == nil && tag.RowsAffected() == 0 {
		return fmt.Errorf("%w: %q", ErrNoNamespace, a.store.Namespace)
	}
	return err
}
