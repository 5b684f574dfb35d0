package jobstest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/jobs/jobstest"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

var (
	day       = time.Date(2126, 7, 1, 0, 0, 0, 0, time.UTC)
	errBroken = errors.New("broken")
)

// ledger is a table of the test's own, in a database that only jobstest migrates.
type ledger struct {
	*pgxpool.Pool
	t     *testing.T
	table string
}

func newLedger(t *testing.T) ledger {
	t.Parallel()
	pool, err := pgxpool.New(t.Context(), servertest.Shared(t).DatabaseURL)
	et.Must(t, err)
	t.Cleanup(pool.Close)
	l := ledger{pool, t, "ledger_" + rand.Text()}
	_, err = pool.Exec(t.Context(), `CREATE TABLE `+l.table+` (id serial, entry text)`)
	et.Must(t, err)
	return l
}

func (l ledger) add(tx jobs.Tx, entry string) error {
	return tx.ExecAtCommit(`INSERT INTO `+l.table+` (entry) VALUES ($1)`, entry)
}

func (l ledger) want(entries string) {
	l.t.Helper()
	var got string
	et.Must(l.t, l.QueryRow(l.t.Context(), `SELECT coalesce(string_agg(entry, ',' ORDER BY id), '') FROM `+l.table).Scan(&got))
	et.Want(l.t, "entries", got, entries)
}

// batches writes 1 to 3, one in each batch, and fails once it reaches failAt.
func (l ledger) batches(failAt int) jobs.Job {
	return jobs.Job{Name: "bill", Resource: "ledger", Work: func(ctx context.Context, run *jobs.Run) error {
		last, _ := strconv.Atoi(string(run.Checkpoint()))
		for n := last + 1; n <= 3; n++ {
			entry := strconv.Itoa(n)
			if err := run.CommitBatch(ctx, []byte(entry), func(tx jobs.Tx) error {
				if n == failAt {
					return errBroken
				}
				return errors.Join(l.add(tx, entry), tx.Enqueue(ctx, jobs.Effect{Provider: "pay", Key: entry, Body: n}))
			}); err != nil {
				return err
			}
		}
		return nil
	}}
}

func summary(r jobstest.Result) string {
	words := strings.Fields(string(r.State) + " " + string(r.Reason))
	for _, e := range r.Effects {
		words = append(words, fmt.Sprintf("%s/%s/%s=%s", e.Provider, e.Key, e.OrderingKey, e.Body))
	}
	return strings.Join(words, " ")
}

func TestAJobRunsForTheChosenTickAndTenantOnce(t *testing.T) {
	l := newLedger(t)
	job := jobs.Job{Name: "bill", Resource: "ledger", Cron: "@monthly", TimeZone: "Europe/Paris", PerTenant: true}
	job.Work = func(ctx context.Context, run *jobs.Run) error {
		return run.Commit(ctx, func(tx jobs.Tx) error {
			return errors.Join(l.add(tx, fmt.Sprint(run.Job, " ", run.Tick.Format("01-02 15h "), run.Key, " ", run.Attempt)),
				tx.Enqueue(ctx, jobs.Effect{Provider: "pay", Key: run.Tenant, OrderingKey: "o", Body: map[string]int{"cents": 5}}))
		})
	}
	run := func(options jobstest.Options) string { return summary(jobstest.Run(t, l.Pool, job, options)) }
	et.Want(t, "first", run(jobstest.Options{Tick: day, Tenant: "acme"}), `COMMITTED pay/acme/o={"cents":5}`)
	et.Want(t, "again", run(jobstest.Options{Tick: day, Tenant: "acme"}), "SKIPPED ALREADY_DONE")
	et.Want(t, "a trigger", run(jobstest.Options{Tick: day, Tenant: "bolt", Key: "17"}), `COMMITTED pay/bolt/o={"cents":5}`)
	l.want("bill 07-01 02h tick:2126-07-01T00:00:00Z 1,bill 07-01 02h trigger:17 1")

	t.Run("in another test", func(t *testing.T) {
		et.Want(t, "state", jobstest.Run(t, l.Pool, job, jobstest.Options{Tick: day, Tenant: "acme"}).State, jobs.Committed)
	})
}

func TestAFailedJobKeepsItsBatchesAndResumes(t *testing.T) {
	l := newLedger(t)
	got := jobstest.Run(t, l.Pool, l.batches(2), jobstest.Options{Tick: day})
	et.WantError(t, got.Err, errBroken)
	et.Want(t, "first", summary(got), "FAILED DOMAIN_FAILURE pay/1/=1")
	et.Want(t, "second", summary(jobstest.Run(t, l.Pool, l.batches(0), jobstest.Options{Tick: day})), "COMMITTED pay/2/=2 pay/3/=3")
	l.want("1,2,3")
}

