package handlers_test

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/consolestore/consoletest"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

// askForAll submits the outbox's form for every effect that a filter finds.
func (d desk) askForAll(action string, filter ...string) reply {
	d.t.Helper()
	page, query := d.open("/outbox", filter...), url.Values{"value": {action}}
	page.expectCount(`#settle-all option[value="`+action+`"]`, 1)
	for _, input := range page.find("#settle-all input").EachIter() {
		query.Set(input.AttrOr("name", ""), input.AttrOr("value", ""))
	}
	return d.get(page.attribute("#settle-all", "action") + "?" + query.Encode()).expect(http.StatusOK)
}

func TestAHeldProviderIsNotCalledUntilItIsReleased(t *testing.T) {
	t.Parallel()
	d := onCall(t)
	d.Bank.Answering.Store(true)
	d.Mail.Answering.Store(true)
	d.await("#providers", "bank", "/providers")
	d.change("hold", "bank", "").expectText(`#providers tr:contains("bank")`, "HELD", "An operator held it")
	charge := d.Enqueue("bank", "charge", "")
	d.Await(d.Enqueue("mail", "letter", ""), engine.EffectConfirmed)
	d.open("/effect", "id", charge).expectText("#facts", "PENDING", "which is held")
	expectEqual(t, "calls during the hold", d.Bank.Sends.Load(), 0)
	d.askForAll("resend", "state", "OPEN").expectText("#consequence", "“bank” is held")

	page := d.open("").expectText("#findings", "bank is held, with 1 effect open")
	d.confirm(fillIn(d.follow(page, `#findings [data-action="release"]`)))
	d.Await(charge, engine.EffectConfirmed)
	d.ask("release", "bank", "").expectText("#problem", "neither held nor backing off")
	d.get(d.address("/change", "action", "hold", "subject", "none")).expect(http.StatusNotFound)
}

func TestEffectsAreSettledInBulkAsTheOperatorSawThem(t *testing.T) {
	t.Parallel()
	d := onCall(t)
	first, second := d.Stuck("mail", "june:1", ""), d.Stuck("mail", "june:2", "")
	others := []string{d.Stuck("mail", "july:1", ""), d.Stuck("bank", "june:3", "")}
	filter := []string{"state", "MANUAL_REVIEW", "provider", "mail", "search", "june: "}

	f := fillIn(d.askForAll("mark-applied", filter...).expectText("h1", "Mark 2 effects", "at mail", "“june:”").expectText("#warning", "2 of them may have"))
	others = append(others, d.Stuck("mail", "june:4", "")) // after the page was shown
	f.fields.Set("receipt", "in their export")
	d.confirm(f)
	d.confirm(f)
	d.Await(first, engine.EffectConfirmed)
	d.Await(second, engine.EffectConfirmed)
	d.expectReceipt("june:2", "in their export")
	for _, other := range others {
		d.open("/effect", "id", other).expectText("#facts", "MANUAL_REVIEW")
	}
	d.open("/audit").expectCount("#audit tbody tr", 1).expectText("#audit", "mark-applied: 2 effects", reason)

	stale := fillIn(d.askForAll("abandon", "state", "MANUAL_REVIEW"))
	d.change("abandon", others[0], "")
	d.confirm(fillIn(d.submit(stale).expect(http.StatusConflict).expectText("h1", "Abandon 2 effects").expectText("textarea", reason)))
	d.open("").expectText("#open-effects", "0")
	d.as(viewer).get(d.address("/outbox", "state", "OPEN")).expectCount("#settle-all", 0)
	d.get(d.address("/change", "action", "settle-all", "value", "abandon", "state", "CONFIRMED")).expect(http.StatusBadRequest)
}

func TestADeclinedEffectCanBeResent(t *testing.T) {
	t.Parallel()
	d := onCall(t)
	d.Cards.Declining.Store(true)
	one, two := d.Enqueue("cards", "one", ""), d.Enqueue("cards", "two", "")
	d.Await(one, engine.EffectDeclined)
	d.Await(two, engine.EffectDeclined)
	d.Cards.Declining.Store(false)
	d.Cards.Answering.Store(true)

	d.confirm(fillIn(d.follow(d.open("/effect", "id", one), `[data-action="resend"]`).expectCount("#warning", 0)))
	d.Await(one, engine.EffectConfirmed)
	d.confirm(fillIn(d.askForAll("resend", "state", "DECLINED").expectText("h1", "Resend 1 effect")))
	d.Await(two, engine.EffectConfirmed)
}

