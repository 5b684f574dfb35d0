package upgradetest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/internal/upgradetest"
	"github.com/jobsafety/jobsafety/infra/internal/upgradetest/shop"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
	"github.com/jobsafety/jobsafety/infra/servertest/topology"
	"github.com/jobsafety/jobsafety/migrations"
)

func apply(t *testing.T, pool *pgxpool.Pool, schema postgres.Schema, steps ...migrations.Migration) {
	t.Helper()
	sets := []migrations.Set{migrations.Engine}
	if schema == postgres.Lab {
		sets = append(sets, migrations.Lab)
	}
	script, err := migrations.Script(string(schema), sets, steps)
	et.Must(t, err)
	execute(t, pool, script)
}

func reopen(t *testing.T, pool *pgxpool.Pool, configure func(*pgxpool.Config)) *pgxpool.Pool {
	t.Helper()
	config := pool.Config()
	configure(config)
	other, err := pgxpool.NewWithConfig(context.WithoutCancel(t.Context()), config)
	et.Must(t, err)
	t.Cleanup(other.Close)
	return other
}

// newRole returns a role without rights, and a pool whose connections take it on.
func newRole(t *testing.T, pool *pgxpool.Pool) (string, *pgxpool.Pool) {
	role := "role_" + strings.ToLower(rand.Text())
	execute(t, pool, `CREATE ROLE `+role)
	return role, reopen(t, pool, func(c *pgxpool.Config) {
		c.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, `SET ROLE `+role)
			return err
		}
	})
}

func checkSchema(t *testing.T, pool *pgxpool.Pool) error {
	return postgres.CheckSchema(t.Context(), pool, postgres.Production)
}

