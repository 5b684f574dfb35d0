package topologytest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jobsafety/jobsafety/infra/jobs"
)

// provider is another system, whose memory no failover touches.
type provider struct {
	window time.Duration

	mu  sync.Mutex
	ids map[string][]string // by body, the id of each request
}

func newProvider(window time.Duration) *provider {
	return &provider{window: window, ids: map[string][]string{}}
}

func (p *provider) Guarantees() jobs.Guarantees { return jobs.Guarantees{DeduplicatesFor: p.window} }

func (p *provider) Send(_ context.Context, id string, body []byte) (jobs.Reply, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ids[string(body)] = append(p.ids[string(body)], id)
	return jobs.Reply{Answer: jobs.Applied}, nil
}

func (*provider) LookUp(context.Context, string) (jobs.Reply, error) {
	return jobs.Reply{}, errors.ErrUnsupported
}

// ledger says how often the effect of a commit arrived, and how often it was applied.
func (p *provider) ledger(e entry) (received, applied int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ids := p.ids[e.String()]
	if p.window == 0 {
		return len(ids), len(ids)
	}
	return len(ids), len(slices.Compact(slices.Sorted(slices.Values(ids))))
}

func (p *provider) effects() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.ids)
}
