package handlers_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/backend"
	"github.com/jobsafety/jobsafety/infra/consolestore/consoletest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// desk is an operator at a prod dashboard, whose servers a real service is using.
type desk struct {
	visitor
	*consoletest.Service
	servers *localserver.Servers
}

// onCall takes a database of its own, so that the shared one keeps no production schema.
func onCall(t *testing.T) desk {
	d := beforeDeploying(t, consoletest.Database(t))
	d.Run(jobs.Config{Replica: "web-1"})
	return d
}

// onCallWithServersToStop is onCall for a test of an outage.
func onCallWithServersToStop(t *testing.T) desk {
	d := beforeDeploying(t, servertest.Private(t))
	d.Run(jobs.Config{Replica: "web-1"})
	return d
}

// beforeDeploying leaves it to the test to start replicas.
func beforeDeploying(t *testing.T, servers *localserver.Servers) desk {
	service := consoletest.New(t, servers)
	return desk{start(t, settings{profile: "prod", accounts: true, servers: servers}).visitor().as(operator), service, servers}
}

// await opens a page until the elements that selector finds say a phrase.
func (d desk) await(selector, phrase, page string, pairs ...string) (last reply) {
	d.t.Helper()
	servertest.Eventually(d.t, selector+" to say "+phrase, func() bool {
		last = d.open(page, pairs...)
		return d.t.Failed() || strings.Contains(last.text(selector), phrase)
	})
	return last
}

// address takes a page below /console, and then names and values in turn.
func (d desk) address(page string, pairs ...string) string {
	query := url.Values{"ns": {d.Namespace}}
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	return "/console" + page + "?" + query.Encode()
}

func (d desk) open(page string, pairs ...string) reply {
	d.t.Helper()
	return d.get(d.address(page, pairs...)).expect(http.StatusOK)
}

// follow takes the first link that selector finds.
func (d desk) follow(from reply, selector string) reply {
	d.t.Helper()
	return d.get(from.attribute(selector, "href")).expect(http.StatusOK)
}

func TestConsoleSaysWhatIsMissingAndThenStarts(t *testing.T) {
	t.Parallel()
	servers := consoletest.Database(t)
	v := start(t, settings{profile: "prod", accounts: true, servers: servers}).visitor().as(viewer)
	page := v.get("/console").expect(http.StatusOK).expectText("main", "jobsafety migrate").expectText("#sections [aria-current]", "Console")
	poll := func() reply {
		return v.htmx("live").get(page.attribute("#poll", "hx-get")).expect(http.StatusOK).expectCount("main", 0)
	}
	poll().expectText("#live", "jobsafety migrate")
	v.get("/metrics").expect(http.StatusOK, "jobsafety_schema_readable 0", `jobsafety_server_up{server="postgresql"} 1`)

	check(t, backend.MigrateProduction(t.Context(), servers.DatabaseURL))
	poll().expectText("#live", "No service has connected", "jobs.New(", "client.Run(ctx)")

	service := consoletest.Start(t, servers)
	poll().expectText("#jobs", "pulse", "@every 1s", "On demand", "no tenant is active")

	must(service.Pool.Exec(t.Context(), `UPDATE jobsafety.engine_migrations SET version = version + 1, oldest_program = version + 1`))(t)
	poll().expectText("#live", "Upgrade jobsafety").expectCount("#jobs", 0)
	v.as(operator).submit(form{"/console/change?action=advance-epoch&ns=" + service.Namespace, url.Values{"submission": {"a"}, "reason": {"b"}}}).
		expect(http.StatusServiceUnavailable, "upgrade this one")
}