func newRedis(t *testing.T, url string) *redis.Client {
	options, err := redis.ParseURL(url)
	et.Must(t, err)
	rdb := redis.NewClient(options)
	t.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

func TestTheBaselinesAreTheReleasedSchemas(t *testing.T) {
	t.Parallel()
	folded := upgradetest.EmptyDatabase(t)
	apply(t, folded, postgres.Production, migrations.All[0])
	apply(t, folded, postgres.Lab, migrations.All[:2]...)
	// A dump words some expressions anew when it is restored, so both go through that once.
	restored := upgradetest.EmptyDatabase(t)
	execute(t, restored, dumpSchema(t, folded, "jobsafety*"))
	if diff := cmp.Diff(dumpSchema(t, upgradetest.Restore(t), "jobsafety*"), dumpSchema(t, restored, "jobsafety*")); diff != "" {
		t.Errorf("released (-) and folded (+):\n%s", diff)
	}
}

func TestEveryFileIsInTheList(t *testing.T) {
	t.Parallel()
	for _, set := range []migrations.Set{migrations.Engine, migrations.Lab} {
		files, err := os.ReadDir("../../../migrations/" + string(set))
		et.Must(t, err)
		et.Want(t, "files of "+string(set), len(files), len(set.Migrations()))
		et.Want(t, "versions of "+string(set), set.Latest()-set.Baseline()+1, len(files))
	}
}

func TestMigrateTakesTheRoleOfThePoolsConnections(t *testing.T) {
	t.Parallel()
	admin := upgradetest.EmptyDatabase(t)
	role, pool := newRole(t, admin)
	execute(t, admin, `CREATE SCHEMA jobsafety AUTHORIZATION `+role) // it may not create one
	pool = reopen(t, pool, func(c *pgxpool.Config) { c.MaxConns = 1 })
	settings := `SELECT concat_ws(' ', current_setting('search_path'), current_setting('lock_timeout'), current_setting('statement_timeout'))`
	execute(t, pool, `SET lock_timeout = '7s'; SET statement_timeout = '8s'; SET default_transaction_isolation = 'serializable'`)
	before := text(t, pool, settings)

	et.Must(t, jobs.Migrate(t.Context(), pool))
	et.Want(t, "owners", text(t, admin, `SELECT string_agg(DISTINCT tableowner, ',') FROM pg_tables WHERE schemaname = 'jobsafety'`), role)
	et.Want(t, "the connection's settings", text(t, pool, settings), before)
}

func TestMigrateThroughPgBouncer(t *testing.T) {
	t.Parallel()
	for _, mode := range []topology.PoolMode{topology.SessionMode, topology.TransactionMode} {
		_, url := topology.StartPgBouncer(t, mode, 2)
		pool, err := pgxpool.New(t.Context(), url+"&default_query_exec_mode=exec")
		et.Must(t, err)
		et.WantError(t, errors.Join(jobs.Migrate(t.Context(), pool), checkSchema(t, pool)), nil)
		pool.Close()
	}
}

func TestMigrateStopsAtItsDeadlineAndChangesNothing(t *testing.T) {
	t.Parallel()
	pool := upgradetest.Restore(t)
	reader, err := pool.Begin(t.Context())
	et.Must(t, err)
	defer func() { _ = reader.Rollback(t.Context()) }()
	_, err = reader.Exec(t.Context(), `TABLE jobsafety.effects`)
	et.Must(t, err)

	ctx, done := context.WithTimeout(t.Context(), 400*time.Millisecond)
	defer done()
	et.WantError(t, jobs.Migrate(ctx, pool), context.DeadlineExceeded) // while the reader is still there
	et.Must(t, reader.Rollback(t.Context()))
	et.Want(t, "the version", text(t, pool, `SELECT (version, dirty) FROM jobsafety.engine_migrations`), "(7,f)")
	et.Must(t, jobs.Migrate(t.Context(), pool))
}

func TestTheAdviceAboutADirtySchemaWorks(t *testing.T) {
	t.Parallel()
	const table = `CREATE SCHEMA jobsafety; CREATE TABLE jobsafety.engine_migrations (version bigint PRIMARY KEY, dirty boolean NOT NULL);`
	const first, second = 0, 1
	for name, c := range map[string]struct {
		open   func(testing.TB) *pgxpool.Pool
		state  string
		follow []int // which statement of each error
	}{
		"1, not applied": {upgradetest.EmptyDatabase, table + `INSERT INTO jobsafety.engine_migrations VALUES (1, true)`, []int{first}},
		"1, applied":     {upgradetest.EmptyDatabase, table + `INSERT INTO jobsafety.engine_migrations VALUES (1, true); CREATE TABLE jobsafety.tenants ()`, []int{first}},
		"7, not applied": {upgradetest.EmptyDatabase, table + `INSERT INTO jobsafety.engine_migrations VALUES (7, true)`, []int{second, first}},
		"7, applied":     {upgradetest.Restore, `UPDATE jobsafety.engine_migrations SET dirty = true`, []int{first}},
		"8, not applied": {upgradetest.Restore, `UPDATE jobsafety.engine_migrations SET version = 8, dirty = true`, []int{second}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pool := c.open(t)
			execute(t, pool, c.state)
			for _, choice := range c.follow {
				et.WantError(t, checkSchema(t, pool), postgres.ErrNotMigrated)
				err := jobs.Migrate(t.Context(), pool)
				et.WantText(t, err, "migrate again")
				execute(t, pool, regexp.MustCompile("`((?:UPDATE|ALTER) .*?)`").FindAllStringSubmatch(err.Error(), -1)[choice][1])
			}
			et.Must(t, errors.Join(jobs.Migrate(t.Context(), pool), checkSchema(t, pool)))
		})
	}
}