func TestAnAppliedEffectWhoseCallbackFailsSaysSo(t *testing.T) {
	t.Parallel()
	d := beforeDeploying(t, consoletest.Database(t))
	var mended atomic.Bool
	d.Run(jobs.Config{Replica: "web-1", EffectRetry: consoletest.Patient, OnReceipt: func(context.Context, jobs.Tx, jobs.Receipt) error {
		if mended.Load() {
			return nil
		}
		return errors.New("no such invoice")
	}})
	d.Bank.Answering.Store(true)
	charge := d.Enqueue("bank", "charge", "")
	d.await("#findings", "the callback has not committed for 1 effect", "")
	page := d.open("/effect", "id", charge).expectText("#facts .badge", "CONFIRMED, callback pending").expectText("#attempts", "no such invoice")
	d.follow(page, `[data-action="abandon"]`).expectText("#warning", "known to be CONFIRMED")

	mended.Store(true)
	d.confirm(fillIn(d.follow(page, `[data-action="retry-callback"]`)))
	d.Await(charge, engine.EffectConfirmed)
	expectEqual(t, "sends", d.Bank.Sends.Load(), 1)
}

func TestMarkAppliedSurvivesTheRetriesThatItRaces(t *testing.T) {
	t.Parallel()
	d := beforeDeploying(t, consoletest.Database(t))
	d.Run(jobs.Config{Replica: "web-1", EffectRetry: consoletest.Patient})
	card := d.Enqueue("cards", "card", "")
	d.Await(card, engine.EffectUnknown)
	f := fillIn(d.ask("mark-applied", card, ""))
	f.fields.Set("receipt", "ch_17")

	// Two retries later, a replica is in the middle of a call.
	d.Exec(`UPDATE jobsafety.effect_queue SET attempts = attempts + 2, state = 'IN_FLIGHT', due_at = now() + interval '1 hour' WHERE namespace = $1`)
	d.submit(f).expect(http.StatusConflict).expectText("#problem", "calling the provider").expectText("textarea", reason).expectCount(`[value="ch_17"]`, 1)
	d.Exec(`UPDATE jobsafety.effect_queue SET state = 'UNKNOWN' WHERE namespace = $1`)
	d.confirm(f)
	d.Await(card, engine.EffectConfirmed)
	d.expectReceipt("card", "ch_17")
}

func TestEffectsThatDoNotGoOutAreExplained(t *testing.T) {
	t.Parallel()
	d := beforeDeploying(t, consoletest.Database(t))
	d.Bank.Answering.Store(true)
	stop := d.Run(jobs.Config{Replica: "web-1"})
	d.Exec(`INSERT INTO jobsafety.provider_waits (namespace, provider, destination, failures, since, failed_at, last_reply, until)
VALUES ($1, 'bank', 'consoletest.Provider', 9, now() - interval '5 minutes', now(), '503 closed', now() + interval '1 hour')`)
	d.change("hold", "bank", "")
	charge := d.Enqueue("bank", "charge", "")
	stop()
	d.Exec(`UPDATE jobsafety.providers SET held_at = NULL WHERE namespace = $1`)
	d.open("").expectText("#findings", "bank has no replica, with 1 effect open")

	other, _ := nightly("of-another-service", commitNothing)
	d.Run(jobs.Config{Replica: "web-2", Jobs: []jobs.Job{other}})
	page := d.await("#findings", "bank is failing", "").expectText("#findings", "began to fail 5 min ago", "503 closed")
	d.confirm(fillIn(d.follow(page, `#findings [data-action="release"]`)))

	d.Exec(`UPDATE jobsafety.effect_queue SET due_at = now() - interval '5 minutes' WHERE namespace = $1`)
	page = d.open("").expectText("#findings", "bank: no replica takes 1 effect")
	d.confirm(fillIn(d.follow(page, `#findings [data-action="settle-all"]`).expectText("#warning", "wrong place")))
	d.Await(charge, engine.EffectConfirmed)
}