func TestConsoleShowsABadNight(t *testing.T) {
	t.Parallel()
	d := onCall(t)
	stuck := d.HaveABadNight()
	d.Stall("saturday")

	t.Run("jobs", func(t *testing.T) {
		d.t = t
		page := d.open("").expectText("#in-review", "1").expectText("#open-effects", "2").
			expectText("#jobs", consoletest.Tenant, "0 2 29 2 *", "Europe/Paris", "token 9")
		d.follow(page, `[data-label="Lease"]:contains("token 9") a`).expectText("#facts", "RUNNING")
		d.await("#lanes", "COMMITTED", "/job", "name", "pulse").expectText("#lanes", "never called Commit")
	})
	t.Run("filters", func(t *testing.T) {
		d.t = t
		for _, c := range []struct {
			filter []string
			rows   int
			says   string
		}{
			{[]string{"resource", consoletest.Ledger}, 9, "trigger:monday"},
			{[]string{"key", "trigger:thursday"}, 2, "NEVER_FINISHED"},
			{[]string{"job", "post", "state", "NEVER_FINISHED"}, 1, "trigger:thursday"},
			{[]string{"job", "post", "state", "RUNNING"}, 1, "trigger:saturday"},
			{[]string{"job", "post", "state", "COMMITTED"}, 5, "trigger:wednesday"},
			{[]string{"reason", "STALE_FENCE"}, 1, "trigger:tuesday"},
			{[]string{"state", "FAILED"}, 1, consoletest.Markup},
			{[]string{"state", "MANUAL_REVIEW"}, 1, "MANUAL_REVIEW"},
			{[]string{"state", "EFFECT_PENDING"}, 1, "EFFECT_PENDING"},
			{[]string{"job", " post ", "key", "trigger:friday\t"}, 1, "web-1"},
			{[]string{"job", "post", "tenant", "globex"}, 0, "No execution matches"},
		} {
			d.open("/executions", c.filter...).expectCount("#executions tbody tr", c.rows).expectText("#executions, .empty", c.says)
		}
	})
	t.Run("timeline", func(t *testing.T) {
		d.t = t
		row := func(token int) string { return fmt.Sprintf(`#timeline li:has(a:contains("Token %d"))`, token) }
		page := d.open("/resource", "key", consoletest.Ledger).expectText("h1", consoletest.Ledger).expectCount("#timeline ol > li", 9).
			expectText(row(2), "Taken over by 3. Its stale write was refused.").expectText(row(3), "Took over from 2. Committed.").
			expectText(row(4), "Taken over by 5. Never finished.").expectCount("ol .mark-successor", 2).expectCount("ol .mark-refused", 1)
		expectEqual(t, "where 2 is shut out", page.attribute(row(2)+" .shut-out", "x1"), page.attribute(row(3)+" .held", "x1"))
		d.open("/resource", "key", consoletest.Ledger, "only", "trouble").expectCount(row(1), 0).expectText(row(3), "Took over from 2")
	})
	t.Run("outbox", func(t *testing.T) {
		d.t = t
		d.open("/outbox", "search", "%").expectCount("#effects", 0)
		d.open("/outbox", "state", "OPEN").expectCount("#effects tbody tr", 2)
		d.open("/outbox", "search", stuck).expectCount("#effects tbody tr", 1)
		page := d.follow(d.open("/outbox", "search", "charge:acme/").expectCount("#effects tbody tr", 1), "#effects a").
			expectText("#facts", "MANUAL_REVIEW", "Waits for a person", "does not deduplicate").
			expectText("#attempts", "1. Sent", "2. Looked up", consoletest.Markup).expectText("#blocked", "refund:", "(1)").
			expectText("#body", consoletest.Markup)
		d.follow(page, "#blocked th a").expectCount(`#facts a[href*="`+stuck+`"]`, 1)
	})
	t.Run("a viewer gets no button and no body", func(t *testing.T) {
		d.t = t
		for _, address := range []string{d.address(""), d.address("/effect", "id", stuck), d.address("/authority")} {
			d.as(viewer).get(address).expect(http.StatusOK).expectCount(`[href^="/console/change"], [action^="/console/change"], #body`, 0)
		}
	})
	t.Run("a viewer reads no error and no reply", func(t *testing.T) {
		d.t = t
		failed := d.open("/executions", "state", "FAILED").attribute("#executions th a", "href")
		for _, address := range []string{
			d.address(""), d.address("/job", "name", "post"), d.address("/executions"), failed, d.address("/outbox"), d.address("/effect", "id", stuck),
		} {
			d.get(address).expect(http.StatusOK, "alert(")
			if page := d.as(viewer).get(address).expect(http.StatusOK, "Only operators"); strings.Contains(page.body, "alert(") {
				t.Errorf("a viewer reads an error at %s", address)
			}
		}
	})
	t.Run("every link works and no name becomes markup", func(t *testing.T) {
		d.t = t
		d.change("pause", "pulse", "") // or there would be no end of links
		seen, queue := map[string]bool{}, []string{d.address("")}
		for ; len(queue) > 0; queue = queue[1:] {
			page := d.get(queue[0]).expect(http.StatusOK).expectCount("main script, main img, main b, main i, [style]", 0)
			for _, link := range page.find(`main a[href]:not([rel~="nofollow"], .cells.minute a)`).EachIter() {
				if address := link.AttrOr("href", ""); !seen[address] {
					seen[address], queue = true, append(queue, address)
				}
			}
		}
		if !seen[d.address("/resource", "key", consoletest.Ledger)] || !seen[d.address("/effect", "id", stuck)] {
			t.Errorf("the crawl missed the resource or the effect: %v", seen)
		}
	})
	t.Run("bad input", func(t *testing.T) {
		d.t = t
		for address, status := range map[string]int{
			d.address("/executions", "state", "ASLEEP"):                http.StatusBadRequest,
			d.address("/executions", "from", "1e3"):                    http.StatusBadRequest,
			d.address("/executions", "job", "a\x00"):                   http.StatusBadRequest,
			d.address("/outbox", "search", "\xff"):                     http.StatusBadRequest,
			d.address("/outbox", "search", "a", "from", "b"):           http.StatusBadRequest,
			d.address("/change", "action", "drop"):                     http.StatusBadRequest,
			d.address("/change", "action", "add-tenant"):               http.StatusBadRequest,
			d.address("/change", "action", "raise-min-writer"):         http.StatusBadRequest,
			d.address("/change", "action", "pause", "subject", "none"): http.StatusNotFound,
			d.address("/job", "name", "pulse", "at", "yesterday"):      http.StatusBadRequest,
			d.address("/job", "name", "invoice", "tenant", "none"):     http.StatusNotFound,
			d.address("/tick", "name", "invoice", "at", "2026-01-01"):  http.StatusBadRequest,
			d.address("/effect", "id", "op_none"):                      http.StatusNotFound,
			d.address("", "ns", "none"):                                http.StatusNotFound,
			d.address("/effect", "id", stuck, "from", "9999999999"):    http.StatusOK,
		} {
			d.get(address).expect(status)
		}
	})
}

