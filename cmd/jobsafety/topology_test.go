package main

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
	"github.com/jobsafety/jobsafety/infra/servertest/topology"
)

const evictionWarning = "Redis may evict keys"

func withTLS(t *testing.T) *topology.Site {
	site := topology.Redis(t)
	site.TLS = topology.NewCertificates(t)
	return site
}

// at is the flags for a pair of servers.
func at(databaseURL, redisURL string) []string {
	return []string{"--database-url=" + databaseURL, "--redis-url=" + redisURL}
}

func jobsafetyAt(t *testing.T, servers []string, args ...string) result {
	t.Helper()
	r := jobsafety(t, append(args, servers...)...)
	r.expectNoSecret()
	return r
}

// expectLabWorks plays scenarios that between them send every kind of command, and leave no key.
func expectLabWorks(t *testing.T, servers []string, masters ...*topology.Node) {
	t.Helper()
	r := jobsafetyAt(t, servers, "run", "lease-overrun", "--verbose").expect(0, "STALE_FENCE", "<acquire.lua>", "DEL")
	if strings.Contains(r.stderr, evictionWarning) {
		t.Errorf("a needless warning: %s", r.stderr)
	}
	jobsafetyAt(t, servers, unsafely("diff", "counter-loss")...).expect(0, "HELD", "VIOLATED")
	jobsafetyAt(t, servers, "explore", "dynamic-tenant", "--json").expect(0, `"complete": true`)
	for _, master := range masters {
		if left := master.Info("Keyspace", "db0"); left != "" {
			t.Errorf("%s is left with %s", master.Addr, left)
		}
	}
}

// expectConsoleShowsALease looks at the console while a job of a service holds its leases.
func expectConsoleShowsALease(t *testing.T, server *running, databaseURL string, rdb redis.UniversalClient) {
	t.Helper()
	defer rdb.Close()
	pool := must(pgxpool.New(t.Context(), databaseURL))(t)
	defer pool.Close()
	check(t, jobs.Migrate(t.Context(), pool))
	client := must(jobs.New(pool, rdb, jobs.Config{Logger: slog.New(slog.DiscardHandler), Jobs: []jobs.Job{{
		Name: "close-day", Resource: "ledger",
		Work: func(context.Context, *jobs.Run) error {
			expectPhrases(t, "the console", server.expectStatus("GET /console/resources", server.printedAccount(), http.StatusOK), "left unless renewed")
			return nil
		},
	}}}))(t)
	must(client.Trigger(t.Context(), "close-day", "now"))(t)
}

func (c *running) awaitHealth(want int) {
	c.t.Helper()
	servertest.Eventually(c.t, "/healthz to answer "+http.StatusText(want), func() bool {
		r := must(http.NewRequestWithContext(c.t.Context(), http.MethodGet, c.url()+"/healthz", http.NoBody))(c.t)
		r.Close = true
		response, err := http.DefaultClient.Do(r)
		check(c.t, err)
		defer response.Body.Close()
		return response.StatusCode == want
	})
}

func TestTheCommandOnSentinelOverTLS(t *testing.T) {
	t.Parallel()
	site, database := withTLS(t), topology.StartPostgres(t, nil).URL()
	group := site.StartSentinel()
	servers := at(database, group.URL())
	expectLabWorks(t, servers, group.Master)

	mixedUp := *site // has the Sentinels' password for the data's
	mixedUp.Password = group.SentinelPassword
	for address, cause := range map[string]string{
		site.URL("", "", group.Replica):                                    "this is a replica",
		mixedUp.URL("", "", group.Sentinels[0]):                            "mode is sentinel, so write rediss+sentinel://",
		strings.Replace(group.URL(), "/"+topology.MasterName, "/other", 1): "leads to no master",
		site.URL("+sentinel", "/"+topology.MasterName, group.Sentinels...): "sentinel_password",
		mixedUp.URL("+sentinel", "/"+topology.MasterName, group.Sentinels...) + "&sentinel_password=" + url.QueryEscape(group.SentinelPassword): "no master that does: WRONGPASS",
	} {
		jobsafetyAt(t, at(database, address), "run", "lease-overrun").expectFailure(cause)
	}

	server := begin(t, append(servers, "serve", anyPort)...).ready()
	server.expectStatus(safeRun, "", http.StatusOK)
	group.FailOver()
	server.awaitHealth(http.StatusOK)
	expectPhrases(t, "a run after the failover", server.expectStatus(safeRun, "", http.StatusOK), "HELD")
	expectConsoleShowsALease(t, server, database, group.NewClient())
	jobsafetyAt(t, servers, "run", "lease-overrun").expect(0, "STALE_FENCE")

	group.Replica.Kill()
	server.awaitHealth(http.StatusServiceUnavailable)
}

// Without TLS, whose handshake would give the frozen one away.
func TestAMasterThatBecomesAReplicaIsDown(t *testing.T) {
	t.Parallel()
	site := topology.Redis(t)
	old, next := site.Start(), site.Start()
	server := begin(t, append(at(topology.StartPostgres(t, nil).URL(), site.URL("", "", old)), "serve", anyPort)...).ready()
	server.awaitHealth(http.StatusOK)
	host, port, _ := strings.Cut(next.Addr, ":")
	old.Do("REPLICAOF", host, port)
	server.awaitHealth(http.StatusServiceUnavailable)
}

