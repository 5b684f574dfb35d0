package main

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestProdNeedsBothURLsAndCredentials(t *testing.T) {
	servers := servertest.Shared(t)
	needs := map[string]string{"--database-url": servers.DatabaseURL, "--redis-url": servers.RedisURL, "--operator": "otto:s3cret"}
	jobsafety(t, "serve", anyPort, "--profile=prod").expectFailure("--database-url", "--redis-url", "--operator")
	for missing := range needs {
		args := []string{"serve", anyPort, "--profile=prod"}
		for flag, value := range needs {
			if flag != missing {
				args = append(args, flag, value)
			}
		}
		refused := jobsafety(t, args...).expectFailure("prod needs", missing)
		if strings.Contains(refused.stderr, " and ") {
			t.Errorf("only %s is missing, but: %s", missing, refused.stderr)
		}
	}
}

func TestOnlyLoopbackNeedsNoCredentials(t *testing.T) {
	useSharedServers(t)
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		jobsafety(t, "serve", "--listen", address).expectFailure(address, "--operator")
	}
	for _, address := range []string{"0", "localhost:0"} {
		server := begin(t, "serve", "--listen", address).ready()
		server.expectStatus(safeRun, "", http.StatusOK)
		server.interrupt().expect(0, "http://127.0.0.1:")
	}
}

func TestManyPeopleAndAwkwardPasswords(t *testing.T) {
	useSharedServers(t)
	t.Setenv("JOBSAFETY_VIEWER", "ada:one, two\r\nbob:a:b\\c\n")
	server := begin(t, unsafely("serve", anyPort, "--operator", "otto:x,y", "--operator", "zoë:pässword")...).ready()
	for credential, status := range map[string]int{
		"ada:one, two": http.StatusForbidden, `bob:a:b\c`: http.StatusForbidden, "ada:one": http.StatusUnauthorized,
		"otto:x,y": http.StatusOK, "zoë:pässword": http.StatusOK, "otto:x": http.StatusUnauthorized,
	} {
		server.expectStatus(unsafeRun, credential, status)
	}
}

func TestTakenPortIsNamedBeforeAnyServerStarts(t *testing.T) {
	taken := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	defer taken.Close()
	address := taken.Addr().String()
	if r := jobsafety(t, "serve", "--listen", address).expectFailure(address+" is taken", "--listen"); strings.Contains(r.stderr, "Starting") {
		t.Errorf("a server was started first: %s", r.stderr)
	}
}

func TestServeMigratesOnlyTheLabAndMigrateOnlyProduction(t *testing.T) {
	servers := servertest.Private(t)
	t.Setenv("JOBSAFETY_DATABASE_URL", servers.DatabaseURL)
	t.Setenv("JOBSAFETY_REDIS_URL", servers.RedisURL)
	conn := must(pgx.Connect(t.Context(), servers.DatabaseURL))(t)
	defer conn.Close(t.Context())
	expectSchemas := func(after, want string) {
		t.Helper()
		var got string
		check(t, conn.QueryRow(t.Context(), `SELECT coalesce(string_agg(DISTINCT schemaname, ' '), '') FROM pg_stat_user_tables`).Scan(&got))
		if got != want {
			t.Errorf("after %s the schemas with tables are %q, want %q", after, got, want)
		}
	}

	jobsafety(t, "serve", anyPort, "--profile=prod", "--viewer=vera:s3cret").expect(0, "http://")
	expectSchemas("serve under prod", "")
	jobsafety(t, "serve", anyPort).expect(0, "http://")
	expectSchemas("serve", "jobsafety_lab")
	must(conn.Exec(t.Context(), `DROP SCHEMA jobsafety_lab CASCADE`))(t)
	for range 2 {
		jobsafety(t, "migrate", "--profile=prod").expect(0, "up to date")
		expectSchemas("migrate", "jobsafety")
	}
}