func TestConsolePagesNeitherSkipNorRepeatWhileRowsArrive(t *testing.T) {
	t.Parallel()
	d := onCall(t)
	d.Bank.Answering.Store(true)
	const rows = 53
	for n := range rows {
		d.Enqueue("bank", fmt.Sprintf("bill: %02d", n), "")
	}
	for _, address := range []string{d.address("/outbox", "search", "bill:"), d.address("/outbox"), d.address("/executions", "job", "post")} {
		first := d.get(address).expectCount("tbody tr", 50)
		before := d.Count(`SELECT count(*) FROM jobsafety.effects WHERE namespace = $1`)
		d.Enqueue("bank", "another "+address, "")
		second, ids := d.follow(first, "#next-page").expectCount("#next-page", 0), map[string]bool{}
		for _, row := range first.find("tbody tr").AddSelection(second.find("tbody tr")).EachIter() {
			ids[row.AttrOr("id", "")] = true
		}
		second.expectCount("tbody tr", before-50)
		expectEqual(t, "distinct rows of "+address, len(ids), before)
	}
}

func TestConsoleKeepsNamespacesApart(t *testing.T) {
	t.Parallel()
	d := onCall(t)
	other := desk{d.visitor, consoletest.Start(t, d.servers), d.servers}
	stuck := d.Stuck("mail", "letter", "")
	d.change("pause", "pulse", "")

	other.open("").expectCount("#namespace option", 2).expectText("#namespace [selected]", other.Namespace).
		expectText("#open-effects", "0").expectCount(`[data-action="resume"]`, 0)
	other.open("/audit").expectCount("#audit", 0)
	other.get(other.address("/effect", "id", stuck)).expect(http.StatusNotFound)
}