func TestThePrintedSQLUnderPsql(t *testing.T) {
	t.Parallel()
	psql := func(pool *pgxpool.Pool, from int, before, after string) (string, error) {
		script, err := postgres.MigrationScript(from)
		et.Must(t, err)
		return client(t, pool, before+script+after, "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1")
	}
	migrated, printed, upgraded := upgradetest.EmptyDatabase(t), upgradetest.EmptyDatabase(t), upgradetest.Restore(t)
	et.Must(t, jobs.Migrate(t.Context(), migrated))

	for from := migrations.Engine.Baseline(); from <= migrations.Engine.Latest(); from++ {
		output, err := psql(printed, from, "", "")
		et.Want(t, "a later script on an empty database: "+output, err != nil && strings.Contains(output, "without --from"), true)
	}
	et.Want(t, "what it left", text(t, printed, `SELECT to_regnamespace('jobsafety')`), "")
	output, _ := psql(upgraded, 7, `SET default_transaction_isolation = 'repeatable read';`, "")
	et.Want(t, "an upgrade on an old snapshot: "+output, strings.Contains(output, "'read committed'"), true)

	for _, run := range []struct {
		pool          *pgxpool.Pool
		from          int
		before, after string
	}{
		// As goose and Flyway do, it notes the migration in a table of its own, in the same transaction.
		{printed, 0, `BEGIN; CREATE TABLE applied ();`, `INSERT INTO applied DEFAULT VALUES; COMMIT;`},
		{printed, 0, "", ""}, // again
		{upgraded, 7, "", ""},
	} {
		if output, err := psql(run.pool, run.from, run.before, run.after); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		et.Must(t, checkSchema(t, run.pool))
	}
	et.Want(t, "tables in public", text(t, printed, `SELECT string_agg(tablename, ',') FROM pg_tables WHERE schemaname = 'public'`), "applied")
	et.Want(t, "differences from Migrate", cmp.Diff(dumpSchema(t, migrated, "jobsafety"), dumpSchema(t, printed, "jobsafety")), "")
}

func TestAMigrationThatOnlyAddsLetsThisReleaseWork(t *testing.T) {
	t.Parallel()
	pool := upgradetest.EmptyDatabase(t)
	et.Must(t, jobs.Migrate(t.Context(), pool))
	version := migrations.Engine.Latest()
	for _, later := range []struct {
		sql      string
		onlyAdds bool
		want     error
	}{
		{`CREATE TABLE jobsafety.notes ();`, true, nil},
		{`ALTER TABLE jobsafety.notes ADD COLUMN note text;`, true, nil},
		{`DROP TABLE jobsafety.notes;`, false, postgres.ErrNewerSchema},
	} {
		version++
		apply(t, pool, postgres.Production, migrations.Migration{Set: migrations.Engine, Version: version, SQL: later.sql, OnlyAdds: later.onlyAdds})
		et.WantError(t, checkSchema(t, pool), later.want)
		et.WantError(t, jobs.Migrate(t.Context(), pool), later.want)
	}
}

// The grants are made at schema 7, and must be enough for whatever later migrations bring.
func TestTheRunbooksGrantsAreComplete(t *testing.T) {
	t.Parallel()
	admin := upgradetest.EmptyDatabase(t)
	role, pool := newRole(t, admin)
	runbook, err := os.ReadFile("../../../docs/operate/database.md")
	et.Must(t, err)
	grants := strings.Join(regexp.MustCompile(`(?m)^.*GRANT .* TO service;$`).FindAllString(string(runbook), -1), "")

	execute(t, admin, `ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;`+shop.Schema+`; GRANT INSERT ON ledger, receipts TO `+role)
	apply(t, admin, postgres.Production, migrations.All[0])
	execute(t, admin, strings.ReplaceAll(grants, "service", role))
	et.Must(t, jobs.Migrate(t.Context(), admin))
	et.Must(t, jobs.Migrate(t.Context(), pool)) // with nothing to do it needs no more

	service := shop.Shop{
		Effects: []jobs.Effect{{Provider: "cards", Key: "charge", Body: 1}},
		Answer: func(context.Context, string, string, []byte) (jobs.Reply, error) {
			return jobs.Reply{Answer: jobs.Applied}, nil
		},
	}
	config := service.Config()
	config.Namespace = role
	config.Jobs = append(config.Jobs, jobs.Job{Name: "pulse", Resource: "pulse", Cron: "@every 1s", PerTenant: true, Work: service.Work("pulse", 2)})
	replica := runReplica(t, pool, newRedis(t, servertest.Shared(t).RedisURL), config)
	et.Must(t, replica.Authority(pool).SetTenant(t.Context(), "acme", true))
	_, err = replica.Trigger(t.Context(), "notify", "first")
	et.Must(t, err)
	await(t, admin, `SELECT EXISTS (TABLE receipts) AND EXISTS (SELECT FROM ledger WHERE batch = 2)`)
}
