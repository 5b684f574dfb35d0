package postgres_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// replica is the stored side of a running client.
type replica struct {
	*postgres.TickQueue
	world *et.World
	beat  *postgres.Heartbeat
}

func daily(perTenant bool, names ...string) (jobs []postgres.Definition) {
	for _, name := range names {
		jobs = append(jobs, postgres.Definition{Job: name, Name: name, Resource: name, Schedule: "@daily", TimeZone: "UTC", PerTenant: perTenant})
	}
	return jobs
}

func join(t *testing.T, w *et.World, jobs ...postgres.Definition) replica {
	stored := &postgres.Replica{Store: w.Store, Release: postgres.ReleaseOf(jobs), BeatInterval: time.Minute}
	r := replica{postgres.NewTickQueue(stored, time.Minute), w, stored.NewHeartbeat()}
	_, err := r.beat.Beat(t.Context())
	et.Must(t, err)
	et.Must(t, stored.Register(t.Context()))
	r.plan(t)
	return r
}

func TestAReplicaWhoseRecordWasPrunedDoesNotPassForTheNewest(t *testing.T) {
	t.Parallel()
	w, hourly := et.New(t), daily(false, "close")
	hourly[0].Schedule = "@hourly"
	old := join(t, w, daily(false, "close")...)
	join(t, w, hourly...)
	_, err := w.Store.Pool.Exec(t.Context(), `DELETE FROM `+string(w.Store.Schema)+`.replicas WHERE namespace = $1 AND rank = 1`, w.Store.Namespace)
	et.Must(t, err)

	pulse, err := old.beat.Beat(t.Context())
	if et.Must(t, err); !pulse.Registered {
		t.Error("its return has changed the order of the releases")
	}
}

func (r replica) plan(t *testing.T) {
	for more := true; more; {
		planned, err := r.world.Store.Plan(t.Context())
		et.Must(t, err)
		more = planned.More
	}
}

func (r replica) makeDue() {
	r.world.Exec(`UPDATE jobsafety.tick_queue SET carried = '{2020-01-01Z}', due_at = now() WHERE namespace = $1`)
}

func (r replica) take(t *testing.T, fromEachLine int) []engine.Entry {
	outlook, err := r.Peek(t.Context(), nil)
	et.Must(t, err)
	shares := map[string]int{}
	for _, line := range outlook.Lines {
		shares[line.Name] = fromEachLine
	}
	entries, err := r.Take(t.Context(), nil, shares, time.Hour)
	et.Must(t, err)
	return entries
}

func (r replica) takeAll(t *testing.T) string {
	r.makeDue()
	var jobs []string
	for _, entry := range r.take(t, 10) {
		jobs = append(jobs, entry.Job)
	}
	slices.Sort(jobs)
	return strings.Join(jobs, " ")
}

func TestReplicasWithOverlappingJobsEachTakeTheirOwn(t *testing.T) {
	t.Parallel()
	w := et.New(t)
	hourly := daily(false, "c")
	hourly[0].Schedule = "@hourly"
	old, changed, other := join(t, w, daily(false, "a", "b", "c")...), join(t, w, hourly...), join(t, w, daily(false, "b", "d")...)
	et.Want(t, "the old release takes", old.takeAll(t), "a b")
	et.Want(t, "the one that changed c takes", changed.takeAll(t), "c")
	et.Want(t, "the third takes", other.takeAll(t), "b d")
}

func TestSchedulesThatNobodyWillRunAreParked(t *testing.T) {
	t.Parallel()
	w := et.New(t)
	parked := func() string {
		return et.Value[string](w, `SELECT coalesce(string_agg(job, ' ' ORDER BY job), '') FROM jobsafety.tick_queue WHERE namespace = $1 AND parked`)
	}
	old := join(t, w, daily(false, "live", "paused", "retired")...)
	et.Must(t, w.Store.Operator(w.Pool).SetPaused(t.Context(), "paused", true))
	et.Must(t, old.beat.Leave(t.Context(), "it was stopped"))
	join(t, w, daily(false, "live", "paused")...)
	et.Want(t, "parked", parked(), "paused retired")

	et.Must(t, w.Store.Operator(w.Pool).SetPaused(t.Context(), "paused", false))
	et.Want(t, "parked after a resume", parked(), "retired")
	et.Want(t, "taken after a rollback", join(t, w, daily(false, "live", "paused", "retired")...).takeAll(t), "live paused retired")
}

func TestReplicasStartANewNamespaceTogetherWhateverTheDefaultIsolation(t *testing.T) {
	t.Parallel()
	strict := et.New(t).WithPool(func(c *pgxpool.Config) {
		c.ConnConfig.RuntimeParams["default_transaction_isolation"] = "repeatable read"
	})
	for round := range 10 {
		store, started := *strict.Store, make(chan error)
		store.Namespace += string(rune('a' + round))
		for range 3 {
			go func() {
				r := &postgres.Replica{Store: &store, Release: postgres.ReleaseOf(daily(false, "a")), BeatInterval: time.Minute}
				err := store.CreateNamespace(t.Context())
				if err == nil {
					_, err = r.NewHeartbeat().Beat(t.Context())
				}
				if err == nil {
					err = r.Register(t.Context())
				}
				started <- err
			}()
		}
		for range 3 {
			et.WantError(t, <-started, nil)
		}
	}
}
