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
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/jobsafety/jobsafety/migrations"
)

// migrationWait bounds the wait for another process that is migrating.
const migrationWait = time.Minute

// Migrate brings a set of migrations up to date in schema. Any number of processes may call it at once.
func Migrate(ctx context.Context, pool *pgxpool.Pool, schema Schema, set migrations.Set) error {
	err := withMigrator(ctx, pool, schema, set, (*migrate.Migrate).Up)
	switch {
	case err == nil, errors.Is(err, migrate.ErrNoChange):
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("schema %s was migrated by a newer jobsafety; upgrade this one: %w", schema, err)
	default:
		return fmt.Errorf("migrate schema %s: %w", schema, err)
	}
}

func withMigrator(ctx context.Context, pool *pgxpool.Pool, schema Schema, set migrations.Set, act func(*migrate.Migrate) error) error {
	// Connections of its own, so that search_path never leaks into the caller's pool.
	config := pool.Config().ConnConfig
	config.RuntimeParams["search_path"] = string(schema)
	config.RuntimeParams["lock_timeout"] = fmt.Sprint(migrationWait.Milliseconds())
	db := stdlib.OpenDB(*config)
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

// createSchema locks first, because CREATE SCHEMA IF NOT EXISTS races with itself.
// It also looks first, so that a role that owns the schema needs no right to create one.
func createSchema(ctx context.Context, db *sql.DB, schema Schema) error {
	var exists bool
	if err := db.QueryRowContext(ctx, `SELECT to_regnamespace($1) IS NOT NULL`, string(schema)).Scan(&exists); err != nil || exists {
		return err
	}
	_, err := db.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtextextended('create schema jobsafety', 0));
CREATE SCHEMA IF NOT EXISTS `+string(schema))
	return err
}
