package postgres_test

import (
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
)

// withRequests is a replica of one job, for which the keys have been requested in that order.
func withRequests(t *testing.T, keys ...string) replica {
	t.Parallel()
	w, job := et.New(t), daily(false, "refund")[0]
	job.Schedule = ""
	r := join(t, w, job)
	for _, key := range keys {
		_, err := w.Store.Request(t.Context(), w.Pool, job, "", engine.TriggerKey(key))
		et.Must(t, err)
	}
	return r
}

func (r replica) takeNext(t *testing.T, key string, behind bool) engine.Entry {
	t.Helper()
	entries := r.take(t, 1)
	if len(entries) != 1 || entries[0].Key != engine.TriggerKey(key) || entries[0].Behind != behind {
		t.Fatalf("took %+v; want %s with Behind %t", entries, key, behind)
	}
	return entries[0]
}

func TestAnEntryWhoseTurnCameWhileItWasBeingPutOffIsWoken(t *testing.T) {
	r := withRequests(t, "a", "b")
	first := r.takeNext(t, "a", false)
	et.Must(t, r.Postpone(t.Context(), first, engine.Delay{Wait: time.Hour, ForResource: true}))
	second := r.takeNext(t, "b", true)

	_, err := r.Fail(t.Context(), first, engine.Verdict{GiveUp: true})
	et.Must(t, err)
	et.Must(t, r.Finish(t.Context(), first)) // finds nobody to wake
	et.Must(t, r.Postpone(t.Context(), second, engine.Delay{Wait: time.Hour, ForResource: true, WakeFirst: true}))
	r.takeNext(t, "b", false)
}

func TestARequestThatIsWokenDoesNotWaitForTheBacklog(t *testing.T) {
	r := withRequests(t, "a", "b", "c")
	running, waiting := r.takeNext(t, "a", false), r.takeNext(t, "b", false)
	et.Must(t, r.Postpone(t.Context(), waiting, engine.Delay{Wait: time.Hour, ForResource: true}))
	et.Must(t, r.Finish(t.Context(), running))
	r.takeNext(t, "b", false)
}