func TestOverdueTicksAndOpenEffectsAreShownAndScraped(t *testing.T) {
	t.Parallel()
	d := onCall(t)
	stuck := d.Stuck("mail", "letter", "")
	check(t, d.Client.Authority(d.Pool).SetTenant(t.Context(), "globex", true))
	servertest.Eventually(t, "the tenant's schedule", func() bool {
		return d.Count(`SELECT count(*) FROM jobsafety.tick_queue WHERE namespace = $1 AND tenant = 'globex'`) == 1
	})
	// due_at stays in the future, so no replica catches up.
	d.Exec(`UPDATE jobsafety.tick_queue SET next_tick = now() - interval '1 hour' WHERE namespace = $1 AND tenant = 'globex'`)
	d.Exec(`UPDATE jobsafety.effect_records SET created_at = now() - interval '1000000 s' WHERE namespace = $1`)

	d.open("").expectText("#overdue-ticks", "1").expectText("#jobs", "Overdue").expectText("#backlog", "11 days")
	namespace := `jobsafety_namespace="` + d.Namespace + `"`
	scrape := d.as(viewer).get("/metrics").expect(http.StatusOK, "go_goroutines", "process_cpu_seconds_total", "jobsafety_schema_readable 1",
		`jobsafety_overdue_ticks{job_name="invoice",`+namespace+"} 1", `jobsafety_effects_in_review{`+namespace+`,provider="mail"} 1`,
		`jobsafety_oldest_open_effect_age_seconds{`+namespace+`,provider="mail"} 1.00`)
	for _, private := range []string{"globex", "letter", stuck} {
		if strings.Contains(scrape.body, private) {
			t.Errorf("the metrics name %s", private)
		}
	}
	d.change("pause", "invoice", "")
	d.open("").expectText("#overdue-ticks", "0")
}

func TestConsoleNamesTheServerThatIsDown(t *testing.T) {
	t.Parallel()
	d := onCallWithServersToStop(t)
	d.Post("monday", nil)
	d.Stall("tuesday")

	restore := stop(t, d.servers.Redis)
	servertest.Eventually(t, "the outage to show", func() bool { return d.open("").find("#outage").Length() == 1 })
	d.open("").expectText("#outage", "Redis is not answering").expectText("#jobs", "Unknown whether it has the lease")
	d.open("/executions", "key", "trigger:tuesday").expectText("#executions .badge", string(engine.Running))
	d.get("/metrics").expect(http.StatusOK, `jobsafety_server_up{server="redis"} 0`, "jobsafety_schema_readable 1")
	restore()

	f := fillIn(d.ask("pause", "pulse", ""))
	restore = stop(t, d.servers.Postgres)
	kept := d.submit(f).expect(http.StatusServiceUnavailable, "PostgreSQL is not answering").expectText("h1", "changed nothing").expectText("textarea", reason)
	d.get(d.address("")).expect(http.StatusServiceUnavailable, "PostgreSQL is not answering")
	d.get("/metrics").expect(http.StatusOK, `jobsafety_server_up{server="postgresql"} 0`, "jobsafety_schema_readable 0")
	restore()
	servertest.Eventually(t, "the console to recover", func() bool { return d.get(d.address("")).status == http.StatusOK })
	d.confirm(fillIn(kept)).expectText("#console-head", "Paused")
}

func TestALostClaimShowsWithoutRedisAfterItsSuccessorFailed(t *testing.T) {
	t.Parallel()
	d := onCallWithServersToStop(t)
	d.Stall("monday")
	d.Expire()
	d.Post("tuesday", func(context.Context, *jobs.Run) error { return errors.New("no") })

	defer stop(t, d.servers.Redis)()
	d.open("/executions", "key", "trigger:monday").expectText("#executions .badge", "NEVER_FINISHED")
}
