package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/golang-migrate/migrate/v4"
	migratepgx "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/jobsafety/jobsafety/migrations"
)

// migrationWait bounds the wait for another process that is migrating.
const migrationWait = time.Minute

// ErrNewerSchema means that the database has migrations that this program lacks.
var ErrNewerSchema = errors.New("a newer jobsafety has migrated it; upgrade this one")

// Migrate brings a set of migrations up to date in schema. Any number of processes may call it at once.
// It holds a session lock, so pool must not lead through a pooler in transaction mode.
func Migrate(ctx context.Context, pool *pgxpool.Pool, schema Schema, set migrations.Set) error {
	err := withMigrator(ctx, pool, schema, set, func(migrator *migrate.Migrate) error {
		err := migrator.Up()
		if dirty, ok := errors.AsType[migrate.ErrDirty](err); ok {
			return fmt.Errorf("migration %d was interrupted, and is applied either wholly or not at all; "+
				"in the table %s_migrations clear dirty, and lower version by one if it is not", dirty.Version, set)
		}
		switch {
		case errors.Is(err, migrate.ErrNoChange):
			return nil
		case errors.Is(err, fs.ErrNotExist): // only here: a socket that is missing gives this error too
			return ErrNewerSchema
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("migrate schema %s: %w", schema, err)
	}
	return nil
}

func withMigrator(ctx context.Context, pool *pgxpool.Pool, schema Schema, set migrations.Set, act func(*migrate.Migrate) error) error {
	// Connections of its own, so that search_path never leaks into the caller's pool.
	pooled := pool.Config()
	config := pooled.ConnConfig
	config.RuntimeParams["search_path"] = string(schema)
	config.RuntimeParams["lock_timeout"] = fmt.Sprint(migrationWait.Milliseconds())
	var options []stdlib.OptionOpenDB
	if pooled.BeforeConnect != nil { // where short-lived passwords come from
		options = append(options, stdlib.OptionBeforeConnect(pooled.BeforeConnect))
	}
	db := stdlib.OpenDB(*config, options...)
	defer db.Close()

	if err := createSchema(ctx, db, schema); err != nil {
		return err
	}
	source, err := iofs.New(migrations.Files, string(set))
	if err != nil {
		return err
	}
	driver, err := migratepgx.WithInstance(db, &migratepgx.Config{SchemaName: string(schema), MigrationsTable: string(set) + "_migrations"})
	if err != nil {
		return err
	}
	defer driver.Close()

	migrator, err := migrate.NewWithInstance("iofs", source, "pgx5", driver)
	if err != nil {
		return err
	}
	migrator.LockTimeout = migrationWait
	return act(migrator)
}

// createSchema looks first, so that a role that owns the schema needs no right to create one.
func createSchema(ctx context.Context, db *sql.DB, schema Schema) error {
	var exists bool
	if err := db.QueryRowContext(ctx, `SELECT to_regnamespace($1) IS NOT NULL`, string(schema)).Scan(&exists); err != nil || exists {
		return err
	}
	_, err := db.ExecContext(ctx, `CREATE SCHEMA `+pgx.Identifier{string(schema)}.Sanitize())
	if raised, ok := errors.AsType[*pgconn.PgError](err); ok && (raised.Code == codeDuplicateSchema || raised.Code == codeUniqueViolation) {
		return nil // another process won; IF NOT EXISTS would lose that race too
	}
	return err
}
