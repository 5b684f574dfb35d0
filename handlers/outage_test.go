package handlers_test

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// An outage takes one server away, and returns what brings it back.
type outage func(t *testing.T, servers *localserver.Servers) (restore func())

func TestOutageIsNamedAndThenOver(t *testing.T) {
	for _, c := range []struct {
		down, how, up string
		begin         outage
	}{
		{"PostgreSQL", "stopped", "Redis", func(t *testing.T, s *localserver.Servers) func() { return stop(t, s.Postgres) }},
		{"Redis", "stopped", "PostgreSQL", func(t *testing.T, s *localserver.Servers) func() { return stop(t, s.Redis) }},
		{"PostgreSQL", "frozen", "Redis", freezePostgres},
		{"Redis", "frozen", "PostgreSQL", func(t *testing.T, s *localserver.Servers) func() { return freeze(t, s.Redis.PID()) }},
	} {
		t.Run(c.down+" "+c.how, func(t *testing.T) {
			t.Parallel()
			s := gateOpen
			s.servers = servertest.Private(t)
			v := start(t, s).visitor()
			poll := v.get(step(4)).expect(http.StatusOK).attribute("#health", "hx-get")
			v.get(poll).expect(http.StatusNoContent)

			restore := c.begin(t, s.servers)
			silent := c.down + " is not answering"
			var asking sync.WaitGroup // together, because each may wait for a frozen server
			asking.Go(func() {
				v.htmx("stepper").get(step(5)).expect(http.StatusServiceUnavailable, silent, "Try again").expectHeader("HX-Retarget", "#notice")
			})
			asking.Go(func() { v.get("/flow/DYNAMIC_TENANT?step=1").expect(http.StatusServiceUnavailable, silent, "<main") })
			v.post(safeRun("LEASE_OVERRUN")).expectProblem(http.StatusServiceUnavailable, silent).expectHeader("Retry-After", "1")
			asking.Wait()
			expectEqual(t, "/healthz", v.get("/healthz").expect(http.StatusServiceUnavailable).body, silent+"\n")
			indicator := v.htmx("health").get(poll).expect(http.StatusOK).expectText("#health", c.down+" is down")
			if strings.Contains(indicator.text("#health"), c.up+" is down") {
				t.Errorf("the indicator blames %s too", c.up)
			}
			v.get("/flow").expect(http.StatusOK).expectText("#recent", silent).expectText("#health", c.down+" is down")

			restore()
			servertest.Eventually(t, "/healthz to recover", func() bool { return v.get("/healthz").status == http.StatusOK })
			expectEqual(t, "the indicator", v.htmx("health").get(indicator.attribute("#health", "hx-get")).attribute("#health", "hx-get"), poll)
			v.get(step(5)).expect(http.StatusOK)
			v.get(step(overrunMoves)).expectOverrunEnded()
			v.post(safeRun("LEASE_OVERRUN")).expect(http.StatusOK, "HELD")
			v.get("/flow").expectText("#recent", "HELD")
		})
	}
}

// Nobody asked during the outage, so the first request after it finds the dead connections.
func TestParkedRunOutlivesARestartOfBothServers(t *testing.T) {
	t.Parallel()
	s := gateOpen
	s.servers = servertest.Private(t)
	v := start(t, s).visitor()
	v.get(step(4)).expect(http.StatusOK)
	stop(t, s.servers.Postgres)()
	stop(t, s.servers.Redis)()
	v.get(step(overrunMoves)).expectOverrunEnded()
}

func stop(t *testing.T, server *localserver.Process) (restore func()) {
	check(t, server.Stop())
	return func() { check(t, server.Start(t.Context())) }
}

func freeze(t *testing.T, pids ...int) (thaw func()) {
	signal := func(s syscall.Signal) {
		for _, pid := range pids {
			if pid <= 0 {
				t.Fatalf("%d is no server's process id", pid)
			}
			if err := syscall.Kill(pid, s); err != nil && !errors.Is(err, syscall.ESRCH) {
				t.Error(err)
			}
		}
	}
	thaw = sync.OnceFunc(func() { signal(syscall.SIGCONT) })
	t.Cleanup(thaw)
	signal(syscall.SIGSTOP)
	return thaw
}

// freezePostgres stops the postmaster, and then the process behind each connection.
func freezePostgres(t *testing.T, servers *localserver.Servers) (thaw func()) {
	conn := must(pgx.Connect(t.Context(), servers.DatabaseURL))(t)
	thawPostmaster := freeze(t, servers.Postgres.PID())
	rows, _ := conn.Query(t.Context(), `SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`)
	thawBackends := freeze(t, must(pgx.CollectRows(rows, pgx.RowTo[int]))(t)...)
	check(t, conn.Close(t.Context()))
	return func() { thawBackends(); thawPostmaster() }
}
