// Package shop is the service that the upgrade tests run. It uses only the API
// that schema 7's release documented, so both that release and this one build it.
package shop

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/jobsafety/jobsafety/infra/jobs"
)

// Namespace is the shop's.
const Namespace = "shop"

// Schema is the shop's own data. It has no unique keys, so that work which lands twice shows.
const Schema = `CREATE TABLE public.ledger (job text, tenant text, key text, batch integer, release text);
CREATE TABLE public.receipts (key text, id text, receipt text)`

// Batches is how many a long job has.
const Batches = 4

// leapDay keeps new ticks from falling due during a test.
const leapDay = "0 0 29 2 *"

// Shop is one release of the service.
type Shop struct {
	Release string
	// Before runs before each batch, and fails the attempt by returning an error. It may be nil.
	Before func(ctx context.Context, job string, batch int) error
	// Answer is the providers' reply to a request to send or, with a nil body, to look up.
	Answer func(ctx context.Context, provider, id string, body []byte) (jobs.Reply, error)
	// Effects are what the job "notify" enqueues.
	Effects []jobs.Effect
}

// Config has the jobs and providers of the recorded database.
func (s Shop) Config() jobs.Config {
	return jobs.Config{
		Namespace: Namespace, PollInterval: 50 * time.Millisecond, LeaseTTL: 2 * time.Second,
		Jobs: []jobs.Job{
			{Name: "close-day", Resource: "books", Cron: leapDay, CatchUp: 3, Work: s.Work("close-day", 1)},
			{Name: "invoice", Resource: "invoices", Cron: leapDay, PerTenant: true, Work: s.Work("invoice", 1)},
			{Name: "export", Resource: "exports", Cron: leapDay, Work: s.Work("export", Batches)},
			{Name: "sync", Resource: "stock", Cron: leapDay, Work: s.Work("sync", 1), Retry: jobs.Retry{Backoff: time.Minute}},
			{Name: "audit", Resource: "audits", Cron: leapDay, Work: s.Work("audit", 1), Retry: jobs.Retry{MaxAttempts: 1}},
			{Name: "report", Resource: "reports", Cron: leapDay, Work: s.Work("report", 1)},
			{Name: "import", Resource: "imports", Work: s.Work("import", Batches)},
			{Name: "refund", Resource: "books", Work: s.Work("refund", 1)},
			{Name: "notify", Resource: "notices", Work: s.notify},
		},
		Providers: map[string]jobs.Provider{
			"cards": provider{s, "cards", jobs.Guarantees{DeduplicatesFor: 24 * time.Hour}},
			"bank":  provider{s, "bank", jobs.Guarantees{CanLookUp: true}},
			"mail":  provider{s, "mail", jobs.Guarantees{}},
		},
		OnReceipt: func(ctx context.Context, tx jobs.Tx, r jobs.Receipt) error {
			_, err := tx.Exec(ctx, `INSERT INTO public.receipts VALUES ($1, $2, $3)`, r.Key, r.ID, r.Text)
			return err
		},
	}
}

// Work writes a row to the ledger for each batch, starting after the checkpoint.
func (s Shop) Work(job string, batches int) func(context.Context, *jobs.Run) error {
	return func(ctx context.Context, run *jobs.Run) error {
		done, _ := strconv.Atoi(string(run.Checkpoint())) // none is 0
		for batch := done + 1; ; batch++ {
			if s.Before != nil {
				if err := s.Before(ctx, job, batch); err != nil {
					return err
				}
			}
			write := func(tx jobs.Tx) error {
				_, err := tx.Exec(ctx, `INSERT INTO public.ledger VALUES ($1, $2, $3, $4, $5)`, job, run.Tenant, run.Key, batch, s.Release)
				return err
			}
			if batch >= batches {
				return run.Commit(ctx, write)
			}
			if err := run.CommitBatch(ctx, []byte(strconv.Itoa(batch)), write); err != nil {
				return err
			}
		}
	}
}

func (s Shop) notify(ctx context.Context, run *jobs.Run) error {
	return run.Commit(ctx, func(tx jobs.Tx) (err error) {
		for _, effect := range s.Effects {
			err = errors.Join(err, tx.Enqueue(ctx, effect))
		}
		return err
	})
}

type provider struct {
	shop       Shop
	name       string
	guarantees jobs.Guarantees
}

func (p provider) Guarantees() jobs.Guarantees { return p.guarantees }

func (p provider) Send(ctx context.Context, id string, body []byte) (jobs.Reply, error) {
	return p.shop.Answer(ctx, p.name, id, body)
}

func (p provider) LookUp(ctx context.Context, id string) (jobs.Reply, error) {
	return p.shop.Answer(ctx, p.name, id, nil)
}
