package main

import (
	"go/build"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/jobsafety/jobsafety/cmd/invoicing/internal/billing"
	"github.com/jobsafety/jobsafety/cmd/invoicing/internal/fleet"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

const customers = 3 * batchSize

// TestMain lets the test binary stand in for the service, so that -race watches the replicas too.
func TestMain(m *testing.M) {
	if os.Getenv("INVOICING_REPLICA") != "" {
		main()
		return
	}
	os.Exit(servertest.Main(m))
}

func TestServiceImportsOnlyThePublicPackages(t *testing.T) {
	service, err := build.ImportDir(".", 0)
	check(t, err)
	for _, path := range service.Imports {
		if inside, found := strings.CutPrefix(path, "github.com/jobsafety/jobsafety/"); found && inside != "infra/jobs" && inside != "infra/jobs/jobsconsole" {
			t.Errorf("it imports %s, which a copy of it could not rely on", inside)
		}
	}
}

func TestEachCustomerIsInvoicedAndChargedOnce(t *testing.T) {
	for name, fault := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startService(t)
			var victim *fleet.Member
			servertest.Eventually(t, "a replica to reach its second batch", func() bool {
				if number := s.held.Load(); number != 0 {
					victim = s.replicas[number-1]
				}
				return victim != nil
			})
			check(t, victim.Process.Signal(fault))
			s.await("a successor to finish the night", `SELECT count(*) > 0 FROM jobsafety.executions WHERE state = 'COMMITTED'`)
			if fault == syscall.SIGSTOP {
				check(t, victim.Process.Signal(syscall.SIGCONT))
				s.await("the woken replica to give up", `SELECT count(*) = 0 FROM jobsafety.executions WHERE state = 'RUNNING'`)
			}
			if s.holds(`SELECT sum(batches) FILTER (WHERE state = 'COMMITTED') > 3 OR max(batches) FILTER (WHERE state <> 'COMMITTED') IS NULL
				FROM jobsafety.executions`) { // from the start it would take three batches and the closing commit
				t.Error("the successor did not resume from the checkpoint")
			}

			// An operator's "run now" finds the same invoices.
			s.db.MustExecContext(t.Context(), `INSERT INTO jobsafety.tick_queue (namespace, job, tenant, request, key, tick)
VALUES ('default', 'invoice-customers', 'acme', 'request:1', 'request:1', now())`)
			s.await("the rerun", `SELECT count(*) > 0 FROM jobsafety.executions WHERE state = 'COMMITTED' AND trigger_key LIKE 'request:%'`)
			s.await("every charge", `SELECT bool_and(state IN ('CONFIRMED', 'DECLINED', 'MANUAL_REVIEW')) FROM jobsafety.effects`)

			s.fleet.Close()
			for _, replica := range s.replicas {
				if (replica != victim || fault != syscall.SIGKILL) && !replica.ProcessState.Success() {
					t.Errorf("on SIGTERM a replica ended with %v", replica.ProcessState)
				}
			}
			s.checkBooks()
		})
	}
}

type service struct {
	t        *testing.T
	db       *sqlx.DB
	provider billing.Provider
	fleet    *fleet.Fleet
	replicas []*fleet.Member
	held     atomic.Int32 // the replica, counted from 1, that first asked about customer 15; it gets no answer
}

func startService(t *testing.T) *service {
	servers := servertest.Private(t)
	s := &service{t: t, db: sqlx.MustOpen("pgx", servers.DatabaseURL)}
	t.Cleanup(func() { _ = s.db.Close() })
	command := func(billingURL string, args ...string) *exec.Cmd {
		return &exec.Cmd{Path: os.Args[0], Args: append(os.Args[:1:1], args...), Stderr: t.Output(), Env: []string{
			"INVOICING_REPLICA=1", "DATABASE_URL=" + servers.DatabaseURL, "REDIS_URL=" + servers.RedisURL, "BILLING_URL=" + billingURL,
		}}
	}
	check(t, command("", "-migrate").Run())
	check(t, command("", "-add-tenant", "acme").Run())
	s.db.MustExecContext(t.Context(), `INSERT INTO customers (tenant, card) SELECT 'acme', coalesce(($2::text[])[n], $3) FROM generate_series(1, $1) n`,
		customers, []string{billing.DeclinedCard, billing.StuckCard, billing.LossyCard, billing.SlowCard}, billing.GoodCard)

	var err error
	s.fleet, err = fleet.New()
	check(t, err)
	api := s.provider.Handler()
	for number := range int32(3) {
		// Each replica has its own door to the provider, which tells the test who is working.
		door := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/v1/usage/15/") && s.held.CompareAndSwap(0, number+1) {
				<-r.Context().Done()
				return
			}
			api.ServeHTTP(w, r)
		}))
		t.Cleanup(door.Close)
		// The period is a century, so that all runs share one whatever the time of day.
		replica, err := s.fleet.Start(command(door.URL, "-cron", "@every 438000h", "-period", "876000h", "-timeout", "3s", "-attempts", "2", "-listen", "127.0.0.1:0"))
		check(t, err)
		s.replicas = append(s.replicas, replica)
	}
	t.Cleanup(s.fleet.Close)

	s.await("the schedule", `SELECT count(*) > 0 AND NOT EXISTS (SELECT FROM jobsafety.tenant_changes) FROM jobsafety.tick_queue`)
	s.db.MustExecContext(t.Context(), `UPDATE jobsafety.tick_queue SET next_tick = to_timestamp(438000 * 3600), due_at = now()`) // the last tick
	return s
}

func (s *service) holds(query string) (holds bool) {
	check(s.t, s.db.GetContext(s.t.Context(), &holds, query))
	return holds
}

func (s *service) await(what, query string) {
	servertest.Eventually(s.t, what, func() bool { return s.holds(query) })
}

// checkBooks compares the invoices with the money that the provider took.
func (s *service) checkBooks() {
	payments := s.provider.Payments()
	var invoices []struct {
		Customer, Cents int64
		Status, Note    string
	}
	check(s.t, s.db.SelectContext(s.t.Context(), &invoices, `SELECT customer, cents, status, coalesce(note, '') AS note FROM invoices ORDER BY customer`))
	if len(invoices) != customers || len(payments) != customers {
		s.t.Fatalf("%d invoices and %d payments, want %d of each", len(invoices), len(payments), customers)
	}
	slices.SortFunc(payments, func(a, b billing.Payment) int { return int(a.Customer - b.Customer) })
	statuses := map[string]string{"succeeded": "paid", "failed": "declined", "processing": "open"}
	for i, invoice := range invoices {
		payment := payments[i]
		if payment.Customer != invoice.Customer || payment.Cents != invoice.Cents || statuses[payment.Status] != invoice.Status ||
			invoice.Status == "paid" && invoice.Note != payment.ID {
			s.t.Errorf("customer %d has the invoice %+v and the payment %+v", i+1, invoice, payment)
		}
	}
	if !s.holds(`SELECT array_agg(state ORDER BY id) = '{DECLINED,MANUAL_REVIEW}' FROM jobsafety.effects WHERE state <> 'CONFIRMED'`) {
		s.t.Error("the declined card and the stuck one are not the only charges that were not confirmed")
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
