package handlers_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/PuerkitoBio/goquery"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/consolestore/consoletest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func commitNothing(ctx context.Context, run *jobs.Run) error {
	return run.Commit(ctx, func(jobs.Tx) error { return nil })
}

// nightly has its tick twelve hours from now, so that none falls due during a test.
func nightly(name string, work func(context.Context, *jobs.Run) error) (job jobs.Job, daysAgo func(int) time.Time) {
	last := time.Now().UTC().Truncate(time.Hour).Add(-12 * time.Hour)
	job = jobs.Job{Name: name, Resource: "ledger", Cron: fmt.Sprintf("0 %d * * *", last.Hour()), Work: work, Retry: jobs.Retry{Backoff: time.Hour}}
	return job, func(days int) time.Time { return last.AddDate(0, 0, -days) }
}

// fallBehind makes every schedule as it would be after an outage since a tick.
func (d desk) fallBehind(since time.Time, lanes int) {
	d.t.Helper()
	servertest.Eventually(d.t, "the schedules", func() bool {
		return d.Count(`SELECT count(*) FROM jobsafety.tick_queue WHERE namespace = $1 AND request = ''
   AND NOT EXISTS (SELECT FROM jobsafety.tenant_changes)`) == lanes
	})
	d.Exec(`UPDATE jobsafety.tick_queue SET next_tick = $2, due_at = now() WHERE namespace = $1 AND request = ''`, since)
}

func (d desk) awaitMark(job, tenant string, tick time.Time, says string) {
	d.t.Helper()
	want := tick.Format(time.DateTime) + " UTC: " + says
	servertest.Eventually(d.t, "the calendar to say "+want, func() bool {
		page := d.open("/job", "name", job, "tenant", tenant, "at", tick.Format(time.RFC3339))
		return d.t.Failed() || page.find(`#calendar [title="`+want+`"]`).Length() == 1
	})
}

func (d desk) askToRun(tenant string, first, last time.Time) reply {
	d.t.Helper()
	const typed = "2006-01-02T15:04"
	return d.get(d.address("/change", "action", "run-ticks", "subject", "close-day", "value", tenant, "first", first.Format(typed), "last", last.Format(typed)))
}

func TestMissedTicksAreShownAndRunOnceFromTheCalendar(t *testing.T) {
	t.Parallel()
	d := beforeDeploying(t, consoletest.Database(t))
	var mu sync.Mutex
	ran := map[string][]time.Time{}
	job, daysAgo := nightly("close-day", func(ctx context.Context, run *jobs.Run) error {
		mu.Lock()
		defer mu.Unlock()
		ran[run.Tenant] = append(ran[run.Tenant], run.Tick)
		return commitNothing(ctx, run)
	})
	job.PerTenant = true
	d.Run(jobs.Config{Replica: "web-1", Jobs: []jobs.Job{job}})
	d.change("add-tenant", "acme", "")
	d.change("add-tenant", "globex", "")
	d.open("").expectText("#all-well", "Nothing is late")
	d.fallBehind(daysAgo(3), 2)

	d.awaitMark("close-day", "", daysAgo(0), "2 committed")
	d.awaitMark("close-day", "", daysAgo(2), "2 missed")
	d.awaitMark("close-day", "acme", daysAgo(4), "never run")
	d.follow(d.open("").expectText("#findings", "close-day lost ticks: 6 missed", "run them from the calendar"), `#findings a:contains("Open the calendar")`).
		expectCount("#losses tbody tr", 2).expectText("#losses", "3 ticks")

	tick := d.open("/tick", "name", "close-day", "at", daysAgo(2).Format(time.RFC3339)).expectCount("#tick .tick-missed", 2)
	d.confirm(fillIn(d.follow(tick, `#tick tr:contains("acme") [data-action="run-ticks"]`).expectCount("#warning", 0)))
	d.awaitMark("close-day", "", daysAgo(2), "1 missed, 1 committed")
	d.open("").expectText("#findings", "5 missed")
	d.askToRun("acme", daysAgo(2), daysAgo(2)).expectText("#problem", "Nothing is left to run")
	d.askToRun("acme", daysAgo(4), daysAgo(0)).expectText("#consequence", "3 of the 5").expectText("#warning", "1 tick from before")
	d.askToRun("", daysAgo(4), daysAgo(0)).expectText("#warning", "2 ticks from before")
	d.askToRun("", daysAgo(900), daysAgo(0)).expectText("#warning", "too many to look up")

	all := d.askToRun("", daysAgo(3), daysAgo(-5)).expectText("h1", "the 4 ticks", "every active tenant (2)")
	d.confirm(fillIn(all.expectText("#consequence", "5 of the tenants' 8 ticks").expectCount("#warning", 0)))
	d.await("#all-well", "Nothing is late", "")
	d.awaitMark("close-day", "", daysAgo(1), "2 committed")
	d.open("/job", "name", "close-day").expectCount("#losses", 0)
	d.askToRun("", daysAgo(3), daysAgo(0)).expectText("#problem", "Nothing is left to run")
	mu.Lock()
	defer mu.Unlock()
	for tenant, days := range map[string][]int{"acme": {0, 2, 3, 1}, "globex": {0, 3, 2, 1}} {
		if !slices.EqualFunc(ran[tenant], days, func(tick time.Time, day int) bool { return tick.Equal(daysAgo(day)) }) {
			t.Errorf("%s ran %v, want those of %v days ago", tenant, ran[tenant], days)
		}
	}

	d.askToRun("", daysAgo(-2), daysAgo(-3)).expect(http.StatusBadRequest, "in the future")
	d.askToRun("", daysAgo(1), daysAgo(2)).expect(http.StatusBadRequest, "ends before it begins")
	d.askToRun("", daysAgo(1).Add(time.Hour), daysAgo(1).Add(2*time.Hour)).expect(http.StatusBadRequest, "no past tick")
	d.askToRun("", daysAgo(2000), daysAgo(0)).expect(http.StatusBadRequest, "at most 1000 ticks")
	d.Exec(`UPDATE jobsafety.known_jobs SET forgotten_through = $2 WHERE namespace = $1`, daysAgo(10))
	d.awaitMark("close-day", "acme", daysAgo(10), "forgotten")
}

