package jobs_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

func TestAKeyThatComesBackWithAnotherBodyFailsTheCommit(t *testing.T) {
	w, config := newWorld(t), paying(&ledger{})
	first, other := jobs.Effect{Provider: et.Provider, Key: "k", Body: 100}, jobs.Effect{Provider: et.Provider, Key: "k", Body: 250}
	et.WantError(t, w.enqueue(config, "both", first, other), jobs.ErrKeyConflict)
	et.Must(t, w.enqueue(config, "june", first, first))

	err := w.enqueue(config, "july", charge("beside"), other)
	et.WantError(t, err, jobs.ErrKeyConflict)
	et.WantError(t, err, jobs.DomainFailure)
	et.WantText(t, err, `job "job" at trigger:june, and now by job "job" at trigger:july, with another body`)
	w.want(effects, "k PENDING")

	other.KeepFirst = true
	et.Must(t, w.enqueue(config, "july", other))
	w.want(`SELECT convert_from(body, 'UTF8') FROM jobsafety.effects WHERE namespace = $1`, "100")
}

func TestTenantsCannotShareAKey(t *testing.T) {
	w, config := newWorld(t), paying(&ledger{})
	config.Jobs = only(jobs.Job{PerTenant: true, Work: func(ctx context.Context, run *jobs.Run) error {
		return run.Commit(ctx, func(tx jobs.Tx) error { return tx.Enqueue(ctx, charge("july")) })
	}}).Jobs
	client := w.client(config)
	et.Must(t, client.Authority(w.pool).SetTenant(t.Context(), "globex", true))
	_, err := client.TriggerTenant(t.Context(), "job", "acme", "k")
	et.Must(t, err)
	_, err = client.TriggerTenant(t.Context(), "job", "globex", "k")
	et.WantError(t, err, jobs.ErrKeyConflict)
	et.WantText(t, err, `for tenant "acme", and now by job "job" at trigger:k for tenant "globex"`)
}

func TestNamespacesGiveOneKeyDifferentIDs(t *testing.T) {
	w, account := newWorld(t), &ledger{}
	other := w
	other.World = w.InNewNamespace()
	for _, w := range []world{w, other} {
		w.queue(paying(account), "k")
		w.start(paying(account))
		w.await(effects, "k CONFIRMED")
	}
	ids := account.calls()
	et.Want(t, "the ids differ", ids[0] != ids[1], true)
}

func TestTwoServicesInOneNamespaceKeepTheirEffectsApart(t *testing.T) {
	w, ours, theirs := newWorld(t), newReceiver(t), newReceiver(t)
	shop, payroll := paying(ours.hook(), "invoice"), paying(theirs.hook(), "salary")
	w.queue(shop, "a", "b")
	w.queue(payroll, "c")
	et.WantText(t, w.client(payroll).Queue(w.pool).Enqueue(t.Context(), charge("a")), "for another destination")

	w.start(payroll)
	w.await(effects, "a PENDING,b PENDING,c CONFIRMED")
	w.awaitPolls()
	w.start(shop)
	w.await(states, "CONFIRMED x3")
	et.Want(t, "sends", [2]int32{ours.sends.Load(), theirs.sends.Load()}, [2]int32{2, 1})
}

func TestAWebTiersEffectsGoOutUnderItsOwnAccount(t *testing.T) {
	w, processor := newWorld(t), newReceiver(t)
	account := func(key string, names ...string) jobs.Config {
		agent := "shop/" + strings.Join(names, "")
		return paying(jobs.Webhook{URL: processor.url, Header: http.Header{"Authorization": {key}, "User-Agent": {agent}, "X-Instance-Id": {agent}}}, names...)
	}
	processor.answer = func(_ int, r *http.Request) int {
		return map[string]int{"shop": http.StatusOK, "payroll": http.StatusBadRequest}[r.Header.Get("Authorization")]
	}
	w.queue(account("shop"), "a")
	w.queue(account("payroll", "salary"), "b")
	et.WantText(t, w.client(account("payroll", "salary")).Queue(w.pool).Enqueue(t.Context(), charge("a")), "for another account")
	et.WantText(t, w.client(paying(newReceiver(t).hook())).Queue(w.pool).Enqueue(t.Context(), charge("a")), "for another destination")
	w.queue(account("shop", "invoice"), "a") // a repeat

	w.start(account("payroll", "salary"))
	w.await(effects, "a PENDING,b DECLINED")
	w.awaitPolls()
	w.start(account("shop", "invoice"))
	w.await(effects, "a CONFIRMED,b DECLINED")
}

