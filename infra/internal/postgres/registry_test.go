package postgres_test

import (
	"testing"
	"time"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

var hourly = postgres.Renewal{FreshFor: time.Hour}

// A registration that runs puts back a schedule that is missing, so the count of them shows whether one ran.
const schedulesSQL = `SELECT count(*) FROM jobsafety.schedules WHERE namespace = $1`

func TestOneReplicaRegistersForAllWithTheSameJobs(t *testing.T) {
	for name, c := range map[string]struct {
		change    func(*et.World, *postgres.Agenda)
		schedules int
	}{
		"nothing differs":   {func(*et.World, *postgres.Agenda) {}, 0},
		"a resource is new": {func(_ *et.World, a *postgres.Agenda) { a.Jobs[0].Resource = "new" }, 2},
		"a row has aged": {func(w *et.World, _ *postgres.Agenda) {
			w.Exec(`UPDATE jobsafety.jobs SET seen_at = now() - interval '61 minutes' WHERE namespace = $1 AND job = 'a'`)
		}, 2},
		"the clock went back": {func(w *et.World, _ *postgres.Agenda) {
			w.Exec(`UPDATE jobsafety.jobs SET seen_at = now() + interval '1 day' WHERE namespace = $1`)
		}, 2},
		"another deployment came between": {func(w *et.World, _ *postgres.Agenda) {
			et.Must(t, beat(t, agenda(t, w, "@hourly", "a"), hourly))
			w.Exec(`DELETE FROM jobsafety.schedules WHERE namespace = $1`)
		}, 2},
	} {
		w := et.New(t)
		register(t, w, "@daily", "a", "b")
		w.Exec(`DELETE FROM jobsafety.schedules WHERE namespace = $1`)

		peer := agenda(t, w, "@daily", "a", "b")
		c.change(w, peer)
		peer.Roster = postgres.RosterOf(peer.Jobs)
		et.Must(t, beat(t, peer, hourly))
		et.Want(t, name+": schedules", et.Value[int](w, schedulesSQL), c.schedules)
	}
}

func TestAReplicaThatQueuedBehindAPeerRegistersNothing(t *testing.T) {
	w := et.New(t)
	a := register(t, w, "@daily", "a")
	w.Exec(`DELETE FROM jobsafety.schedules WHERE namespace = $1`)
	w.Exec(`UPDATE jobsafety.jobs SET seen_at = now() - interval '61 minutes' WHERE namespace = $1`)

	peer := w.Begin()
	_, err := peer.Exec(t.Context(), `UPDATE jobsafety.jobs SET seen_at = now() WHERE namespace = $1
RETURNING pg_advisory_xact_lock(hashtextextended('jobsafety.registry ' || namespace, 0))`, w.Store.Namespace)
	et.Must(t, err)
	wait := w.Blocked(func() error { return beat(t, a, hourly) })
	et.Must(t, peer.Commit(t.Context()))
	et.Must(t, wait())
	et.Want(t, "schedules", et.Value[int](w, schedulesSQL), 0)
}

func TestTheReplicaThatStartsLastWinsAfterTheClockWentBack(t *testing.T) {
	w := et.New(t)
	register(t, w, "@yearly", "a")
	w.Exec(`UPDATE jobsafety.jobs SET seen_at = now() + interval '1 hour' WHERE namespace = $1`)
	et.Must(t, beat(t, agenda(t, w, "@hourly", "a"), hourly))
	et.Want(t, "schedule", et.Value[string](w, `SELECT schedule FROM jobsafety.jobs WHERE namespace = $1`), "@hourly")
}
