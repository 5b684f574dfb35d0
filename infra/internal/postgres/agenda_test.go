package postgres_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/crontab"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func agenda(t *testing.T, w *et.World, cron string, names ...string) *postgres.Agenda {
	schedule, err := crontab.Parse(cron, time.UTC)
	et.Must(t, err)
	a := &postgres.Agenda{Store: w.Store}
	for _, name := range names {
		a.Jobs = append(a.Jobs, postgres.Definition{Plan: engine.Plan{Schedule: schedule}, Name: name, Cron: cron, TimeZone: "UTC", Resource: name})
	}
	a.Roster = postgres.RosterOf(a.Jobs)
	return a
}

func beat(t *testing.T, a *postgres.Agenda, renewal postgres.Renewal) error {
	standing, err := a.Standing(t.Context(), "")
	if err != nil {
		return err
	}
	return a.Register(t.Context(), standing, renewal)
}

// register starts a replica's agenda, and makes every schedule due.
func register(t *testing.T, w *et.World, cron string, names ...string) *postgres.Agenda {
	a := agenda(t, w, cron, names...)
	et.Must(t, beat(t, a, postgres.Renewal{}))
	_, err := w.Store.Pool.Exec(t.Context(), `UPDATE jobsafety.schedules SET due_at = now() WHERE namespace = $1`, w.Store.Namespace)
	et.Must(t, err)
	return a
}

func TestReplicasWithOverlappingJobsEachTakeTheirOwn(t *testing.T) {
	w := et.New(t)
	old, changed := register(t, w, "@daily", "a", "b", "c"), register(t, w, "@hourly", "c")
	for a, want := range map[*postgres.Agenda][]string{old: {"a", "b"}, changed: {"c"}, register(t, w, "@daily", "b", "d"): {"b", "d"}} {
		turns, err := a.Take(t.Context(), []string{}, 10, 0)
		et.Must(t, err)
		var got []string
		for _, turn := range turns {
			got = append(got, turn.Job)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("took %v, want %v", got, want)
		}
	}
}

func TestATickReadsFewRowsHoweverManyAreDue(t *testing.T) {
	const jobs = 3000
	w := et.On(t, servertest.Private(t)).WithPool(func(c *pgxpool.Config) { c.MaxConns = 1 })
	exec := func(sqls ...string) {
		for _, sql := range sqls {
			_, err := w.Store.Pool.Exec(t.Context(), sql)
			et.Must(t, err)
		}
	}
	var names []string
	for i := range jobs {
		names = append(names, strconv.Itoa(i))
	}
	a := register(t, w, "@daily", names...)
	tick := func() {
		_, err := a.Peek(t.Context(), []string{})
		et.Must(t, err)
		turns, err := a.Take(t.Context(), []string{}, 1, time.Hour)
		et.Must(t, err)
		begun, err := a.Begin(t.Context(), turns[0], turns[0].Oldest)
		et.Must(t, err)
		et.Want(t, "begun", begun, true)
		et.Must(t, a.Finish(t.Context(), turns[0], engine.TickResult{Tick: turns[0].Oldest, Next: turns[0].Oldest, Outcome: engine.TickCommitted}))
	}
	for _, statistics := range []string{`SELECT`, `ANALYZE`} {
		exec(statistics, `SELECT pg_stat_force_next_flush()`, `SELECT pg_stat_reset()`)
		for range 20 {
			tick()
		}
		exec(`SELECT pg_stat_force_next_flush()`, `SELECT`)
		read := et.Value[int](w, `SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_user_tables WHERE $1 <> ''`)
		if read < 20 || read >= jobs {
			t.Errorf("after %s, 20 ticks read %d rows", statistics, read)
		}
	}
}

func TestSchedulesThatNobodyWillRunAreParked(t *testing.T) {
	w := et.New(t)
	parked := func() string {
		return et.Value[string](w, `SELECT coalesce(string_agg(job, ' ' ORDER BY job), '') FROM jobsafety.schedules WHERE namespace = $1 AND parked`)
	}
	register(t, w, "@daily", "live", "paused", "retired")
	et.Must(t, w.Store.Operator(w.Pool).SetPaused(t.Context(), "paused", true))
	w.Exec(`UPDATE jobsafety.jobs SET seen_at = now() - interval '2 hours' WHERE namespace = $1`)
	register(t, w, "@daily", "live", "paused")
	et.Want(t, "parked", parked(), "paused retired")

	et.Must(t, w.Store.Operator(w.Pool).SetPaused(t.Context(), "paused", false))
	et.Want(t, "parked after a resume", parked(), "retired")
	turns, err := register(t, w, "@daily", "live", "paused", "retired").Take(t.Context(), []string{}, 10, 0)
	et.Must(t, err)
	et.Want(t, "turns after a rollback", len(turns), 3)
}