func TestAJobStartsFromTheChosenCheckpoint(t *testing.T) {
	l := newLedger(t)
	got := jobstest.Run(t, l.Pool, l.batches(0), jobstest.Options{Checkpoint: []byte("2")})
	et.Want(t, "result", summary(got), "COMMITTED pay/3/=3")
	l.want("3")
}

func TestInterruptingShowsWhetherAJobResumes(t *testing.T) {
	l := newLedger(t)
	got := jobstest.Run(t, l.Pool, l.batches(0), jobstest.Options{Interrupt: true})
	et.Want(t, "result", summary(got), "COMMITTED pay/1/=1 pay/2/=2 pay/3/=3")
	et.Want(t, "interruptions", got.Interruptions, 3)

	forgetful := jobs.Job{Name: "sum", Resource: "ledger", Work: func(ctx context.Context, run *jobs.Run) error {
		total := 0 // it belongs in the checkpoint
		for n := len(run.Checkpoint()); n < 2; n++ {
			total += 10
			if err := run.CommitBatch(ctx, make([]byte, n+1), func(jobs.Tx) error { return nil }); err != nil {
				return err
			}
		}
		return run.Commit(ctx, func(tx jobs.Tx) error { return l.add(tx, fmt.Sprint("total ", total)) })
	}}
	jobstest.Run(t, l.Pool, forgetful, jobstest.Options{})
	jobstest.Run(t, l.Pool, forgetful, jobstest.Options{Interrupt: true})
	l.want("1,2,3,total 20,total 0")
}

func TestAJobThatAlwaysStartsOverFails(t *testing.T) {
	got := jobstest.Run(t, newLedger(t).Pool, jobs.Job{Name: "loop", Resource: "ledger", Work: func(ctx context.Context, run *jobs.Run) error {
		return run.CommitBatch(ctx, []byte("1"), func(jobs.Tx) error { return nil })
	}}, jobstest.Options{Interrupt: true})
	et.WantText(t, got.Err, "does it go on from its checkpoint?")
}

func TestEffectsReachTheirCallbacksOnce(t *testing.T) {
	l := newLedger(t)
	effects := jobstest.Run(t, l.Pool, l.batches(0), jobstest.Options{}).Effects
	paid := func(ctx context.Context, tx jobs.Tx, r jobs.Receipt) error {
		if err := l.add(tx, fmt.Sprintf("paid %s %s %s", r.Key, r.Body, r.Text)); err != nil || r.Text == "" {
			return errBroken
		}
		return tx.Enqueue(ctx, jobs.Effect{Provider: "mail", Key: r.Key, Body: []byte("thanks")})
	}
	declined := func(_ context.Context, tx jobs.Tx, d jobs.Decline) error { return l.add(tx, d.Key+" "+d.Text) }

	et.WantError(t, jobstest.Confirm(t, l.Pool, paid, effects[0], "").Err, errBroken)
	et.Want(t, "confirmed", summary(jobstest.Confirm(t, l.Pool, paid, effects[0], "ch_1")), "COMMITTED mail/1/=thanks")
	et.Want(t, "again", summary(jobstest.Confirm(t, l.Pool, paid, effects[0], "ch_1")), "SKIPPED ALREADY_DONE")
	et.Want(t, "declined", summary(jobstest.Decline(t, l.Pool, declined, effects[1], "no funds")), "COMMITTED")
	et.Want(t, "resent and paid", summary(jobstest.Confirm(t, l.Pool, paid, effects[1], "ch_2")), "COMMITTED mail/2/=thanks")
	l.want("1,2,3,paid 1 1 ch_1,2 no funds,paid 2 2 ch_2")
}

// fatalT notes why it was ended.
type fatalT struct {
	*testing.T
	said chan string
}

func (f fatalT) Fatalf(format string, args ...any) {
	f.said <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestAMistakeInTheTestEndsIt(t *testing.T) {
	l := newLedger(t)
	for says, c := range map[string]struct {
		job     jobs.Job
		options jobstest.Options
	}{
		"Work is nil":    {jobs.Job{Name: "bill", Resource: "ledger"}, jobstest.Options{Tick: day}},
		"not per tenant": {l.batches(0), jobstest.Options{Tenant: "acme"}},
		"the checkpoint": {l.batches(0), jobstest.Options{Checkpoint: make([]byte, 2<<20)}},
	} {
		f := fatalT{t, make(chan string, 1)}
		go func() { f.said <- summary(jobstest.Run(f, l.Pool, c.job, c.options)) }()
		et.WantText(t, errors.New(<-f.said), says)
	}
}
