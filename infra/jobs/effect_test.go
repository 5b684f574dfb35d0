package jobs_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

// receiver is a provider's server. answer gives the status of its nth request; 0 drops the connection.
type receiver struct {
	url             string
	answer          func(n int, r *http.Request) int
	requests, sends atomic.Int32
	sent            sync.Map // by id
	findsAll        bool     // otherwise the lookup of an id that it never got is not counted, and gets 404
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{answer: func(int, *http.Request) int { return http.StatusOK }}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodPost {
			r.sends.Add(1)
			r.sent.Store(request.Header.Get("Idempotency-Key"), true)
		} else if _, sent := r.sent.Load(path.Base(request.URL.Path)); !sent && !r.findsAll {
			http.NotFound(w, request)
			return
		}
		n := int(r.requests.Add(1))
		status := r.answer(n, request)
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		if status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "36000")
		}
		w.WriteHeader(status)
		fmt.Fprint(w, "reply ", n)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *receiver) hook() jobs.Webhook { return jobs.Webhook{URL: r.url} }

func loseSends(lookup int) func(int, *http.Request) int {
	return func(_ int, r *http.Request) int {
		if r.Method == http.MethodPost {
			return 0
		}
		return lookup
	}
}

// billed commits an effect for each key, in order. It returns a configuration
// that delivers them, and retries none before the test makes it due.
func (w world) billed(provider jobs.Provider, keys ...string) jobs.Config {
	config := jobs.Config{
		Providers:   map[string]jobs.Provider{et.Provider: provider},
		EffectRetry: jobs.Retry{Backoff: time.Hour},
		OnReceipt: func(ctx context.Context, tx jobs.Tx, receipt jobs.Receipt) error {
			return w.note(ctx, "paid "+receipt.Key+": "+receipt.Text)(tx)
		},
	}
	var list []jobs.Effect
	for _, key := range keys {
		list = append(list, jobs.Effect{Provider: et.Provider, Key: key, OrderingKey: "acme", Body: map[string]int{"cents": 5}})
	}
	et.Must(w.t, w.enqueue(config, "first", list...))
	return config
}

func (w world) enqueue(config jobs.Config, key string, list ...jobs.Effect) error {
	config.Jobs = only(jobs.Job{Work: func(ctx context.Context, run *jobs.Run) error {
		return run.Commit(ctx, func(tx jobs.Tx) error {
			for _, effect := range list {
				_ = tx.Enqueue(ctx, effect) // a failure must stop the commit all the same
			}
			return nil
		})
	}}).Jobs
	_, err := w.client(config).Trigger(w.t.Context(), "job", key)
	return err
}

func (w world) operation(key string) engine.OperationID {
	return engine.Effect{Namespace: w.Store.Namespace, Provider: et.Provider, Key: key}.ID()
}

const providerState = `SELECT state FROM jobsafety.provider_states WHERE namespace = $1`

func TestWebhookPassesTheOfficialVerifier(t *testing.T) {
	const secret = "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0"
	w, billing := newWorld(t), newReceiver(t)
	verifier, err := standardwebhooks.NewWebhook(secret)
	et.Must(t, err)
	billing.answer = func(n int, r *http.Request) int {
		body, _ := io.ReadAll(r.Body)
		et.WantError(t, verifier.Verify(body, r.Header), nil)
		et.WantError(t, verifier.Verify(append(body, ' '), r.Header), standardwebhooks.ErrNoMatchingSignature)
		et.Want(t, "credentials", r.Header.Get("Authorization"), "Bearer t")
		if n == 1 {
			et.Want(t, "body", string(body), `{"cents":5}`)
			et.Want(t, "key", r.Header.Get("Idempotency-Key"), string(w.operation("a")))
			return http.StatusBadGateway
		}
		return http.StatusOK
	}
	w.start(w.billed(jobs.Webhook{
		URL: billing.url, LookupURL: billing.url + "/{id}", Secret: secret, Header: http.Header{"authorization": {"Bearer t"}},
	}, "a"))
	w.await(effects, "a UNKNOWN")
	w.MakeEffectsDue()
	w.await(attempts, "send UNKNOWN,lookup CONFIRMED")
}

