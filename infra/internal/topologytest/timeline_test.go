package topologytest

import (
	"context"
	"slices"
	"testing"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest/topology"
)

// askable applies whatever it is sent, and can say what that was.
type askable struct{ *provider }

func (askable) Guarantees() jobs.Guarantees { return jobs.Guarantees{CanLookUp: true} }

func (p askable) LookUp(_ context.Context, id string) (jobs.Reply, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, ids := range p.ids {
		if slices.Contains(ids, id) {
			return jobs.Reply{Answer: jobs.Applied}, nil
		}
	}
	return jobs.Reply{Answer: jobs.NotApplied}, nil
}

func TestAfterAFailoverAProviderIsAskedBeforeAnythingIsSent(t *testing.T) {
	t.Parallel()
	pair := topology.StartPair(t)
	s, bank := newService(t, pair.URL(), plainRedis(t)), askable{newProvider(0)}
	rdb := s.newRedis()
	defer rdb.Close()
	client, err := jobs.New(s.pool, rdb, jobs.Config{Providers: map[string]jobs.Provider{"bank": bank}})
	et.Must(t, err)
	enqueue := func(e entry) {
		et.Must(t, client.Queue(s.pool).Enqueue(t.Context(), jobs.Effect{Provider: "bank", Key: e.String(), Body: []byte(e.String())}))
	}
	deliver := func() {
		defer background(t, func(ctx context.Context) { et.WantError(t, client.Run(ctx), nil) })()
		s.await(`SELECT NOT EXISTS (TABLE jobsafety.effect_queue)`)
	}
	unsent, unknown, fresh := entry{Key: "the standby has it as unsent"}, entry{Key: "the standby lacks it"}, entry{Key: "new"}

	et.Must(t, client.Authority(s.pool).AdvanceEpoch(t.Context()))
	enqueue(unsent)
	pair.CutReplication()
	enqueue(unknown)
	deliver()
	s.failOver(pair)
	et.Want(t, "open effects after the failover", s.number(`SELECT count(*) FROM jobsafety.effect_queue`), 1)

	deliver()
	et.Want(t, "epoch", s.number(`SELECT epoch FROM jobsafety.namespaces`), 3)
	enqueue(unknown)
	enqueue(fresh)
	deliver()
	for _, e := range []entry{unsent, unknown, fresh} {
		bank.want(t, e.Key, e, 1, 1)
	}
}
