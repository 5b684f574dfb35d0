package main

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"

	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/jobs/jobstest"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

var night = time.Date(2026, time.July, 2, 2, 0, 0, 0, time.UTC)

// books is one test's tenant, with its customers.
type books struct {
	invoicer
	t       *testing.T
	pool    *pgxpool.Pool
	options jobstest.Options
}

// openBooks needs only a PostgreSQL. In a service of your own, take its URL from the environment.
func openBooks(t *testing.T, customers int) *books {
	pool, err := pgxpool.New(t.Context(), servertest.Shared(t).DatabaseURL)
	check(t, err)
	t.Cleanup(pool.Close)
	b := &books{t: t, pool: pool, options: jobstest.Options{Tick: night, Tenant: t.Name()}, invoicer: invoicer{
		db: sqlx.NewDb(stdlib.OpenDBFromPool(pool), "pgx"), log: slog.New(slog.DiscardHandler), period: 24 * time.Hour,
		usage: func(context.Context, int64, time.Time) (int64, error) { return 500, nil },
	}}
	b.db.MustExecContext(t.Context(), schema)
	b.db.MustExecContext(t.Context(), `INSERT INTO customers (tenant, card) SELECT $1, 'pm_good' FROM generate_series(1, $2::int)`, t.Name(), customers)
	return b
}

func (b *books) run() jobstest.Result {
	return jobstest.Run(b.t, b.pool, b.job("0 2 * * *"), b.options)
}

// expect counts the tenant's rows in a table that meet a condition.
func (b *books) expect(want int, table, condition string) {
	b.t.Helper()
	var got int
	check(b.t, b.db.GetContext(b.t.Context(), &got,
		`SELECT count(*) FROM `+table+` JOIN customers ON id = customer WHERE tenant = $1 AND `+condition, b.options.Tenant))
	if got != want {
		b.t.Errorf("%d rows of %s where %s, want %d", got, table, condition, want)
	}
}

func TestAnInterruptedNightInvoicesAndChargesEachCustomerOnce(t *testing.T) {
	b := openBooks(t, 25)
	b.options.Interrupt = true
	got := b.run()
	if got.State != jobs.Committed || got.Interruptions != 2 || len(got.Effects) != 25 {
		t.Fatalf("%s after %d interruptions, with %d charges: %v", got.State, got.Interruptions, len(got.Effects), got.Err)
	}
	b.expect(25, "invoices", `period = '2026-07-01Z'`)
}

func TestAnotherRunForThePeriodChargesNobodyAgain(t *testing.T) {
	b := openBooks(t, 3)
	check(t, b.run().Err)
	b.options.Key = "run now"
	b.usage = func(context.Context, int64, time.Time) (int64, error) { return 999, nil }
	if got := b.run(); got.State != jobs.Committed || len(got.Effects) != 0 {
		t.Errorf("%s with the charges %v: %v", got.State, got.Effects, got.Err)
	}
	b.expect(3, "invoices", `cents = 500`)
}

func TestABadRowIsSetAsideAndHoldsUpNobody(t *testing.T) {
	b := openBooks(t, 3)
	b.db.MustExecContext(t.Context(), `UPDATE customers SET currency = 'EURO' WHERE id = (SELECT min(id) FROM customers WHERE tenant = $1)`, t.Name())
	if got := b.run(); got.State != jobs.Committed || len(got.Effects) != 2 {
		t.Errorf("%s with %d charges: %v", got.State, len(got.Effects), got.Err)
	}
	b.expect(2, "invoices", `true`)
	b.expect(1, "set_aside", `problem LIKE '%EURO%'`)
}

func TestAnOutageFailsTheAttemptAndSetsNobodyAside(t *testing.T) {
	b := openBooks(t, 3)
	down := errors.New("the meter is down")
	b.usage = func(context.Context, int64, time.Time) (int64, error) { return 0, down }
	if got := b.run(); got.State != jobs.Failed || !errors.Is(got.Err, down) {
		t.Errorf("%s: %v", got.State, got.Err)
	}
	b.expect(0, "set_aside", `true`)
}

func TestCallbacksRecordWhatBecameOfEachCharge(t *testing.T) {
	b := openBooks(t, 3)
	charges := b.run().Effects
	if len(charges) != 3 || !strings.HasPrefix(charges[0].Key, "invoice:2026-07-01") {
		t.Fatalf("the charges are %v", charges)
	}
	check(t, jobstest.Confirm(t, b.pool, markPaid, charges[0], "pay_1").Err)
	check(t, jobstest.Decline(t, b.pool, markDeclined, charges[1], "402 card_declined").Err)
	b.expect(1, "invoices", `status = 'paid' AND note = 'pay_1'`)
	b.expect(1, "invoices", `status = 'declined' AND note = '402 card_declined'`)
	b.expect(1, "invoices", `status = 'open'`)
}