func TestADeploymentCanChangeAURL(t *testing.T) {
	w, before, after := newWorld(t), newReceiver(t), newReceiver(t)
	old, next := paying(before.hook(), "invoice"), paying(after.hook(), "invoice", "remind")
	stop := w.start(old)
	w.start(next)
	w.queue(old, "a")
	w.queue(next, "b", "c")
	w.await(states, "CONFIRMED x3")
	et.Want(t, "sends while both run", [2]int32{before.sends.Load(), after.sends.Load()}, [2]int32{1, 2})

	stop()
	w.queue(old, "d")
	w.await(states, "CONFIRMED x4")
	et.Want(t, "sends to the new URL", after.sends.Load(), 3)
}

func TestEffectsFollowAJobThroughRenamingsToANewURL(t *testing.T) {
	w, before, after := newWorld(t), newReceiver(t), newReceiver(t)
	renamed := func(to *receiver, name, former string) jobs.Config {
		config := paying(to.hook(), name)
		config.Jobs[0].FormerName = former
		return config
	}
	w.start(renamed(before, "second", "first"))()
	w.queue(renamed(before, "second", "first"), "a")
	w.start(renamed(after, "third", "second"))
	w.await(effects, "a CONFIRMED")
	et.Want(t, "sends to the new URL", after.sends.Load(), 1)
}

func TestARepeatIsStillOneAfterAKeyIsRotated(t *testing.T) {
	w, processor := newWorld(t), newReceiver(t)
	account := func(key string, names ...string) jobs.Config {
		return paying(jobs.Webhook{URL: processor.url, Header: http.Header{"Authorization": {key}}}, names...)
	}
	w.queue(account("old"), "web")
	w.queue(account("old", "invoice", "gone"), "job")
	stop := w.start(account("old", "invoice", "gone"))
	w.await(states, "CONFIRMED x2")
	et.WantText(t, w.client(account("other")).Queue(w.pool).Enqueue(t.Context(), charge("web")), "for another account")
	stop()

	w.queue(account("old"), "open")
	w.queue(account("new", "invoice"), "web", "job", "later")
	w.queue(account("new"), "web", "job", "open")
	w.start(account("new", "invoice"))
	w.await(states, "CONFIRMED x4")
}

func TestAServiceThatRestartsIsNotTakenForAnotherWithAJobOfTheSameName(t *testing.T) {
	w, processor := newWorld(t), newReceiver(t)
	account := func(key string, names ...string) jobs.Config {
		return paying(jobs.Webhook{URL: processor.url, Header: http.Header{"Authorization": {key}}}, names...)
	}
	shop, payroll := account("shop", "cleanup", "invoice"), account("payroll", "cleanup", "salary")
	w.start(payroll)
	w.queue(shop, "a")
	stop := w.start(shop)
	w.await(effects, "a CONFIRMED")
	stop()

	for _, config := range []jobs.Config{payroll, account("payroll")} {
		et.WantError(t, w.client(config).Queue(w.pool).Enqueue(t.Context(), charge("a")), jobs.ErrKeyConflict)
	}
	w.queue(shop, "b")
	w.queue(account("shop"), "c")
	w.queue(payroll, "d")
	w.await(effects, "a CONFIRMED,b PENDING,c PENDING,d CONFIRMED")
	w.awaitPolls()
	et.Want(t, "sends", processor.sends.Load(), 2)
}

func TestAnOperatorReassignsEffectsThatNoReplicaTakesForItsOwn(t *testing.T) {
	w, after := newWorld(t), newReceiver(t)
	w.queue(paying(newReceiver(t).hook(), "gone"), "a")
	w.start(paying(after.hook(), "new"))
	_, err := w.Store.Operator(w.Pool).SettleEffects(t.Context(), postgres.EffectFilter{}, postgres.Reassign, "")
	et.Must(t, err)
	w.await(effects, "a CONFIRMED")
	et.Want(t, "sends", after.sends.Load(), 1)
}

