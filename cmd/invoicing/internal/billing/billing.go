// Package billing is the payment provider of the example and its tests. It meters usage,
// deduplicates charges by Idempotency-Key, can be asked about one, and loses some replies.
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

// loseEvery is how many charges there are to each lost reply.
const loseEvery = 7

// Charge is money taken.
type Charge struct {
	Customer  int64
	Period    time.Time
	Cents     int64
	Receipt   string `json:"-"`
	ReplyLost bool   `json:"-"`
}

// Provider keeps its charges in memory. The zero value is ready.
type Provider struct {
	// Delay is how long a question about usage takes.
	Delay time.Duration

	mu       sync.Mutex
	charges  []Charge
	receipts map[string]string // by idempotency key
}

// Charges are in the order in which they were taken.
func (p *Provider) Charges() []Charge {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.charges)
}

// Handler is the provider's API.
func (p *Provider) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /usage/{customer}/{period}", p.usage)
	mux.HandleFunc("POST /charges", p.charge)
	mux.HandleFunc("GET /charges/{id}", p.lookUp)
	return mux
}

func (p *Provider) usage(w http.ResponseWriter, r *http.Request) {
	customer, err := strconv.ParseInt(r.PathValue("customer"), 10, 32)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	select {
	case <-time.After(p.Delay):
		_ = json.NewEncoder(w).Encode(500 + 25*customer)
	case <-r.Context().Done():
	}
}

func (p *Provider) charge(w http.ResponseWriter, r *http.Request) {
	var charge Charge
	key := r.Header.Get("Idempotency-Key")
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<10)).Decode(&charge); err != nil || key == "" {
		http.Error(w, "a charge needs a JSON body and an Idempotency-Key", http.StatusBadRequest)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.receipts == nil {
		p.receipts = map[string]string{}
	}
	if p.receipts[key] == "" {
		number := len(p.charges) + 1
		charge.Receipt, charge.ReplyLost = fmt.Sprintf("charge-%d", number), number%loseEvery == 0
		p.charges, p.receipts[key] = append(p.charges, charge), charge.Receipt
	}
	if charge.ReplyLost {
		panic(http.ErrAbortHandler) // drops the connection, with the money taken
	}
	fmt.Fprint(w, p.receipts[key])
}

func (p *Provider) lookUp(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	receipt, found := p.receipts[r.PathValue("id")]
	if !found {
		http.NotFound(w, r)
		return
	}
	fmt.Fprint(w, receipt)
}
