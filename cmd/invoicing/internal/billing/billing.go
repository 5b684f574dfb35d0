// Package billing is the payment provider of the example and its tests, in the style of Stripe's API. It meters
// usage, deduplicates payments by Idempotency-Key, can be asked about one, and misbehaves as such a provider does.
package billing

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// Each card makes its payments go one way.
const (
	GoodCard     = "pm_good"
	DeclinedCard = "pm_declined" // 402
	LossyCard    = "pm_lossy"    // the money is taken, and the connection drops
	BusyCard     = "pm_busy"     // 429 to the first request, and 409 to the second
	SlowCard     = "pm_slow"     // 200 and "processing"; it has succeeded by the first lookup
	StuckCard    = "pm_stuck"    // 200 and "processing", for ever
)

// Payment is an attempt to take money.
type Payment struct {
	ID       string `json:"id"`
	Status   string `json:"status"`
	Customer int64  `json:"customer"`
	Cents    int64  `json:"amount"`

	key, operation, card string
}

// Provider keeps its payments in memory. The zero value is ready, and takes any secret.
type Provider struct {
	Secret string
	// Delay is how long a question about usage takes.
	Delay time.Duration

	mu       sync.Mutex
	payments []Payment
	requests map[string]int // by idempotency key
}

// Payments are in the order in which they were made.
func (p *Provider) Payments() []Payment {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.payments)
}

// Handler is the provider's API.
func (p *Provider) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/usage/{customer}/{period}", p.usage)
	mux.HandleFunc("POST /v1/payments", p.pay)
	mux.HandleFunc("GET /v1/payments", p.search)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.Secret != "" && r.Header.Get("Authorization") != "Bearer "+p.Secret {
			refuse(w, http.StatusUnauthorized, "invalid_api_key")
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]map[string]string{"error": {"code": code}})
}

func (p *Provider) usage(w http.ResponseWriter, r *http.Request) {
	customer, err := strconv.ParseInt(r.PathValue("customer"), 10, 32)
	if err != nil {
		refuse(w, http.StatusNotFound, "resource_missing")
		return
	}
	select {
	case <-time.After(p.Delay):
		_ = json.NewEncoder(w).Encode(map[string]int64{"amount": 500 + 25*customer})
	case <-r.Context().Done():
	}
}

func (p *Provider) pay(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<10)
	asked := Payment{key: r.Header.Get("Idempotency-Key"), operation: r.PostFormValue("metadata[operation]"), card: r.PostFormValue("payment_method")}
	asked.Customer, _ = strconv.ParseInt(r.PostFormValue("customer"), 10, 64)
	asked.Cents, _ = strconv.ParseInt(r.PostFormValue("amount"), 10, 64)
	if asked.key == "" || asked.Customer <= 0 || asked.Cents <= 0 {
		refuse(w, http.StatusBadRequest, "parameter_missing")
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.requests == nil {
		p.requests = map[string]int{}
	}
	p.requests[asked.key]++
	switch request := p.requests[asked.key]; {
	case asked.card == BusyCard && request == 1:
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusTooManyRequests, "rate_limit")
	case asked.card == BusyCard && request == 2:
		refuse(w, http.StatusConflict, "idempotency_key_in_use")
	default:
		payment := p.once(asked)
		if payment.Status == "failed" {
			refuse(w, http.StatusPaymentRequired, "card_declined")
			return
		}
		if payment.card == LossyCard {
			panic(http.ErrAbortHandler)
		}
		_ = json.NewEncoder(w).Encode(payment)
	}
}

// once makes the payment, unless its key has made one before.
func (p *Provider) once(asked Payment) Payment {
	if i := slices.IndexFunc(p.payments, func(made Payment) bool { return made.key == asked.key }); i >= 0 {
		return p.payments[i]
	}
	asked.ID, asked.Status = fmt.Sprintf("pay_%d", len(p.payments)+1), "succeeded"
	switch asked.card {
	case DeclinedCard:
		asked.Status = "failed"
	case SlowCard, StuckCard:
		asked.Status = "processing"
	}
	p.payments = append(p.payments, asked)
	return asked
}

func (p *Provider) search(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	found := []Payment{}
	for i := range p.payments {
		if payment := &p.payments[i]; payment.operation == r.URL.Query().Get("operation") {
			if payment.card == SlowCard {
				payment.Status = "succeeded"
			}
			found = append(found, *payment)
		}
	}
	_ = json.NewEncoder(w).Encode(map[string][]Payment{"data": found})
}
