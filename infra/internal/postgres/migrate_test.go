package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/golang-migrate/migrate/v4"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/migrations"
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
	return postgres.Migrate(t.Context(), pool, postgres.Production, migrations.Engine)
}

func migrateTo(t *testing.T, pool *pgxpool.Pool, version uint) {
	t.Helper()
	et.Must(t, postgres.WithMigrator(t.Context(), pool, postgres.Production, migrations.Engine, func(m *migrate.Migrate) error {
		return m.Migrate(version)
	}))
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
	exec(t, open(), `TABLE jobsafety.execution_states`)
}

func TestDownMigrationsLeaveNothing(t *testing.T) {
	pool := emptyDatabase(t, et.New(t))()
	et.Must(t, migrateUp(t, pool))
	et.Must(t, postgres.WithMigrator(t.Context(), pool, postgres.Production, migrations.Engine, (*migrate.Migrate).Down))

	exec(t, pool, `DROP TABLE jobsafety.engine_migrations; DROP SCHEMA jobsafety RESTRICT`)
	et.Must(t, migrateUp(t, pool))
}

func TestHistorySurvivesItsSplitIntoTwoTables(t *testing.T) {
	pool := emptyDatabase(t, et.New(t))()
	read := func() (rows string) {
		et.Must(t, pool.QueryRow(t.Context(), `SELECT jsonb_agg(x ORDER BY id)::text FROM jobsafety.execution_states x`).Scan(&rows))
		return rows
	}
	migrateTo(t, pool, 6)
	exec(t, pool, `INSERT INTO jobsafety.resources VALUES ('default', 'ledger', 5, 'RUNNING');
INSERT INTO jobsafety.executions (namespace, owner, job, tenant, trigger_key, conflict_key, token, batches, state, reason, detail)
SELECT 'default', state, 'job', 'acme', 'key', 'ledger', n, 2, state, reason, lower(reason)
  FROM unnest('{SKIPPED,REJECTED,FAILED,COMMITTED,RUNNING}'::text[], '{ALREADY_DONE,STALE_FENCE,DOMAIN_FAILURE}'::text[])
       WITH ORDINALITY x (state, reason, n)`)
	before := read()
	for _, version := range []uint{7, 6, 7} {
		migrateTo(t, pool, version)
		et.Want(t, fmt.Sprint("history at version ", version), read(), before)
	}

	store := &postgres.Store{Pool: pool, Schema: postgres.Production, Namespace: "default", TransactionLimit: time.Minute}
	claim, err := store.Claim(t.Context(), engine.Execution{Request: engine.Request{Resource: "ledger"}, Owner: "next", Token: 6}, nil)
	et.Must(t, err)
	et.Want(t, "the next id follows the old ones", claim.ID > 5, true)
}

func TestTheRunbooksGrantsOutlastMigrations(t *testing.T) {
	w := et.New(t)
	pool := emptyDatabase(t, w)()
	role := pgx.Identifier{w.Store.Namespace}.Sanitize()
	runbook, err := os.ReadFile("../../../docs/operate/runbook.md")
	et.Must(t, err)
	grants := regexp.MustCompile(`(?m)^.*GRANT .* TO service;$`).FindAllString(string(runbook), -1)

	migrateTo(t, pool, 1)
	exec(t, pool, `CREATE ROLE `+role+`;`+strings.ReplaceAll(strings.Join(grants, ""), "service", role))
	et.Must(t, migrateUp(t, pool))

	service := w.NewPool(func(c *pgxpool.Config) {
		c.ConnConfig.Database, c.ConnConfig.RuntimeParams["role"] = w.Store.Namespace, w.Store.Namespace
	})
	store := &postgres.Store{Pool: service, Schema: postgres.Production, Namespace: "default", TransactionLimit: time.Minute}
	for _, token := range []engine.Token{1, 2} { // the takeover writes history
		_, err := store.Claim(t.Context(), engine.Execution{Request: engine.Request{Resource: "ledger"}, Owner: engine.Owner(fmt.Sprint(token)), Token: token}, nil)
		et.Must(t, err)
	}
	var executions int
	et.Must(t, service.QueryRow(t.Context(), `SELECT count(*) FROM jobsafety.execution_states`).Scan(&executions))
	et.Want(t, "executions", executions, 2)
}

func TestMigrateExplainsWhyItRefuses(t *testing.T) {
	w := et.New(t)
	pool := emptyDatabase(t, w)()
	et.Must(t, migrateUp(t, pool))

	exec(t, pool, `UPDATE jobsafety.engine_migrations SET version = 9999`)
	et.WantError(t, migrateUp(t, pool), postgres.ErrNewerSchema)
	exec(t, pool, `UPDATE jobsafety.engine_migrations SET version = 2, dirty = true`)
	et.WantText(t, migrateUp(t, pool), "migration 2 was interrupted")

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
