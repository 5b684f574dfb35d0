package main

import (
	"net"
	"net/http"
	"regexp"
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

func TestOnAGivenDatabaseTheConsoleNeedsThePrintedPassword(t *testing.T) {
	t.Parallel()
	shared := servertest.Shared(t)
	serve := append(at(shared.DatabaseURL, shared.RedisURL), "serve", anyPort)
	server, other := begin(t, serve...).ready(), begin(t, serve...).ready()
	for _, request := range []string{"GET /console", "GET /console/", "GET /console/outbox", "GET /console/audit", "HEAD /console/executions"} {
		server.expectStatus(request, "", http.StatusUnauthorized)
		server.expectStatus(request, other.printedAccount(), http.StatusUnauthorized)
	}
	expectPhrases(t, "the console", server.expectStatus("GET /console", server.printedAccount(), http.StatusOK), "operator")
	for _, request := range []string{"GET /", "GET /flow", safeRun, "GET /metrics", "GET /healthz"} {
		server.expectStatus(request, "", http.StatusOK)
	}
}

func TestProdOpensOnTheConsole(t *testing.T) {
	t.Parallel()
	shared := servertest.Shared(t)
	server := begin(t, append(at(shared.DatabaseURL, shared.RedisURL), "serve", anyPort, "--profile=prod", "--random-password")...).ready()
	server.expectStatus("GET /problem", "", http.StatusUnauthorized)
	title := func(request string) string {
		return regexp.MustCompile(`<title>.*</title>`).FindString(server.expectStatus(request, server.printedAccount(), http.StatusOK))
	}
	if first, console := title("GET /"), title("GET /console"); first != console || first == "" {
		t.Errorf("the first page is %q, and the console %q", first, console)
	}
}

func TestMigrateNeedsToBeToldWhichDatabase(t *testing.T) {
	t.Setenv("DATABASE_URL", "postgres:///db?host="+t.TempDir())
	t.Setenv("JOBSAFETY_DATABASE_URL", "")
	for _, args := range [][]string{{"migrate"}, {"migrate", "--database-url="}, {"migrate", "--data-dir="}} {
		jobsafety(t, args...).expectFailure("--database-url", "--data-dir")
	}
	jobsafety(t, "migrate", "--print").expect(0, "CREATE SCHEMA jobsafety")
}

func TestOnlyARunCreatesTheLabsTablesAndOnlyMigrateProductions(t *testing.T) {
	t.Parallel()
	servers := servertest.Private(t)
	given := at(servers.DatabaseURL, servers.RedisURL)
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

	jobsafetyAt(t, given, "serve", anyPort, "--profile=prod", "--viewer=vera:s3cret").expect(0, "http://")
	expectSchemas("serve under prod", "")
	server := begin(t, append(given, "serve", anyPort)...).ready()
	for _, request := range []string{"GET /", "GET /flow", "GET /console", "GET /metrics"} {
		server.expectStatus(request, server.printedAccount(), http.StatusOK)
	}
	expectSchemas("serve", "")
	server.expectStatus(safeRun, "", http.StatusOK)
	expectSchemas("a run", "jobsafety_lab")
	server.interrupt()
	must(conn.Exec(t.Context(), `DROP SCHEMA jobsafety_lab CASCADE`))(t)
	for range 2 {
		jobsafetyAt(t, given, "migrate", "--profile=prod").expect(0, "up to date")
		expectSchemas("migrate", "jobsafety")
	}
}