func TestWhatHeldAtTheFirstSendDecides(t *testing.T) {
	type promise struct {
		path     string
		window   time.Duration
		harmless bool
	}
	for name, c := range map[string]struct {
		then, now promise
		state     string
		sends     int32
	}{
		"nothing changes":       {promise{window: time.Hour}, promise{window: time.Hour}, "CONFIRMED", 2},
		"the URL changes":       {promise{window: time.Hour}, promise{path: "/v2", window: time.Hour}, "MANUAL_REVIEW", 1},
		"a window is added":     {promise{}, promise{window: time.Hour}, "MANUAL_REVIEW", 1},
		"a window is withdrawn": {promise{window: time.Hour}, promise{}, "MANUAL_REVIEW", 1},
		"a repeat is harmless":  {promise{harmless: true}, promise{path: "/v2", harmless: true}, "CONFIRMED", 2},
	} {
		t.Run(name, func(t *testing.T) {
			w, billing := newWorld(t), newReceiver(t)
			billing.answer = func(n int, _ *http.Request) int { return []int{0, http.StatusOK}[min(n-1, 1)] }
			config := func(p promise) jobs.Config {
				config := paying(jobs.Webhook{URL: billing.url + p.path, DeduplicatesFor: p.window, RepeatIsHarmless: p.harmless}, "invoice")
				config.EffectRetry.Backoff = time.Hour
				return config
			}
			w.queue(config(c.then), "a")
			stop := w.start(config(c.then))
			w.await(effects, "a UNKNOWN")
			stop()
			w.MakeEffectsDue()
			w.start(config(c.now))
			w.await(effects, "a "+c.state)
			et.Want(t, "sends", billing.sends.Load(), c.sends)
		})
	}
}

func (w world) withCallbacks(config jobs.Config, release string) jobs.Config {
	config.OnReceipt = func(ctx context.Context, tx jobs.Tx, r jobs.Receipt) error {
		return w.note(ctx, release+" paid "+r.Key)(tx)
	}
	config.OnDeclined = func(ctx context.Context, tx jobs.Tx, d jobs.Decline) error {
		return w.note(ctx, release+" lost "+string(d.Body)+": "+d.Text)(tx)
	}
	return config
}

const directives = `SELECT concat_ws(' ', effect_key, directive) FROM jobsafety.open_effects WHERE namespace = $1 ORDER BY id`

func TestACallbackWaitsForAReplicaThatMayRunIt(t *testing.T) {
	for name, older := range map[string]func(world, jobs.Config) jobs.Config{
		"the old replica lacks it": func(_ world, config jobs.Config) jobs.Config { return config },
		"the old replica is below the minimum writer": func(w world, config jobs.Config) jobs.Config {
			config.Version = 1
			return w.withCallbacks(config, "old")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, cards := newWorld(t), new(ledger).answerWith(func(body string) (jobs.Reply, error) {
				return jobs.Reply{Answer: jobs.Answer(body), Text: "expired"}, nil
			})
			et.Must(t, errors.Join(w.Operator.RaiseCheckpointSchema(t.Context(), 2), w.Operator.RaiseMinWriter(t.Context(), 2)))
			next := w.withCallbacks(paying(cards, "invoice"), "new")
			next.Version = 2
			w.queue(next, "applied", "declined")

			w.start(older(w, paying(cards, "invoice")))
			w.await(directives, "applied CONFIRM,declined DECLINE")
			w.start(next)
			w.await(effects, "applied CONFIRMED,declined DECLINED")
			w.want(`SELECT * FROM (`+w.commits()+`) c ORDER BY 1`, "new lost declined: expired,new paid applied")
			et.Want(t, "calls", len(cards.calls()), 2)
		})
	}
}

func TestACallbackThatARunningReplicaHasAlsoRunsForOlderEffects(t *testing.T) {
	w, cards := newWorld(t), &ledger{}
	old := paying(cards, "invoice")
	w.start(w.withCallbacks(old, "new"))
	w.start(old)
	et.Must(t, w.Store.Operator(w.Pool).HoldProvider(t.Context(), et.Provider))
	w.queue(old, "a", "b", "c", "d", "e", "f", "g", "h")
	w.awaitPolls()
	et.Must(t, w.Store.Operator(w.Pool).ReleaseProvider(t.Context(), et.Provider))
	w.await(states, "CONFIRMED x8")
	w.want(`SELECT count(*) FROM (`+w.commits()+`) c`, "8")
}

func TestAnEffectsKeyLastsAsLongAsItsWriterWasTold(t *testing.T) {
	w, cards := newWorldAt(t, "2026-07-01 00:00Z"), &ledger{}
	forgetful := paying(cards)
	forgetful.KeepHistory, forgetful.KeepKeys = time.Hour, time.Hour
	w.queue(paying(cards), "bonus")
	w.queue(forgetful, "its own")
	stop := w.start(forgetful)
	w.await(states, "CONFIRMED x2")
	stop()

	w.setClock("2026-07-02 00:00Z")
	w.start(forgetful)
	w.await(effects, "bonus CONFIRMED")
	w.want(attempts, "send CONFIRMED")
}

