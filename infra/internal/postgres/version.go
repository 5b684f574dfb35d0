package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/infra/internal/postgres/session"
	"github.com/jobsafety/jobsafety/migrations"
)

const codeUndefinedTable = "42P01"

var (
	// ErrNotMigrated means that the schema is missing, or lacks some of this program's migrations.
	ErrNotMigrated = errors.New("it is missing or out of date; run `jobsafety migrate`, or call jobs.Migrate")
	// ErrNewerSchema means that a later migration has changed what this program relies on.
	ErrNewerSchema = errors.New("a newer jobsafety has migrated it; upgrade this one")
)

// CheckSchema returns ErrNotMigrated or ErrNewerSchema unless this program may use schema: it has all of
// the engine's migrations, and any later ones have only added to it. Any other error means that it could not tell.
func CheckSchema(ctx context.Context, pool *pgxpool.Pool, schema Schema) error {
	// Through JSON, because schema 7 has no such column.
	query := `SELECT version, dirty, coalesce((to_jsonb(m) ->> 'oldest_program')::bigint, version) FROM ` +
		pgx.Identifier{string(schema), "engine_migrations"}.Sanitize() + ` m`
	var version, oldestProgram int
	var dirty bool
	err := pool.QueryRow(ctx, query).Scan(&version, &dirty, &oldestProgram)
	raised, _ := errors.AsType[*pgconn.PgError](err)
	switch ours := migrations.Engine.Latest(); {
	case errors.Is(err, pgx.ErrNoRows), raised != nil && raised.Code == codeUndefinedTable:
		err = ErrNotMigrated
	case err != nil:
	case oldestProgram > ours:
		err = ErrNewerSchema
	case version < ours, dirty:
		err = ErrNotMigrated
	default:
		return nil
	}
	return fmt.Errorf("schema %s: %w", schema, session.ExplainPooler(err))
}