func TestAFailingTickIsExplainedGivenUpAndResumed(t *testing.T) {
	t.Parallel()
	d := beforeDeploying(t, consoletest.Database(t))
	var mended atomic.Bool
	job, daysAgo := nightly("close-day", func(ctx context.Context, run *jobs.Run) error {
		if mended.Load() {
			return errors.Join(commitNothing(ctx, run), errors.New("the summary was not posted"))
		}
		return errors.Join(run.CommitBatch(ctx, []byte("half"), func(jobs.Tx) error { return nil }), errors.New("the rates are missing"))
	})
	d.Run(jobs.Config{Replica: "web-1", Jobs: []jobs.Job{job}})
	d.fallBehind(daysAgo(0), 1)

	page := d.await("#findings", "It has failed 1 time", "").expectText("#findings .urgent", "12 h late", "half done", "the rates are missing", "next try is in").
		expectText(`[data-label="Now"]`, "Failing", "the rates are missing").expectText(`[data-label="Next tick"]`, "in 11 h")
	expectEqual(t, "the last tick", page.text(`[data-label="Last tick"]`), "")
	if strings.Contains(d.as(viewer).get(d.address("")).body, "the rates") {
		t.Error("a viewer reads the job's error")
	}

	d.change("pause", "close-day", "")
	page = d.open("").expectText("#findings", "paused", "half done").expectText("#overdue-ticks", "0")
	giveUp := fillIn(d.follow(page, `#findings [data-action="give-up"]`).expectText("#warning", "those writes stay"))
	d.confirm(giveUp).expectText("#lanes", "GAVE_UP").expectText("#losses", "given up by otto")
	d.change("resume", "close-day", "")
	d.awaitMark("close-day", "", daysAgo(0), "given up")

	mended.Store(true)
	servertest.Eventually(t, "the queue to move on", func() bool {
		return d.Count(`SELECT count(*) FROM jobsafety.tick_queue WHERE namespace = $1 AND key IS NOT NULL`) == 0
	})
	d.confirm(fillIn(d.follow(d.open("/job", "name", "close-day"), `#losses [data-action="run-ticks"]`)))
	page = d.await("#executions", "An error came after the commit", "/job", "name", "close-day").expectText("#lanes", "COMMITTED", "the summary was not posted")
	d.follow(page, "#executions th a").expectText("#reason", "The commit stands").expectCount("#unfenced", 0)
	d.get(giveUp.action).expectText("#problem", "no longer waiting")
}