func TestALookupThatFindsEverythingProvesNothing(t *testing.T) {
	w, search := newWorld(t), newReceiver(t)
	search.findsAll, search.answer = true, loseSends(http.StatusOK)
	w.start(w.billed(jobs.Webhook{URL: search.url, LookupURL: search.url + "/search?q={id}"}, "a"))
	w.await(effects, "a UNKNOWN")
	w.MakeEffectsDue()
	w.await(attempts, "send UNKNOWN,lookup MANUAL_REVIEW")
	w.want(`SELECT last_reply LIKE '%also finds an id that was never sent%' FROM jobsafety.effects WHERE namespace = $1`, "true")
}

func TestEveryCallOfOnReceiptGetsTheSameWholeText(t *testing.T) {
	w, receipt := newWorld(t), `{"note":"`+strings.Repeat("é", 50_000)+`","url":"https://pay.example/r?id=7"}`
	config := paying(new(ledger).answerWith(always(jobs.Applied, receipt)))
	config.EffectRetry.Backoff = time.Millisecond
	var calls atomic.Int32
	config.OnReceipt = func(_ context.Context, _ jobs.Tx, r jobs.Receipt) error {
		et.Want(t, "the text is whole", r.Text == receipt, true)
		if calls.Add(1) == 1 {
			return errBroken
		}
		return nil
	}
	w.queue(config, "a")
	w.start(config)
	w.await(attempts, "send UNKNOWN,CONFIRMED")
	et.Want(t, "it is stored whole", w.Receipts() == receipt, true)
}

func TestOnDeclinedGetsTheWholeReplyAndHistoryKeepsNoSecret(t *testing.T) {
	w, reply := newWorld(t), `{"pay_at":"https://pay.example/i?s=SECRET","note":"`+strings.Repeat("é", 5000)+`"}`
	config := paying(new(ledger).answerWith(always(jobs.Declined, reply)))
	config.EffectRetry.Backoff = time.Millisecond
	var calls atomic.Int32
	config.OnDeclined = func(_ context.Context, _ jobs.Tx, d jobs.Decline) error {
		et.Want(t, "the text is whole", d.Text == reply, true)
		if calls.Add(1) == 1 {
			return errBroken
		}
		return nil
	}
	w.queue(config, "a")
	w.start(config)
	w.await(effects, "a DECLINED")
	et.Want(t, "calls", calls.Load(), 2)
	w.want(`SELECT count(*) FROM (SELECT e::text FROM jobsafety.effect_records e WHERE namespace = $1
 UNION ALL SELECT a::text FROM jobsafety.effect_attempts a WHERE namespace = $1) stored (row) WHERE row LIKE '%SECRET%'`, "0")
}

func TestAnAnswerIsStoredOnceThePoolIsFree(t *testing.T) {
	w, answered := newWorld(t).withPool(onOneConnection), newGate(t)
	config := w.withCallbacks(paying(new(ledger).answerWith(func(string) (jobs.Reply, error) {
		answered.pass()
		return jobs.Reply{Answer: jobs.Applied}, nil
	})), "new")
	config.CommitTimeout = time.Second
	w.queue(config, "a")
	stop := w.start(config)
	answered.await()
	busy, err := w.pool.Acquire(t.Context())
	et.Must(t, err)
	answered.open()
	turnedAway := w.pool.Stat().CanceledAcquireCount()
	eventually(t, "several waits for the pool to fail", func() bool { return w.pool.Stat().CanceledAcquireCount() >= turnedAway+8 })

	// Meanwhile another replica finds the reservation expired, and can only give up.
	w.MakeEffectsDue()
	other := w.withPool(onOneConnection).start(paying(&ledger{}))
	w.await(effects, "a MANUAL_REVIEW")
	other()

	busy.Release()
	w.await(effects, "a CONFIRMED")
	w.want(w.commits(), "new paid a")
	stop()
}

func TestEffectsDoNotWaitForAClockThatWasCorrected(t *testing.T) {
	w, cards := newWorldAt(t, "2027-07-01 00:00Z"), new(ledger).answerWith(func(string) (jobs.Reply, error) {
		return jobs.Reply{Answer: jobs.NotApplied, RetryAfter: time.Minute}, nil
	})
	w.queue(paying(cards), "refused")
	w.start(paying(cards))
	w.await(providerState, "BACKING_OFF")
	w.queue(paying(cards), "fresh")

	cards.answerWith(nil)
	w.setClock("2026-07-01 00:00Z")
	w.await(states, "CONFIRMED x2")
}
