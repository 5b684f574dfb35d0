package jobs_test

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

const probeIsOver = `SELECT (until > failed_at AND NOT EXISTS (SELECT FROM jobsafety.effect_queue WHERE namespace = $1 AND state = 'IN_FLIGHT'))
  FROM jobsafety.provider_waits WHERE namespace = $1`

func TestAProviderThatIsDownForHoursIsHeldAndProbed(t *testing.T) {
	w, cards := newWorldAt(t, "2026-07-01 00:00Z"), new(ledger).answerWith(always(jobs.NotApplied, "maintenance"))
	config := paying(cards)
	config.EffectRetry.MaxAttempts = 1
	et.Must(t, w.enqueue(config, "k", charges(150)...))
	w.start(config)
	w.await(probeIsOver, "true")
	w.want(providerState, "BACKING_OFF")

	for hour := 1; hour <= 9; hour++ {
		before := len(cards.calls())
		w.setClock("2026-07-01 0" + strconv.Itoa(hour) + ":00Z")
		eventually(t, "a probe", func() bool { return len(cards.calls()) > before })
		w.await(probeIsOver, "true")
		et.Want(t, "probes", len(cards.calls())-before, 1)
	}
	w.want(providerState, "HELD")
	w.want(states, "PENDING x150")

	cards.answerWith(nil)
	w.setClock("2026-07-01 09:02Z")
	w.await(states, "CONFIRMED x150")
	w.want(providerState, "WORKING")
}

func TestAWebhookThatIsGoneDeclinesNothing(t *testing.T) {
	w, billing := newWorldAt(t, "2026-07-01 00:00Z"), newReceiver(t)
	billing.answer = func(n int, _ *http.Request) int { return []int{http.StatusGone, http.StatusOK}[min(n-1, 1)] }
	config := paying(billing.hook())
	config.MaxProviderCalls = 1
	w.queue(config, "a", "b", "c")
	w.start(config)
	w.await(providerState, "BACKING_OFF")
	w.awaitPolls()
	et.Want(t, "sends", billing.sends.Load(), 1)
	w.setClock("2026-07-01 00:00:02Z")
	w.await(states, "CONFIRMED x3")
}

func TestRetryAfterHoldsForTheWholeProvider(t *testing.T) {
	var allowance atomic.Int32
	w, cards := newWorldAt(t, "2026-07-01 00:00Z"), new(ledger).answerWith(func(string) (jobs.Reply, error) {
		if allowance.Add(-1) < 0 {
			return jobs.Reply{Answer: jobs.NotApplied, RetryAfter: time.Second}, nil
		}
		return jobs.Reply{Answer: jobs.Applied}, nil
	})
	config := paying(cards)
	config.EffectRetry.MaxAttempts = 1
	et.Must(t, w.enqueue(config, "k", charges(50)...))
	allowance.Store(10)
	w.start(config)
	for round := 1; round < 5; round++ {
		w.await(states, "CONFIRMED x"+strconv.Itoa(10*round)+",PENDING x"+strconv.Itoa(50-10*round))
		w.await(`SELECT until > at FROM jobsafety.provider_waits, `+w.schema()+`.clock WHERE namespace = $1`, "true")
		allowance.Store(10)
		w.exec(`UPDATE ` + w.schema() + `.clock SET at = at + interval '1.1 s'`)
	}
	w.await(states, "CONFIRMED x50")
	if refused := len(cards.calls()) - 50; refused > 4*4 {
		t.Errorf("%d refusals in four waits, with four calls at once", refused)
	}
}

func TestAnEffectThatAloneIsRefusedHoldsUpNoOtherAndReachesReview(t *testing.T) {
	w, cards := newWorld(t), new(ledger).answerWith(func(body string) (jobs.Reply, error) {
		if body == "bad" {
			return jobs.Reply{Answer: jobs.NotApplied}, nil
		}
		return jobs.Reply{Answer: jobs.Applied}, nil
	})
	config := paying(cards)
	config.EffectRetry = jobs.Retry{MaxAttempts: 1, Backoff: time.Hour}
	w.queue(config, "bad")
	w.start(config)
	w.await(attempts, "send PENDING")
	w.queue(config, "good")
	w.await(effects, "bad PENDING,good CONFIRMED")
	w.MakeEffectsDue()
	w.await(`SELECT state || ' ' || (first_sent_at IS NULL) FROM jobsafety.open_effects WHERE namespace = $1`, "MANUAL_REVIEW true")
	w.want(providerState, "WORKING")
}

