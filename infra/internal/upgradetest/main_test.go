package upgradetest_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

func execute(t *testing.T, pool *pgxpool.Pool, sql string) {
	t.Helper()
	_, err := pool.Exec(t.Context(), sql)
	et.Must(t, err)
}

// text is a query's first value, or "" for NULL.
func text(t *testing.T, pool *pgxpool.Pool, query string) (value string) {
	t.Helper()
	et.Must(t, pool.QueryRow(t.Context(), `SELECT coalesce((`+query+`)::text, '')`).Scan(&value))
	return value
}

// rows is a query's rows, sorted, one on each line.
func rows(t *testing.T, pool *pgxpool.Pool, query string) string {
	t.Helper()
	return text(t, pool, `SELECT string_agg(r::text, E'\n' ORDER BY r::text) FROM (`+query+`) r`)
}

// client runs psql or pg_dump on pool's database.
func client(t *testing.T, pool *pgxpool.Pool, input, program string, args ...string) (string, error) {
	t.Helper()
	extras, err := localserver.OpenExtras(t.Context())
	et.Must(t, err)
	defer extras.Close()
	kit, err := extras.Postgres(t.Context())
	et.Must(t, err)
	cmd := kit.Command(program, append(args, "--dbname="+pool.Config().ConnString())...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// Comments, settings and psql's commands differ between versions of pg_dump. PostgreSQL 18 also names NOT NULL constraints.
var versionNoise = regexp.MustCompile(`(?m)^(--|\\|SET |SELECT pg_catalog\.set_config).*\n|^\n|CONSTRAINT \w+_not_null\d* `)

func dumpSchema(t *testing.T, pool *pgxpool.Pool, schemas string) string {
	t.Helper()
	dump, err := client(t, pool, "", "pg_dump", "--schema-only", "--no-owner", "--schema="+schemas)
	if err != nil {
		t.Fatalf("pg_dump: %v\n%s", err, dump)
	}
	return versionNoise.ReplaceAllString(dump, "")
}

func await(t *testing.T, pool *pgxpool.Pool, query string) {
	t.Helper()
	servertest.Eventually(t, query, func() bool { return text(t, pool, query) == "true" })
}

// runReplica runs a replica of this release until the test ends.
func runReplica(t *testing.T, pool *pgxpool.Pool, rdb *redis.Client, config jobs.Config) *jobs.Client {
	t.Helper()
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	replica, err := jobs.New(pool, rdb, config)
	et.Must(t, err)
	ended := make(chan error, 1)
	go func() { ended <- replica.Run(t.Context()) }()
	t.Cleanup(func() {
		if err := <-ended; err != nil && !errors.Is(err, context.Canceled) {
			t.Errorf("the replica ended with: %v", err)
		}
	})
	return replica
}