func TestAJobThatWaitsNamesWhatHoldsItsResource(t *testing.T) {
	t.Parallel()
	d := beforeDeploying(t, consoletest.Database(t))
	began, finish := make(chan struct{}), make(chan struct{})
	job, daysAgo := nightly("close-day", commitNothing)
	d.Run(jobs.Config{Replica: "web-1", Jobs: []jobs.Job{job, {Name: "import", Resource: "ledger", Work: func(context.Context, *jobs.Run) error {
		close(began)
		<-finish
		return errors.New("the file is empty")
	}}}})
	d.change("run-now", "import", "")
	<-began
	d.fallBehind(daysAgo(0), 1)

	d.await("#findings", "which import claimed on web-1", "").expectText(`#jobs tr:contains("close-day") [data-label="Lease"]`, "import", "on web-1")
	d.open("/replicas").expectText("#replicas", "web-1", "Running", "close-day, import").expectText(`[data-label="Executing"]`, "import", "ledger")
	d.ask("run-now", "import", "").expectText("#problem", "already been asked for")

	// A console with another Redis than the service's sees neither the lease nor the counter.
	elsewhere := *d.servers
	elsewhere.RedisURL = strings.TrimSuffix(elsewhere.RedisURL, "/0") + "/7"
	blind := desk{start(t, settings{profile: "prod", servers: &elsewhere}).visitor(), d.Service, &elsewhere}
	blind.open("/executions", "job", "import").expectText("#executions .badge", string(engine.Running))
	blind.open("").expectText("#jobs", "not the one that the service uses")

	close(finish)
	d.await("#findings", "import: a run on demand failed", "").expectText("#findings", "the file is empty").expectText("#jobs", "A run on demand failed")
}

func TestReplicasThatStandByOrDieAreNamed(t *testing.T) {
	t.Parallel()
	d := beforeDeploying(t, consoletest.Database(t))
	job, daysAgo := nightly("close-day", commitNothing)
	job.PerTenant = true
	stopOld := d.Run(jobs.Config{Replica: "old", Version: 1, Jobs: []jobs.Job{job}})
	stopNew := d.Run(jobs.Config{Replica: "new", Version: 2, Jobs: []jobs.Job{job}})
	d.change("add-tenant", "acme", "")
	d.change("add-tenant", "globex", "")
	d.open("/replicas").expectText(`tr:contains("Version 2")`, "Standing by", "its version is 2, and the checkpoint schema is 1")

	stopOld()
	d.open("/replicas").expectText(`tr:contains("Version 1")`, "Gone", "it was stopped")
	d.fallBehind(daysAgo(0), 2)
	d.open("").expectText("#findings", "Every replica is standing by", "(2 tenants are late)").expectCount(`[data-action="run-now"]`, 0)
	d.ask("run-now", "close-day", "").expectText("#problem", "standing by")

	stopNew()
	d.Exec(`UPDATE jobsafety.replicas SET gone = NULL, seen_at = now() - interval '5 minutes' WHERE namespace = $1 AND name = 'new'`) // as after a kill
	d.open("").expectText("#findings", "No replica is running", "1 replica went silent", "new (5 min ago)").expectText("#replica-count", "0", "1 went silent")
	d.change("remove-tenant", "globex", "")
	expectEqual(t, "overdue ticks without the removed tenant's", d.open("").text("#overdue-ticks"), "1")

	d.change("add-tenant", "initech", "")
	d.change("run-now", "close-day", "acme")
	d.confirm(fillIn(d.ask("run-now", "close-day", "").expectText("#consequence", "leaves out 1 tenant").expectText("#warning", "waits until")))
	d.ask("run-now", "close-day", "").expectText("#problem", "already been asked for")
}

func TestRenamedJobsKeepOneHistoryOrArePointedOut(t *testing.T) {
	t.Parallel()
	d := beforeDeploying(t, consoletest.Database(t))
	job, _ := nightly("close", commitNothing)
	sibling, _ := nightly("report", commitNothing) // of the same shape, but always in the same release
	stop := d.Run(jobs.Config{Replica: "first", Jobs: []jobs.Job{job, sibling}})
	d.change("run-now", "close", "")
	d.await("#executions", "COMMITTED", "/executions")
	stop()

	job.Name, job.FormerName = "close-day", "close"
	d.Run(jobs.Config{Replica: "second", Jobs: []jobs.Job{job, sibling}})
	d.open("").expectText("#jobs", "close-day").expectCount("#findings", 0)
	for _, name := range []string{"close", "close-day"} {
		d.open("/job", "name", name).expectText("h1", "close-day").expectText("#executions th a", "close-day")
		d.open("/audit", "subject", name).expectCount("#audit tbody tr", 1)
	}

	job.Name, job.FormerName = "close-books", ""
	d.Run(jobs.Config{Replica: "third", Jobs: []jobs.Job{job, sibling}})
	page := d.open("").expectText("#findings .urgent", "close-books looks like close-day under a new name", "Both are running now").expectCount("#findings > li", 1)
	d.confirm(fillIn(d.follow(page, `#findings [data-action="pause"]`).expectText("h1", "close-day")))
	d.open("").expectCount("#findings", 0)
}

