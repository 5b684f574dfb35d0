package jobs_test

import (
	"context"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

func july(day, hour int) time.Time { return time.Date(2026, time.July, day, hour, 0, 0, 0, time.UTC) }

func TestRunTickRunsAPastTimeOnce(t *testing.T) {
	w := newWorldAt(t, "2026-07-10 12:00Z")
	config := only(jobs.Job{Cron: "0 2 * * *", Work: w.noteTick})
	client := w.client(config)
	for _, want := range []jobs.Reason{"", jobs.AlreadyDone} { // before the job was ever registered
		result, err := client.RunTick(t.Context(), "job", "", july(1, 2).In(time.FixedZone("", 3600)))
		et.Must(t, err)
		et.Want(t, "reason", result.Reason, want)
	}

	w.start(config)()
	w.setClock("2026-07-14 12:00Z")
	for _, day := range []int{12, 14} { // one that the schedule will miss, and the one that it would run
		_, err := client.RunTick(t.Context(), "job", "", july(day, 2))
		et.Must(t, err)
	}
	w.start(config)
	w.await(nextTick, "07-15 02:00:00")
	w.want(w.commits(), "07-01 02:00:00,07-12 02:00:00,07-14 02:00:00")
	w.want(outcomes, "07-01 02:00 COMMITTED,07-11 02:00 MISSED x2,07-12 02:00 COMMITTED,07-14 02:00 COMMITTED")
}

func TestRunTickRefuses(t *testing.T) {
	w := newWorldAt(t, "2026-07-10 12:00Z")
	config := only(jobs.Job{Cron: "0 2 * * *", Work: w.noteTick})
	_, err := w.client(config).RunTick(t.Context(), "job", "", july(5, 2))
	et.Must(t, err)
	w.expireRecords() // as if its writer had a shorter KeepKeys
	for text, tick := range map[string]time.Time{
		"in the future": july(11, 2), "not on the schedule": july(9, 3), "its nearest tick is 2026-07-10T02:00:00Z": july(9, 15),
		"its nearest tick is 2026-07-09T02:00:00Z": july(9, 2).Add(time.Millisecond),
		"older than KeepKeys":                      july(9, 2).AddDate(-2, 0, 0), "have been pruned": july(5, 2),
	} {
		_, err := w.client(config).RunTick(t.Context(), "job", "", tick)
		et.WantText(t, err, text)
	}
	_, err = w.client(only(jobs.Job{Work: w.noteTick})).RunTick(t.Context(), "job", "", july(9, 2))
	et.WantText(t, err, "no Cron")
	w.want(w.commits(), "07-05 02:00:00")
}

func TestRunTickNamesTheTickThatDaylightSavingHasMoved(t *testing.T) {
	w := newWorldAt(t, "2026-11-10 12:00Z")
	for _, c := range [][3]string{
		{"Europe/Paris", "2026-10-25 02:00", "2026-10-25T02:00:00+02:00"},
		{"America/New_York", "2026-03-08 02:00", "2026-03-08T03:00:00-04:00"},
	} {
		zone, err := time.LoadLocation(c[0])
		et.Must(t, err)
		asked, err := time.ParseInLocation("2006-01-02 15:04", c[1], zone)
		et.Must(t, err)
		_, err = w.client(only(jobs.Job{Cron: "0 2 * * *", TimeZone: c[0], Work: w.noteTick})).RunTick(t.Context(), "job", "", asked)
		et.WantText(t, err, "tick is "+c[2])
	}
}

func TestAPermanentErrorGivesUpATickThatRunsByHand(t *testing.T) {
	w := newWorldAt(t, "2026-07-10 12:00Z")
	var registry *prometheus.Registry
	run := func(do work) error {
		config := only(jobs.Job{Cron: "0 2 * * *", Work: do})
		registry = prometheus.NewRegistry()
		config.Metrics = registry
		_, err := w.client(config).RunTick(t.Context(), "job", "", july(1, 2))
		return err
	}
	et.WantError(t, run(failing), jobs.DomainFailure)
	w.want(outcomes, "")
	et.WantError(t, run(func(context.Context, *jobs.Run) error { return jobs.Permanent(errBroken) }), errBroken)
	w.want(outcomes, "07-01 02:00 GAVE_UP")
	et.Want(t, "ticks counted", gather(t, registry)["jobsafety_ticks_total"], 1)
	et.WantError(t, run(failing), jobs.DomainFailure)
	w.want(outcomes, "07-01 02:00 GAVE_UP")
	et.Must(t, run(w.noteTick))
	w.want(outcomes, "07-01 02:00 COMMITTED")

	hopeless := only(jobs.Job{Cron: "0 2 * * *", Work: func(context.Context, *jobs.Run) error { return jobs.Permanent(errBroken) }})
	w.start(hopeless)()
	w.setClock("2026-07-11 12:00Z")
	_, err := w.client(hopeless).RunTick(t.Context(), "job", "", july(11, 2))
	et.WantError(t, err, errBroken)
	w.want(outcomes, "07-01 02:00 COMMITTED") // the schedule will still run it
}

func TestAGivenUpTickResumesFromItsCheckpoint(t *testing.T) {
	for name, again := range map[string]func(world, jobs.Config) error{
		"by RunTick": func(w world, config jobs.Config) error {
			_, err := w.client(config).RunTick(w.t.Context(), "job", "", july(1, 1))
			return err
		},
		"for an operator": func(w world, config jobs.Config) error {
			w.start(config)
			return w.Store.Operator(w.pool).RequestTicks(w.t.Context(), "job", "", []time.Time{july(1, 1)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorldAt(t, "2026-07-01 00:30Z")
			stop := w.start(only(jobs.Job{Cron: "@hourly", Retry: jobs.Retry{MaxAttempts: 1}, Work: w.batches(func(batch int) {
				if batch == 2 {
					panic("a bad row")
				}
			})}))
			w.setClock("2026-07-01 01:00Z")
			w.await(outcomes, "07-01 01:00 GAVE_UP")
			stop()
			et.Must(t, again(w, only(jobs.Job{Cron: "@hourly", Work: w.batches(func(int) {})})))
			w.await(outcomes, "07-01 01:00 COMMITTED")
			w.want(w.commits(), "0,1,2,3")
		})
	}
}

func TestAnOperatorsRangeOfTicksRunsOldestFirstForEveryTenant(t *testing.T) {
	w := newWorldAt(t, "2026-07-10 12:00Z")
	et.Must(t, w.Operator.SetTenant(t.Context(), "beta", true))
	w.start(only(jobs.Job{Cron: "0 2 * * *", PerTenant: true, Work: func(ctx context.Context, run *jobs.Run) error {
		return run.Commit(ctx, w.note(ctx, run.Tenant+run.Tick.Format(" 2")))
	}}))
	operator, days := w.Store.Operator(w.pool), []time.Time{july(3, 2), july(1, 2), july(2, 2), july(11, 2)}
	et.Must(t, operator.RequestTicks(t.Context(), "job", "", days))
	w.awaitAsTimePasses(`SELECT entry FROM `+w.schema()+`.commits ORDER BY left(entry, 4), id`, "acme 1,acme 2,acme 3,beta 1,beta 2,beta 3")
	et.WantError(t, operator.RequestTicks(t.Context(), "job", "", days), postgres.ErrStale)
}