func TestARunOfEffectsThatAreTurnedAwayHoldsUpNoOther(t *testing.T) {
	w, mail := newWorld(t), newReceiver(t)
	var firstGood atomic.Int32
	mail.answer = func(n int, r *http.Request) int {
		if r.ContentLength != int64(len("good")) {
			return http.StatusGone
		}
		firstGood.CompareAndSwap(0, int32(n))
		return http.StatusOK
	}
	config := paying(mail.hook())
	config.MaxProviderCalls, config.EffectRetry = 1, jobs.Retry{Backoff: time.Millisecond, MaxBackoff: time.Millisecond}
	w.queue(config, append(strings.Split("abcdefghijklmnopqrst", ""), "good")...)
	w.start(config)
	eventually(t, "the good effect", func() bool { return firstGood.Load() > 0 })
	if n := firstGood.Load(); n > 10 {
		t.Errorf("it was call number %d", n)
	}
}

func TestAnOperatorHoldsAndReleasesAProvider(t *testing.T) {
	w, cards := newWorld(t), &ledger{}
	operator := w.Store.Operator(w.Pool)
	w.start(paying(cards))
	et.Must(t, operator.HoldProvider(t.Context(), et.Provider))
	w.queue(paying(cards), "a")
	w.awaitPolls()
	w.want(providerState, "HELD")
	et.Want(t, "calls", len(cards.calls()), 0)

	et.Must(t, operator.ReleaseProvider(t.Context(), et.Provider))
	w.await(effects, "a CONFIRMED")
	et.WantError(t, operator.ReleaseProvider(t.Context(), et.Provider), postgres.ErrStale)
}

func TestDeclinedEffectsAreResentInBulk(t *testing.T) {
	w, cards := newWorld(t), new(ledger).answerWith(always(jobs.Declined, "400 bad signature"))
	config := w.withCallbacks(paying(cards), "it")
	config.MaxProviderCalls = 1
	w.queue(config, "july:a", "july:b", "june:c")
	w.start(config)
	w.await(states, "DECLINED x3")
	declined := "it lost july:a: 400 bad signature,it lost july:b: 400 bad signature,it lost june:c: 400 bad signature"
	w.want(w.commits(), declined)

	cards.answerWith(nil)
	operator := w.Store.Operator(w.Pool)
	count, err := operator.SettleEffects(t.Context(), postgres.EffectFilter{State: engine.EffectDeclined, KeyPrefix: "july:"}, postgres.Resend, "")
	et.Must(t, err)
	et.Want(t, "resent", count, 2)
	w.await(effects, "july:a CONFIRMED,july:b CONFIRMED,june:c DECLINED")

	seen := postgres.SeenEffect{ID: w.operation("june:c"), State: engine.EffectDeclined, Attempts: 1}
	et.Must(t, operator.ResendEffect(t.Context(), seen))
	w.await(w.commits(), declined+",it paid july:a,it paid july:b,it paid june:c")
	et.WantError(t, operator.ResendEffect(t.Context(), seen), postgres.ErrStale)
	et.Want(t, "the ids are the same", strings.Join(cards.calls()[3:], " "), strings.Join(cards.calls()[:3], " "))
}

func TestOnDeclinedCommitsOnceWithAnAbandonedEffect(t *testing.T) {
	w, cards := newWorld(t), new(ledger).answerWith(loseReply)
	config := w.withCallbacks(paying(cards), "it")
	config.EffectRetry.Backoff = time.Millisecond
	var calls atomic.Int32
	note := config.OnDeclined
	config.OnDeclined = func(ctx context.Context, tx jobs.Tx, d jobs.Decline) error {
		return errors.Join(note(ctx, tx, d), map[bool]error{true: errBroken}[calls.Add(1) == 1])
	}
	first, second := charge("a"), charge("b")
	first.OrderingKey, second.OrderingKey = "acme", "acme"
	et.Must(t, w.enqueue(config, "k", first, second))
	w.start(config)
	w.await(effects, "a MANUAL_REVIEW,b PENDING")

	cards.answerWith(nil)
	count, err := w.Store.Operator(w.Pool).SettleEffects(t.Context(), postgres.EffectFilter{State: engine.EffectInReview}, postgres.Abandon, "")
	et.Must(t, err)
	et.Want(t, "abandoned", count, 1)
	w.await(effects, "a ABANDONED,b CONFIRMED")
	w.want(w.commits(), "it lost a: abandoned by an operator,it paid b")
}

func TestEffectsFromManyCommitsKeepTheirOrderOnManyReplicas(t *testing.T) {
	w, cards := newWorld(t), &ledger{}
	config := paying(cards)
	var want []string
	commit := func(n int) {
		list := []jobs.Effect{charge(strconv.Itoa(2 * n)), charge(strconv.Itoa(2*n + 1))}
		for i := range list {
			list[i].OrderingKey, want = "acme", append(want, list[i].Key)
		}
		et.Must(t, w.enqueue(config, strconv.Itoa(n), list...))
	}
	for n := range 20 {
		if commit(n); n == 8 || n == 9 {
			w.start(config)
		}
	}
	w.await(states, "CONFIRMED x40")
	et.Want(t, "order", cards.bodies(), strings.Join(want, ","))
}
