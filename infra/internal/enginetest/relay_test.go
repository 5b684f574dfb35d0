package enginetest_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/webhook"
)

// loseReply stands for a status: the provider takes the request, and the connection drops.
const loseReply = -1

// delivery is one committed effect, and a provider that answers with the given statuses in turn.
type delivery struct {
	*et.World
	t         *testing.T
	relay     engine.Relay
	execution engine.Execution

	mu       sync.Mutex
	statuses []int
	methods  []string
}

func newDelivery(t *testing.T, promised engine.Guarantees, statuses ...int) *delivery {
	d := &delivery{World: et.New(t), t: t, statuses: statuses}
	server := httptest.NewServer(d)
	t.Cleanup(server.Close)
	provider := webhook.Provider{URL: server.URL, DeduplicatesFor: promised.DeduplicatesFor, Transport: server.Client().Transport}
	if promised.CanLookUp {
		provider.LookupURL = server.URL + "/{id}"
	}
	d.relay = engine.Relay{
		Provider: provider,
		ClaimTTL: time.Minute, MaxAttempts: 3, Backoff: engine.Backoff{First: time.Minute, Limit: time.Hour},
	}
	d.execution = d.Claim("monday", 41)
	et.Must(t, d.Commit(d.execution, et.Enqueue(et.Effect("invoice"))))
	return d
}

func (d *delivery) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	id := engine.OperationID(r.Header.Get("Idempotency-Key") + r.URL.Path[1:])
	et.Want(d.t, "operation id", id, et.Effect("invoice").ID())

	d.methods = append(d.methods, r.Method)
	status := http.StatusOK
	if len(d.methods) <= len(d.statuses) {
		status = d.statuses[len(d.methods)-1]
	}
	if status == loseReply {
		panic(http.ErrAbortHandler)
	}
	if status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "7200")
	}
	w.WriteHeader(status)
	fmt.Fprint(w, "receipt-1")
}

func (d *delivery) requests() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strings.Join(d.methods, " ")
}

// next skips any backoff, and reports whether the relay found work.
func (d *delivery) next() bool {
	d.MakeEffectsDue()
	d.relay.Outbox = d.Store.Outbox(et.Provider)
	found, err := d.relay.DeliverNext(d.t.Context())
	et.Must(d.t, err)
	return found
}

func (d *delivery) wantEnd(requests string, state engine.EffectState) {
	d.t.Helper()
	for attempts := 0; d.next(); attempts++ {
		if attempts > 10 {
			d.t.Fatal("the relay never stops")
		}
	}
	et.Want(d.t, "requests", d.requests(), requests)
	et.Want(d.t, "state", d.EffectState("invoice"), state)
	et.Want(d.t, "has a receipt", d.Receipts() == "receipt-1", state == engine.EffectConfirmed)
}

// abandon claims the effect for a relay that then dies.
func (d *delivery) abandon() {
	d.MakeEffectsDue()
	et.Want(d.t, "reserved", len(d.Reserve(1, d.relay.Provider.Guarantees())), 1)
}

var (
	promisesNothing = engine.Guarantees{}
	looksUp         = engine.Guarantees{CanLookUp: true}
	deduplicates    = engine.Guarantees{DeduplicatesFor: time.Hour}
	promisesBoth    = engine.Guarantees{CanLookUp: true, DeduplicatesFor: time.Hour}
)

func TestUnknownOutcomeIsSettledByLookup(t *testing.T) {
	d := newDelivery(t, looksUp, loseReply, http.StatusOK)

	d.next() // the provider applies the effect, and its reply is lost
	et.Want(t, "execution", d.Recorded(d.execution), "RECONCILIATION_REQUIRED")

	d.next() // the relay asks about the same operation id, and sends nothing
	et.Want(t, "execution", d.Recorded(d.execution), "COMPLETED")
	et.Want(t, "requests", d.requests(), "POST GET")
	et.Want(t, "receipts", d.Receipts(), "receipt-1")
}