func TestRerunChargesNobodyTwice(t *testing.T) {
	w, billing := newWorld(t), newReceiver(t)
	config := w.billed(billing.hook(), "a")
	w.start(config)
	w.await(effects, "a CONFIRMED")
	et.Must(t, w.enqueue(config, "rerun", jobs.Effect{Provider: et.Provider, Key: "a", Body: map[string]int{"cents": 5}}, jobs.Effect{Provider: et.Provider, Key: "b", Body: 1}))
	w.await(w.commits(), "paid a: reply 1,paid b: reply 2")
}

func TestBadEffectStopsTheCommit(t *testing.T) {
	w := newWorld(t)
	config := jobs.Config{Providers: map[string]jobs.Provider{"p": newReceiver(t).hook()}}
	for text, effect := range map[string]jobs.Effect{
		`no provider "q"`:  {Provider: "q", Key: "k", Body: 1},
		"unsupported type": {Provider: "p", Key: "k", Body: t.Name},
		"and a key":        {Provider: "p", Body: 1},
	} {
		et.WantText(t, w.enqueue(config, "k", jobs.Effect{Provider: "p", Key: "good", Body: 1}, effect), text)
	}
	w.want(effects, "")
}

func TestRetryAfterIsHonoured(t *testing.T) {
	w, billing := newWorld(t), newReceiver(t)
	billing.answer = func(int, *http.Request) int { return http.StatusTooManyRequests }
	w.start(w.billed(billing.hook(), "a"))
	w.await(attempts, "send PENDING")
	w.want(`SELECT until - failed_at BETWEEN '10 hours' AND '11 hours' FROM jobsafety.provider_waits WHERE namespace = $1`, "true")
	w.want(providerState, "BACKING_OFF")
}

func TestSlowProviderHoldsUpNoOther(t *testing.T) {
	w, slow, stuck := newWorld(t).withPool(onOneConnection), newReceiver(t), newGate(t)
	slow.answer = func(int, *http.Request) int {
		stuck.pass()
		return http.StatusOK
	}
	config := jobs.Config{MaxProviderCalls: 2, Providers: map[string]jobs.Provider{"slow": slow.hook(), "fast": newReceiver(t).hook()}}
	for _, key := range []string{"a", "b", "c"} {
		et.Must(t, w.enqueue(config, key, jobs.Effect{Provider: "slow", Key: key, Body: 1}))
	}
	w.start(config)
	w.await(effects, "a IN_FLIGHT,b IN_FLIGHT,c PENDING")
	et.Must(t, w.enqueue(config, "d", jobs.Effect{Provider: "fast", Key: "d", Body: 1}))
	w.await(effects, "a IN_FLIGHT,b IN_FLIGHT,c PENDING,d CONFIRMED")
	stuck.open()
	w.await(effects, "a CONFIRMED,b CONFIRMED,c CONFIRMED,d CONFIRMED")
}

func TestFailedReceiptCallbackIsRepeatedWithoutTheProvider(t *testing.T) {
	w, billing := newWorld(t), newReceiver(t)
	config := w.billed(billing.hook(), "a")
	var calls atomic.Int32
	markPaid := config.OnReceipt
	config.OnReceipt = func(ctx context.Context, tx jobs.Tx, receipt jobs.Receipt) error {
		et.WantError(t, markPaid(ctx, tx, receipt), nil)
		switch calls.Add(1) {
		case 1:
			return errBroken
		case 2:
			panic("broken")
		}
		return tx.Enqueue(ctx, jobs.Effect{Provider: et.Provider, Key: "thanks", Body: receipt.Body})
	}
	w.start(config)
	for _, so := range []string{"send UNKNOWN", "send UNKNOWN,UNKNOWN"} {
		w.await(attempts, so)
		w.want(w.commits(), "")
		et.Want(t, "receipts", w.Receipts(), "")
		w.MakeEffectsDue()
	}
	w.await(w.commits(), "paid a: reply 1,paid thanks: reply 2")
}

type silentProvider struct{ jobs.Webhook }

func (silentProvider) Send(context.Context, string, []byte) (jobs.Reply, error) {
	return jobs.Reply{}, nil
}