func TestNamesThatLookAlikeAreToldApart(t *testing.T) {
	t.Parallel()
	d := onCall(t)
	names := map[string]string{"acme": "acme", "acme\u200b": "acme[U+200B]", "\u202eemca": "[U+202E]emca", "acme" + " ": "acme[U+0020]", "ac\u00a0me": "ac[U+00A0]me"}
	for name := range names {
		check(t, d.Client.Authority(d.Pool).SetTenant(t.Context(), name, true))
	}
	shown := d.open("/authority").find("#tenants tbody th").Map(func(_ int, cell *goquery.Selection) string { return cell.Text() })
	for name, want := range names {
		if !slices.Contains(shown, want) {
			t.Errorf("no row reads %s: %q", want, shown)
		}
		expectEqual(t, "the tenant's row", d.open("/job", "name", "invoice", "tenant", name).text(`#lanes [data-label="Tenant"]`), want)
	}
	d.confirm(fillIn(d.ask("remove-tenant", "acme\u200b", "").expectText("h1", "acme[U+200B]")))
	expectEqual(t, "removed tenants", d.Count(`SELECT count(*) FROM jobsafety.tenants WHERE namespace = $1 AND NOT active AND tenant = $2`, "acme\u200b"), 1)
	d.open("/resources", "from", "zzz").expectText(".empty", "comes after that")
}

func TestALostLeaseAndATakeoverAreNotCalledAnOutage(t *testing.T) {
	t.Parallel()
	d := beforeDeploying(t, consoletest.Database(t))
	frozen := make(chan struct{})
	job, daysAgo := nightly("post", func(ctx context.Context, run *jobs.Run) error {
		if run.Token == 1 {
			close(frozen)
			<-ctx.Done()
			return ctx.Err()
		}
		return commitNothing(ctx, run)
	})
	job.Resource = consoletest.Ledger
	d.Run(jobs.Config{Replica: "web-1", LeaseTTL: time.Second, Jobs: []jobs.Job{job}})
	d.fallBehind(daysAgo(0), 1)
	<-frozen
	d.Expire()
	page := d.await("#executions", "Its lease ran out", "/executions", "state", "FAILED")
	if strings.Contains(page.text("#executions"), "Redis or PostgreSQL failed") {
		t.Error("a lost lease reads as an outage")
	}
	d.awaitMark("post", "", daysAgo(0), "committed")
	d.Exec(`UPDATE jobsafety.ticks SET takeovers = 2 WHERE namespace = $1`)
	d.open("/tick", "name", "post", "at", daysAgo(0).Format(time.RFC3339)).expectText("#tick", "takeovers 2")
}

func TestTheFirstPageCountsTheLateJobsThatItDoesNotExplain(t *testing.T) {
	t.Parallel()
	d := beforeDeploying(t, consoletest.Database(t))
	var many []jobs.Job
	for n := range 55 {
		job, _ := nightly(fmt.Sprintf("job-%02d", n), commitNothing)
		many = append(many, job)
	}
	d.Run(jobs.Config{Replica: "web-1", Jobs: many})()
	d.fallBehind(time.Now().Add(-time.Hour), len(many))
	page := d.open("").expectText("#overdue-ticks", "55").expectText("#attention", "No replica is running", "Only the 20 jobs").expectCount("#findings > li", 21)
	d.follow(page, "#next-page").expectCount("#jobs tbody tr", 5)
}

func TestATickThatARollbackBlocksSaysWhyAndCanBeGivenUp(t *testing.T) {
	t.Parallel()
	d := beforeDeploying(t, consoletest.Database(t))
	job, daysAgo := nightly("close-day", func(ctx context.Context, run *jobs.Run) error {
		return errors.Join(run.CommitBatch(ctx, []byte("half"), func(jobs.Tx) error { return nil }), errors.New("a bug"))
	})
	d.Run(jobs.Config{Replica: "old", Version: 1, Jobs: []jobs.Job{job}})()
	d.change("raise-checkpoint-schema", "", "2")
	rollBack := d.Run(jobs.Config{Replica: "new", Version: 2, Jobs: []jobs.Job{job}})
	d.fallBehind(daysAgo(0), 1)
	d.await("#findings", "a bug", "")
	rollBack()
	d.Run(jobs.Config{Replica: "old again", Version: 1, Jobs: []jobs.Job{job}})

	page := d.as(viewer).get(d.address("")).expectText("#findings", "Version 2 wrote its checkpoint, and version 1 cannot resume that")
	page.expectCount(`[data-action]`, 0)
	d.confirm(fillIn(d.follow(d.open(""), `#findings [data-action="give-up"]`)))
	d.await("#findings", "1 given up", "")
	d.await("#overdue-ticks", "0", "")
}