func TestRelayDecisions(t *testing.T) {
	for _, c := range []struct {
		name     string
		promised engine.Guarantees
		statuses []int
		requests string
		state    engine.EffectState
	}{
		{"applied", promisesNothing, []int{201}, "POST", engine.EffectConfirmed},
		{"declined", promisesBoth, []int{422}, "POST", engine.EffectDeclined},
		{"not applied is sent again", promisesNothing, []int{429, 200}, "POST POST", engine.EffectConfirmed},
		{"a refusal costs no attempt", promisesNothing, []int{429, 410, 404, 401, 429}, "POST POST POST POST POST POST", engine.EffectConfirmed},
		{"unknown without promises", promisesNothing, []int{loseReply}, "POST", engine.EffectInReview},
		{"a 5xx is unknown", promisesNothing, []int{502}, "POST", engine.EffectInReview},
		{"not found is no licence to resend", looksUp, []int{loseReply, 404}, "POST GET", engine.EffectInReview},
		{"a failed lookup is repeated", promisesBoth, []int{loseReply, 500, 200}, "POST GET GET", engine.EffectConfirmed},
		{"not found and deduplicated", promisesBoth, []int{loseReply, 404, 200}, "POST GET POST", engine.EffectConfirmed},
		{"deduplicated without lookup", deduplicates, []int{loseReply, 200}, "POST POST", engine.EffectConfirmed},
		{"a declined resend proves nothing", deduplicates, []int{loseReply, 422}, "POST POST", engine.EffectInReview},
		{"a refused resend stays in doubt", promisesBoth, []int{loseReply, 404, 429, 200}, "POST GET POST GET", engine.EffectConfirmed},
		{"always unknown", deduplicates, []int{500, 500, 500}, "POST POST POST", engine.EffectInReview},
	} {
		t.Run(c.name, func(t *testing.T) { newDelivery(t, c.promised, c.statuses...).wantEnd(c.requests, c.state) })
	}
}

func TestNothingIsResentAtTheEndOfTheWindow(t *testing.T) {
	d := newDelivery(t, promisesBoth, loseReply, 404)
	d.next()
	// Still inside the hour, but a resend might arrive outside it.
	d.Exec(`UPDATE jobsafety.effect_queue SET first_sent_at = now() - interval '59.5 minutes' WHERE namespace = $1`)
	d.wantEnd("POST GET", engine.EffectInReview)
}

func TestRelaysThatDieUseUpTheAttempts(t *testing.T) {
	d := newDelivery(t, promisesBoth, 404)
	for range d.relay.MaxAttempts {
		d.abandon()
	}
	d.wantEnd("GET", engine.EffectInReview)
}

func TestRelayWaitsAsLongAsTheProviderAsks(t *testing.T) {
	d := newDelivery(t, promisesNothing, 429)
	d.next()
	et.Want(t, "reserved", len(d.Reserve(1, promisesNothing)), 0)
	et.Want(t, "hours to wait", et.Value[int](d.World,
		`SELECT round(extract(epoch FROM until - now()) / 3600)::int FROM jobsafety.provider_waits WHERE namespace = $1`), 2)
}

// afterClaim lets the test act between a relay's claim and its call.
type afterClaim struct {
	engine.Outbox
	then func()
}

func (o afterClaim) Exchange(ctx context.Context, reports []engine.Report, want engine.Reservation) (engine.Exchanged, error) {
	defer o.then()
	return o.Outbox.Exchange(ctx, reports, want)
}

func TestRelayThatStopsBeforeSendingLeavesNoDoubt(t *testing.T) {
	d := newDelivery(t, promisesNothing)
	ctx, stop := context.WithCancel(t.Context())
	stopping := d.relay
	stopping.Outbox = afterClaim{d.Store.Outbox(et.Provider), stop}
	_, err := stopping.DeliverNext(ctx)
	et.Must(t, err)
	d.wantEnd("POST", engine.EffectConfirmed)
}

type panicsAfterSending struct{ engine.Provider }

func (p panicsAfterSending) Send(ctx context.Context, id engine.OperationID, body []byte) (engine.Reply, error) {
	_, _ = p.Provider.Send(ctx, id, body)
	panic("boom")
}

func TestProviderThatPanicsLeavesAnUnknownOutcome(t *testing.T) {
	d := newDelivery(t, looksUp)
	d.relay.Provider = panicsAfterSending{d.relay.Provider}
	d.wantEnd("POST GET", engine.EffectConfirmed)
}

// deaf is a provider that heeds no context, and sends only when it is told to.
type deaf struct {
	engine.Provider
	told <-chan struct{}
}

func (d deaf) Send(ctx context.Context, id engine.OperationID, body []byte) (engine.Reply, error) {
	<-d.told
	return d.Provider.Send(context.WithoutCancel(ctx), id, body)
}

func TestACallThatOutlastsItsReservationIsReportedAndItsAnswerStillCounts(t *testing.T) {
	t.Parallel()
	d, told := newDelivery(t, engine.Guarantees{}), make(chan struct{})
	d.relay.Provider = deaf{d.relay.Provider, told}
	d.relay.ClaimTTL, d.relay.Overran = 2*time.Second, func(engine.Attempt) { close(told) }

	d.wantEnd("POST", engine.EffectConfirmed)
}
