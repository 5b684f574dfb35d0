package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/migrations"
)

const codeUndefinedTable = "42P01"

// ErrNotMigrated means that the schema is missing, or lacks some of this program's migrations.
var ErrNotMigrated = errors.New("it is missing or out of date; run `jobsafety migrate`, or call jobs.Migrate")

// CheckSchema returns ErrNotMigrated or ErrNewerSchema unless schema has exactly
// the engine's migrations. Any other error means that it could not tell.
func CheckSchema(ctx context.Context, pool *pgxpool.Pool, schema Schema) error {
	files, err := fs.Glob(migrations.Files, string(migrations.Engine)+"/*.up.sql") // numbered from 1, without gaps
	if err != nil {
		return err
	}
	var version int
	var dirty bool
	err = pool.QueryRow(ctx, `SELECT version, dirty FROM `+pgx.Identifier{string(schema), "engine_migrations"}.Sanitize()).Scan(&version, &dirty)
	raised, _ := errors.AsType[*pgconn.PgError](err)
	switch {
	case errors.Is(err, pgx.ErrNoRows), raised != nil && raised.Code == codeUndefinedTable:
		err = ErrNotMigrated
	case err != nil:
	case version > len(files):
		err = ErrNewerSchema
	case version < len(files), dirty:
		err = ErrNotMigrated
	default:
		return nil
	}
	return fmt.Errorf("schema %s: %w", schema, err)
}
