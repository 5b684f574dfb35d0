package handlers_test

import (
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/consolestore/consoletest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

const reason = "ticket <b>17</b>"

// form is a confirmation page, filled in.
type form struct {
	action string
	fields url.Values
}

func (v visitor) submit(f form) reply {
	v.t.Helper()
	return v.with("Content-Type", "application/x-www-form-urlencoded").send(http.MethodPost, f.action, strings.NewReader(f.fields.Encode()))
}

func fillIn(page reply) form {
	page.t.Helper()
	f := form{page.attribute("#confirm", "action"), url.Values{"reason": {reason}}}
	for _, input := range page.find("#confirm input").EachIter() {
		f.fields.Set(input.AttrOr("name", ""), input.AttrOr("value", ""))
	}
	return f
}

func (d desk) ask(action, subject, value string) reply {
	d.t.Helper()
	return d.open("/change", "action", action, "subject", subject, "value", value)
}

// confirm returns the page that announces the change.
func (d desk) confirm(f form) reply {
	d.t.Helper()
	return d.get(d.submit(f).expect(http.StatusSeeOther).header.Get("Location")).expect(http.StatusOK).expectText("#done", "otto")
}

func (d desk) change(action, subject, value string) reply {
	d.t.Helper()
	return d.confirm(fillIn(d.ask(action, subject, value)))
}

func (d desk) expectAudited(want int) {
	d.t.Helper()
	expectEqual(d.t, "audit entries", d.Count(`SELECT count(*) FROM jobsafety.audit_log WHERE namespace = $1`), want)
}

func (d desk) expectReceipt(key, want string) {
	d.t.Helper()
	stored, _ := d.Receipts.Load(key)
	got, _ := stored.(string)
	expectEqual(d.t, "the callback's receipt for "+key, got, want)
}

func TestLookUpSettlesAnEffectWithoutSendingIt(t *testing.T) {
	t.Parallel()
	d := onCall(t)
	stuck := d.Stuck("bank", "charge", "")
	d.Bank.Answering.Store(true)
	d.change("look-up", stuck, "").expectText("#changes", "Look up again", "otto", reason)
	d.Await(stuck, engine.EffectConfirmed)
	d.expectReceipt("charge", "found")
	expectEqual(t, "sends", d.Bank.Sends.Load(), 1)

	d.ask("resend", stuck, "").expectText("#problem", "final").expectCount("#confirm", 0)
	d.ask("look-up", d.Stuck("mail", "letter", ""), "").expectText("#problem", "cannot be asked")
}

func TestMarkAppliedAndAbandonReleaseWhatWaits(t *testing.T) {
	t.Parallel()
	d := onCall(t)
	first := d.Stuck("mail", "first", "queue")
	second, third := d.Enqueue("mail", "second", "queue"), d.Enqueue("mail", "third", "queue")

	f := fillIn(d.ask("mark-applied", first, "").expectText("#consequence", "stops holding up"))
	f.fields.Set("receipt", "seen in their dashboard")
	d.confirm(f)
	d.Await(first, engine.EffectConfirmed)
	d.expectReceipt("first", "seen in their dashboard")

	d.Await(second, engine.EffectInReview)
	d.Mail.Answering.Store(true)
	d.confirm(fillIn(d.ask("abandon", second, "").expectText("#warning", "may have applied"))).expectText("#facts", "ABANDONED")
	d.Await(third, engine.EffectConfirmed)
	d.expectReceipt("second", "")
	expectEqual(t, "sends, one for each effect", d.Mail.Sends.Load(), 3)
}

func TestResendWarnsOnlyWhenItCouldDuplicate(t *testing.T) {
	t.Parallel()
	d := onCall(t)
	letter := d.Stuck("mail", "letter", "")
	d.Mail.Answering.Store(true)
	d.confirm(fillIn(d.ask("resend", letter, "").expectText("#warning", "twice", "does not deduplicate")))
	d.Await(letter, engine.EffectConfirmed)
	expectEqual(t, "sends", d.Mail.Sends.Load(), 2)
	for _, subject := range []string{letter, " letter "} {
		d.open("/audit", "subject", subject).expectText("#audit", "warned that it could duplicate")
	}
	d.open("/executions", "state", "COMPLETED").expectCount("#executions tbody tr", 1)

	card := d.Stuck("cards", "card", "")
	d.open("/effect", "id", card).expectText("#facts", "Ends", "in 23 h")
	unwarned := fillIn(d.ask("resend", card, "").expectCount("#warning", 0))
	d.Exec(`UPDATE jobsafety.effect_queue SET first_sent_at = now() - interval '25 hours' WHERE namespace = $1`)
	again := d.submit(unwarned).expect(http.StatusConflict).expectText("#warning", "window has ended").expectText("textarea", reason)
	d.expectAudited(1)
	d.Cards.Answering.Store(true)
	d.confirm(fillIn(again))
	d.Await(card, engine.EffectConfirmed)
}

func TestPauseStopsTicksUntilResume(t *testing.T) {
	t.Parallel()
	d := onCall(t)
	witness := consoletest.Start(t, d.servers) // its ticks are the clock
	awaitTicks := func(s *consoletest.Service, n int64) {
		goal := s.Pulses.Load() + n
		servertest.Eventually(t, "ticks", func() bool { return s.Pulses.Load() >= goal })
	}
	d.change("pause", "pulse", "").expectText("#console-head", "Paused")
	paused := d.Pulses.Load()
	awaitTicks(witness, 4)
	if ran := d.Pulses.Load() - paused; ran > 1 { // one may have begun
		t.Errorf("%d ticks ran during the pause", ran)
	}
	back := d.ask("pause", "pulse", "").expectText("#problem", "already paused").expectText("#last-change", "“Pause”, by otto")
	if strings.Contains(back.body, "Nothing was changed") {
		t.Error("the browser's Back denies a change that was made")
	}
	d.confirm(fillIn(d.ask("resume", "pulse", "").expectText("#warning", "1 will run", "will be dropped")))
	awaitTicks(d.Service, 2)
}

func TestRunNowRunsOnceHoweverOftenItsFormIsSent(t *testing.T) {
	t.Parallel()
	d := onCall(t)
	d.ask("run-now", "invoice", "").expectText("#problem", "no tenant is active")
	d.change("add-tenant", consoletest.Tenant, "")
	d.change("add-tenant", "globex", "")
	awaitRuns := func(want int64) {
		servertest.Eventually(t, "the requests to be run", func() bool {
			return d.Count(`SELECT count(*) FROM jobsafety.tick_queue WHERE namespace = $1 AND request <> ''`) == 0
		})
		expectEqual(t, "runs", d.Invoices.Load(), want)
	}

	f := fillIn(d.ask("run-now", "invoice", consoletest.Tenant))
	var clicks sync.WaitGroup
	for range 4 {
		clicks.Go(func() { d.submit(f).expect(http.StatusSeeOther) })
	}
	clicks.Wait()
	awaitRuns(1)
	d.confirm(f) // now that nothing but the audit log remembers the request
	awaitRuns(1)
	d.expectAudited(3)
	d.open("/executions", "tenant", consoletest.Tenant, "state", "COMMITTED").expectText("#executions", "request:")

	d.change("run-now", "invoice", "")
	awaitRuns(3)
}

func TestAuthorityChangesAreGuarded(t *testing.T) {
	t.Parallel()
	d := onCall(t)
	wake := d.Stall("monday")
	mine, theirs := fillIn(d.ask("advance-epoch", "", "")), fillIn(d.ask("advance-epoch", "", ""))
	d.confirm(theirs).expectText("#epoch .value", "2")
	d.submit(mine).expect(http.StatusConflict).expectText("#problem", "Nothing was changed").expectText("h1", "from 2 to 3")
	expectEqual(t, "the running execution's reason", wake().Reason, jobs.StaleNamespace)

	d.ask("raise-min-writer", "", "2").expectText("#problem", "may not pass the checkpoint schema")
	d.change("raise-checkpoint-schema", "", "3").expectText("#checkpoint-schema .value", "3")
	d.confirm(fillIn(d.ask("raise-min-writer", "", "2").expectText("#warning", "does not stop 1 replica without a Version"))).
		expectText("#min-writer .value", "2")
	d.ask("raise-checkpoint-schema", "", "2").expectText("#problem", "can only go up")
	d.change("move-home", "", "eu west").expectText("#write-home", "eu west", "Region epoch 2")

	d.change("add-tenant", "globex", "")
	early := fillIn(d.ask("remove-tenant", "globex", ""))
	d.change("remove-tenant", "globex", "").expectText("#tenants", "Removed")
	d.change("add-tenant", "globex", "")
	d.submit(early).expect(http.StatusConflict)
	d.open("/audit").expectCount("#audit tbody tr", 7).expectText("#audit", "from 1 to 3", "to “eu west”", reason)
}

// The service's change is not visible when the console checks, and commits while the console waits for it.
func TestAChangeThatLosesARaceLeavesNoAuditEntry(t *testing.T) {
	t.Parallel()
	d := onCall(t)
	f := fillIn(d.ask("advance-epoch", "", ""))
	tx := must(d.Pool.Begin(t.Context()))(t)
	defer func() { _ = tx.Rollback(t.Context()) }()
	check(t, d.Client.Authority(tx).AdvanceEpoch(t.Context()))

	answered := make(chan reply, 1)
	go func() { answered <- d.submit(f) }()
	servertest.Eventually(t, "the console to wait", func() bool {
		return d.Count(`SELECT count(*) FROM pg_stat_activity WHERE application_name = 'jobsafety' AND wait_event = 'advisory' AND datname = current_database() AND $1 <> ''`) == 1
	})
	check(t, tx.Commit(t.Context()))
	(<-answered).expect(http.StatusConflict)
	d.open("/authority").expectText("#epoch .value", "2")
	d.expectAudited(0)
}

func TestAChangeNeedsAnOperatorAReasonAndItsAuditEntry(t *testing.T) {
	t.Parallel()
	d := onCall(t)
	f := fillIn(d.ask("pause", "pulse", ""))
	d.as(viewer).submit(f).expect(http.StatusForbidden)
	d.with("Sec-Fetch-Site", "cross-site").submit(f).expect(http.StatusForbidden)
	for text, problem := range map[string]string{"   ": "Give a reason", strings.Repeat("é", 1001): "1000 characters", "\x00": "NUL"} {
		f.fields.Set("reason", text)
		d.submit(f).expect(http.StatusBadRequest, problem)
	}
	must(d.Pool.Exec(t.Context(), `ALTER TABLE jobsafety.audit_log ADD CHECK (reason <> 'unwritable')`))(t)
	f.fields.Set("reason", "unwritable")
	d.submit(f).expect(http.StatusInternalServerError)

	d.expectAudited(0)
	expectEqual(t, "paused jobs", d.Count(`SELECT count(*) FROM jobsafety.jobs WHERE namespace = $1 AND paused`), 0)

	f.fields.Set("reason", strings.Repeat("a\r\n", 499)+"ab") // 1,000 characters, as a browser counts them
	d.confirm(f)
}
