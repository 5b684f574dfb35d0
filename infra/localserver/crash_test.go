package localserver_test

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/infra/localserver"
)

func TestACrashKeepsOnlyWhatWasDurable(t *testing.T) {
	t.Parallel()
	s := start(t, localserver.Options{})
	mustDo(t, s.RedisURL, "SET", "key", "value")
	// Recovery empties an unlogged table, and a clean shutdown does not.
	conn, err := pgx.Connect(t.Context(), s.DatabaseURL)
	must(t, err)
	_, err = conn.Exec(t.Context(), `CREATE TABLE logged AS SELECT 1; CREATE UNLOGGED TABLE unlogged AS SELECT 1`)
	must(t, errors.Join(err, conn.Close(t.Context())))

	for _, server := range []*localserver.Process{s.Postgres, s.Redis} {
		must(t, server.Crash())
		if server.Crash() == nil {
			t.Error("a server that was gone was signalled")
		}
		must(t, server.Start(t.Context()))
	}
	const state = `SELECT concat_ws(' ', (SELECT count(*) FROM logged), (SELECT count(*) FROM unlogged), current_setting('fsync'))`
	if got := mustQuery(t, s.DatabaseURL, state); got != "1 0 on" {
		t.Errorf("logged rows, unlogged rows and fsync are %s, want 1 0 on", got)
	}
	if keys := mustDo(t, s.RedisURL, "DBSIZE"); keys != "0" {
		t.Errorf("Redis saved %s keys", keys)
	}
}
