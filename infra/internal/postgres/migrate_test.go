package postgres_test

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// emptyDatabase returns a way to open pools on a new database.
func emptyDatabase(t *testing.T, w *et.World) func() *pgxpool.Pool {
	exec(t, w.Pool, `CREATE DATABASE "`+w.Store.Namespace+`"`)
	return func() *pgxpool.Pool {
		return w.NewPool(func(c *pgxpool.Config) { c.ConnConfig.Database = w.Store.Namespace })
	}
}

func exec(t *testing.T, db postgres.Execer, sql string) {
	t.Helper()
	_, err := db.Exec(t.Context(), sql)
	et.Must(t, err)
}

func migrateUp(t *testing.T, pool *pgxpool.Pool) error {
	return postgres.Migrate(t.Context(), pool, postgres.Production)
}

func TestSeveralProcessesMigrateAtOnce(t *testing.T) {
	w := et.New(t)
	open := emptyDatabase(t, w)

	// They line up behind a creator of the schema that then gives up, so all start together.
	gate, err := open().Begin(t.Context())
	et.Must(t, err)
	defer func() { _ = gate.Rollback(t.Context()) }()
	exec(t, gate, `CREATE SCHEMA jobsafety`)
	var waits []func() error
	for range 6 {
		pool := open()
		waits = append(waits, w.Blocked(func() error { return migrateUp(t, pool) }))
	}
	et.Must(t, gate.Rollback(t.Context()))
	for _, wait := range waits {
		et.WantError(t, wait(), nil)
	}
	exec(t, open(), `TABLE jobsafety.namespaces`)
}

func TestMigrateExplainsWhyItRefuses(t *testing.T) {
	w := et.New(t)
	pool := emptyDatabase(t, w)()
	et.Must(t, migrateUp(t, pool))

	exec(t, pool, `UPDATE jobsafety.engine_migrations SET version = 9999`)
	et.WantError(t, migrateUp(t, pool), postgres.ErrNewerSchema)

	nowhere := w.NewPool(func(c *pgxpool.Config) { c.ConnConfig.Host, c.ConnConfig.Fallbacks = t.TempDir(), nil })
	et.WantText(t, migrateUp(t, nowhere), "failed to connect")
	et.Want(t, "blamed on the schema", errors.Is(migrateUp(t, nowhere), postgres.ErrNewerSchema), false)
}

func TestMigrateConnectsAsThePoolDoes(t *testing.T) {
	et.Must(t, migrateUp(t, et.New(t).NewPool(func(c *pgxpool.Config) {
		user := c.ConnConfig.User
		c.ConnConfig.User = "placeholder"
		c.BeforeConnect = func(_ context.Context, config *pgx.ConnConfig) error {
			config.User = user
			return nil
		}
	})))
}
