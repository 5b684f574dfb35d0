package peers

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jobsafety/jobsafety/infra/jobs"
)

// delivering is a heat of effects: one replica sends them from a backlog to an HTTP server that answers at once.
func delivering(r *rig, calls, backlog int) heat {
	var current atomic.Pointer[stretch]
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(w, request.Body)
		current.Load().count()
	}))
	r.tb.Cleanup(provider.Close)

	const perCommit = 1000
	client := r.client(jobs.Config{
		Providers: map[string]jobs.Provider{"sink": jobs.Webhook{URL: provider.URL}}, MaxProviderCalls: calls,
		Jobs: []jobs.Job{{Name: "fill", Resource: "outbox", Work: func(ctx context.Context, run *jobs.Run) error {
			return run.Commit(ctx, func(tx jobs.Tx) error {
				for i := range perCommit {
					if err := tx.Enqueue(ctx, jobs.Effect{Provider: "sink", Key: run.Key + strconv.Itoa(i), Body: i}); err != nil {
						return err
					}
				}
				return nil
			})
		}}},
	})
	for range backlog / perCommit {
		must(client.Trigger(r.tb.Context(), "fill", rand.Text()))(r.tb)
	}
	return func(n int) result {
		current.Store(r.newStretch(n))
		return current.Load().run(client)
	}
}

func BenchmarkOutbox(b *testing.B) {
	sizes := []struct{ calls, backlog int }{{1, 10_000}, {8, 10_000}, {8, 100_000}}
	var heats []heat
	for _, size := range sizes {
		servers := startServers(b)
		heats = append(heats, delivering(newRig(b, servers, 12, 1), size.calls, size.backlog), bare(newRig(b, servers, 12, size.calls), size.calls))
	}
	all := interleave(heats, 5, 1200)
	rows := [][]string{{"calls at once", "backlog", "effects a second", "round trips", "allocations", "× bare transactions"}}
	for i, size := range sizes {
		rs := all[2*i]
		rows = append(rows, strings.Fields(fmt.Sprintf("%d %d %.0f %.1f %.0f %.2f",
			size.calls, size.backlog, rs.rate(), rs.trips(), rs.allocations(), rs.speedOver(all[2*i+1]))))
	}
	printTable(b, rows)
}