func TestReplyWithoutAnAnswerIsUnknown(t *testing.T) {
	w := newWorld(t)
	w.start(w.billed(silentProvider{newReceiver(t).hook()}, "a"))
	w.await(effects, "a UNKNOWN")
	w.want(`SELECT last_reply LIKE '%known Answer%' FROM jobsafety.effects WHERE namespace = $1`, "true")
}

func TestOperatorSettlesAnEffectInReview(t *testing.T) {
	type change = func(postgres.Operator, context.Context, postgres.SeenEffect) error
	markApplied := func(o postgres.Operator, ctx context.Context, seen postgres.SeenEffect) error {
		return o.MarkEffectApplied(ctx, seen, "by phone")
	}
	for name, c := range map[string]struct {
		change           change
		status           int // of the request that follows
		effects, commits string
		sends            int32
	}{
		"a lookup finds it":     {postgres.Operator.LookUpEffect, 200, "a CONFIRMED,b CONFIRMED", "paid a: reply 3,paid b: reply 4", 2},
		"a lookup does not":     {postgres.Operator.LookUpEffect, 404, "a MANUAL_REVIEW,b PENDING", "", 1},
		"a resend is answered":  {postgres.Operator.ResendEffect, 200, "a CONFIRMED,b CONFIRMED", "paid a: reply 3,paid b: reply 4", 3},
		"a retry takes no risk": {postgres.Operator.RetryEffect, 404, "a MANUAL_REVIEW,b PENDING", "", 1},
		"a resend is lost too":  {postgres.Operator.ResendEffect, 0, "a MANUAL_REVIEW,b PENDING", "", 2},
		"marked applied":        {markApplied, 200, "a CONFIRMED,b CONFIRMED", "paid a: by phone,paid b: reply 3", 2},
		"abandoned":             {postgres.Operator.AbandonEffect, 200, "a ABANDONED,b CONFIRMED", "paid b: reply 3", 2},
	} {
		t.Run(name, func(t *testing.T) {
			w, billing := newWorld(t), newReceiver(t)
			billing.answer = func(n int, r *http.Request) int {
				if n > 2 && (c.status != 0 || r.Method == http.MethodPost) {
					return c.status
				}
				return loseSends(http.StatusNotFound)(n, r)
			}
			config := w.billed(jobs.Webhook{URL: billing.url, LookupURL: billing.url + "/{id}"}, "a", "b")
			config.EffectRetry = jobs.Retry{Backoff: time.Millisecond}
			w.start(config)
			w.await(effects, "a MANUAL_REVIEW,b PENDING")

			operator := w.Store.Operator(w.Pool)
			seen := postgres.SeenEffect{ID: w.operation("a"), State: engine.EffectInReview, Attempts: 2}
			et.Must(t, c.change(operator, t.Context(), seen))
			w.await(effects, c.effects)
			et.WantError(t, c.change(operator, t.Context(), seen), postgres.ErrStale)
			w.want(w.commits(), c.commits)
			et.Want(t, "sends", billing.sends.Load(), c.sends)
			et.Want(t, "completed", w.read(`SELECT current_state FROM jobsafety.execution_states WHERE namespace = $1`) == "COMPLETED",
				strings.HasSuffix(c.effects, "CONFIRMED"))
		})
	}
}

func TestOperatorCannotRaceAnAttemptOrReopenAnEffect(t *testing.T) {
	w, billing, stall := newWorld(t), newReceiver(t), newGate(t)
	billing.answer = func(int, *http.Request) int {
		stall.pass()
		return http.StatusOK
	}
	w.start(w.billed(jobs.Webhook{URL: billing.url, LookupURL: billing.url + "/{id}"}, "a"))
	operator := w.Store.Operator(w.Pool)
	for _, state := range []engine.EffectState{engine.EffectInFlight, engine.EffectConfirmed} {
		w.await(effects, "a "+string(state))
		seen := postgres.SeenEffect{ID: w.operation("a"), State: state, Attempts: 1}
		et.WantError(t, operator.AbandonEffect(t.Context(), seen), postgres.ErrStale)
		et.WantError(t, operator.ResendEffect(t.Context(), seen), postgres.ErrStale)
		et.WantError(t, operator.LookUpEffect(t.Context(), seen), postgres.ErrStale)
		et.WantError(t, operator.MarkEffectApplied(t.Context(), seen, "x"), postgres.ErrStale)
		stall.open()
	}
}