func TestTheCommandOnSentinelsOfWhichOneIsFrozenAndOneIsDead(t *testing.T) {
	t.Parallel()
	group := topology.Redis(t).StartSentinel()
	group.Sentinels[0].Freeze()
	group.Sentinels[1].Kill()
	server := begin(t, append(at(servertest.Shared(t).DatabaseURL, group.URL()), "serve", anyPort)...).ready()
	server.awaitHealth(http.StatusOK)
	expectPhrases(t, "a run", server.expectStatus(safeRun, "", http.StatusOK), "HELD")
}

func TestTheCommandOnAClusterOverTLS(t *testing.T) {
	t.Parallel()
	site, database := withTLS(t), topology.StartPostgres(t, nil).URL()
	cluster := site.StartCluster()
	servers := at(database, cluster.URL())
	expectLabWorks(t, servers, cluster.Nodes...)
	jobsafetyAt(t, at(database, site.URL("", "/1", cluster.Nodes[0])), "run", "lease-overrun").
		expectFailure("mode is cluster, so write rediss+cluster://")

	// The URL need not name the node that evicts.
	evicting := cluster.Nodes[2]
	evicting.Do("CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "volatile-lru")
	server := begin(t, append(at(database, site.URL("+cluster", "", cluster.Nodes[0])), "serve", anyPort)...).ready()
	expectPhrases(t, "the log", server.stderr.String(), evictionWarning, "node="+evicting.Addr)
	if n := strings.Count(server.stderr.String(), evictionWarning); n != 1 {
		t.Errorf("%d warnings for one node", n)
	}
	server.awaitHealth(http.StatusOK)
	expectPhrases(t, "a run", server.expectStatus(safeRun, "", http.StatusOK), "HELD")
	expectConsoleShowsALease(t, server, database, cluster.NewClient())

	cluster.FailOver(evicting)
	server.awaitHealth(http.StatusOK)
	expectPhrases(t, "a run after the failover", server.expectStatus(safeRun, "", http.StatusOK), "HELD")
	jobsafetyAt(t, servers, "run", "lease-overrun").expect(0, "STALE_FENCE")

	cluster.Nodes[2].Freeze() // and it has no replica
	for _, n := range cluster.Nodes[:2] {
		n.Do("CONFIG", "SET", "cluster-node-timeout", 500)
	}
	server.awaitHealth(http.StatusServiceUnavailable)
}

func TestTheCommandOnValkeyAsAnACLUser(t *testing.T) {
	t.Parallel()
	site := topology.Valkey(t)
	node := site.Start("user lab on >s3cret ~jobsafety* +@all -@dangerous +info", "maxmemory 1gb", "maxmemory-policy noeviction")
	servers := at(servertest.Shared(t).DatabaseURL, "redis://lab:s3cret@"+node.Addr)
	expectLabWorks(t, servers, node)

	node.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
	server := begin(t, append(servers, "serve", anyPort)...).ready()
	expectPhrases(t, "the log", server.stderr.String(), evictionWarning, "allkeys-lru")
	expectPhrases(t, "the overview", server.expectStatus("GET /", "", http.StatusOK), node.Info("Server", "valkey_version")+" (Valkey)")

	jobsafetyAt(t, at(servertest.Shared(t).DatabaseURL, site.URL("+cluster", "", node)), "run", "lease-overrun").
		expectFailure("mode is standalone, so write redis://")
}

func TestTheCommandVerifiesBothServersOverTLS(t *testing.T) {
	t.Parallel()
	site, stranger := withTLS(t), topology.NewCertificates(t)
	node := site.Start()
	database, address := topology.StartPostgres(t, site.TLS).URL(), site.URL("", "", node)
	jobsafetyAt(t, at(database, address+"&tls_server_name="+topology.CertifiedName), "run", "lease-overrun").expect(0, "STALE_FENCE")
	jobsafetyAt(t, at(database, address), "migrate").expect(0, "up to date")

	swap := func(text, file, other string) string {
		return strings.Replace(text, url.QueryEscape(file), url.QueryEscape(other), 1)
	}
	withoutClient := func(text string) string { return swap(swap(text, site.TLS.Cert, ""), site.TLS.Key, "") }
	plain, _, _ := strings.Cut(strings.Replace(address, "rediss", "redis", 1), "?")
	for _, c := range []struct{ database, redis, cause string }{
		{database, swap(address, site.TLS.CA, stranger.CA), "unknown authority"},
		{database, address + "&tls_server_name=other.invalid", "not other.invalid"},
		{database, withoutClient(address), "cannot use the configured Redis"},
		{database, plain, "cannot use the configured Redis"},
		{swap(database, site.TLS.CA, stranger.CA), address, "unknown authority"},
		{swap(database, site.TLS.CA, site.TLS.CA+".gone"), address, "ca.pem.gone: no such file"},
		{swap(database, site.TLS.Key, stranger.Key), address, "a certificate and its key"},
		{withoutClient(database), address, "requires a valid client certificate"},
	} {
		jobsafetyAt(t, at(c.database, c.redis), "run", "lease-overrun").expectFailure(c.cause)
	}
}
