package postgres_test

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

func withEffects(t *testing.T, effects ...engine.Effect) *et.World {
	w := et.New(t)
	et.Must(t, w.Commit(w.Claim("monday", 41), et.Enqueue(effects...)))
	return w
}

// claimEffect wants the effect with this key to be next, or none for "".
func claimEffect(t *testing.T, w *et.World, key string) engine.Attempt {
	t.Helper()
	attempt := append(w.Reserve(1, engine.Guarantees{}), engine.Attempt{})[0]
	et.Want(t, "claimed effect", attempt.Key, key)
	return attempt
}

func complete(t *testing.T, w *et.World, attempt engine.Attempt, state engine.EffectState, text string) (stored bool) {
	t.Helper()
	return w.Report(attempt, engine.Outcome{State: state, Text: text, NeverApplied: state == engine.EffectQueued})
}

func TestSlowRelayCannotOverwriteALaterAttempt(t *testing.T) {
	w := withEffects(t, et.Effect("invoice"))
	slow := claimEffect(t, w, "invoice")
	w.MakeEffectsDue()
	fast := claimEffect(t, w, "invoice")

	et.Want(t, "stored over an open attempt", complete(t, w, slow, engine.EffectQueued, "refused"), false)
	et.Want(t, "stored", complete(t, w, fast, engine.EffectConfirmed, "r-1"), true)
	et.Want(t, "stored over a receipt", complete(t, w, slow, engine.EffectConfirmed, "r-2"), false)
	et.Want(t, "stored twice", complete(t, w, fast, engine.EffectUnknown, "timeout"), false)
	et.Want(t, "state", w.EffectState("invoice"), engine.EffectConfirmed)
	et.Want(t, "receipts", w.Receipts(), "r-1")
}

func TestExpiredEffectClaimIsInDoubt(t *testing.T) {
	w := withEffects(t, et.Effect("invoice"))
	et.Want(t, "in doubt at first", claimEffect(t, w, "invoice").InDoubt, false)
	claimEffect(t, w, "")
	w.MakeEffectsDue()
	et.Want(t, "in doubt after expiry", claimEffect(t, w, "invoice").InDoubt, true)
}

func TestEffectsWithAnOrderingKeyGoOldestFirst(t *testing.T) {
	first, second := et.Effect("41"), et.Effect("42")
	first.OrderingKey, second.OrderingKey = "account", "account"
	w := withEffects(t, first, second, et.Effect("free"), et.Effect("also free"))

	attempt := claimEffect(t, w, "41")
	claimEffect(t, w, "free")
	claimEffect(t, w, "also free")
	claimEffect(t, w, "")
	complete(t, w, attempt, engine.EffectUnknown, "")
	attempt = claimEffect(t, w, "41")
	complete(t, w, attempt, engine.EffectInReview, "")
	claimEffect(t, w, "")

	et.Must(t, w.Store.Operator(w.Pool).AbandonEffect(t.Context(), postgres.SeenEffect{ID: first.ID()}))
	claimEffect(t, w, "42")
}

// A relay that probes locks the entries that it parks, and then its provider's row. Another must not take them the other way round.
func TestAnExchangeThatWaitsForAnEntryDoesNotHoldItsProvider(t *testing.T) {
	first, second := et.Effect("41"), et.Effect("42")
	first.OrderingKey, second.OrderingKey = "account", "account"
	w := withEffects(t, et.Effect("free"), first, second)
	lost := engine.Report{Attempt: claimEffect(t, w, "free"), Outcome: engine.Outcome{State: engine.EffectUnknown, Call: engine.CallLost, RetryIn: time.Hour}}
	ended := engine.Report{Attempt: claimEffect(t, w, "41"), Outcome: confirmed}
	w.Report(lost.Attempt, lost.Outcome) // so that the provider has a row

	prober := w.Begin()
	lock := func(sql string) {
		_, err := prober.Exec(t.Context(), sql, w.Store.Namespace)
		et.Must(t, err)
	}
	lock(`SELECT FROM jobsafety.effect_queue WHERE namespace = $1 AND attempts = 0 FOR NO KEY UPDATE`)
	exchange := w.Blocked(func() error {
		_, err := w.Store.Outbox(et.Provider).Exchange(t.Context(), []engine.Report{lost, ended}, engine.Reservation{})
		return err
	})
	lock(`SELECT FROM jobsafety.provider_waits WHERE namespace = $1 FOR NO KEY UPDATE NOWAIT`)
	et.Must(t, prober.Rollback(t.Context()))
	et.Must(t, exchange())
}

func TestEffectEnqueuedAgainIsNotSentAgain(t *testing.T) {
	w := withEffects(t, et.Effect("invoice"))
	complete(t, w, claimEffect(t, w, "invoice"), engine.EffectConfirmed, "r-1")

	other := et.Effect("invoice")
	other.Provider = "mail"
	et.Must(t, w.Commit(w.Claim("tuesday", 42), et.Enqueue(et.Effect("invoice"), other)))
	claimEffect(t, w, "")
	et.Want(t, "effects", w.Stored().Effects, 2)
}

func TestRelaysNeverShareAnAttempt(t *testing.T) {
	var effects []engine.Effect
	for i := range 100 {
		effects = append(effects, et.Effect(strconv.Itoa(i)))
	}
	w := withEffects(t, effects...)

	var claims atomic.Int64
	var relays sync.WaitGroup
	for range 4 {
		relays.Go(func() {
			for got := 1; got > 0; claims.Add(int64(got)) {
				got = len(w.Reserve(3, engine.Guarantees{}))
			}
		})
	}
	relays.Wait()
	et.Want(t, "claims", claims.Load(), 100)
	et.Want(t, "most attempts", et.Value[int](w, `SELECT max(attempts) FROM jobsafety.effects WHERE namespace = $1`), 1)
}
