package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"github.com/jobsafety/jobsafety/infra/jobs"
)

// A scheduled job writes an invoice and charges it. The receipt marks it paid.
func Example() {
	pool, rdb := connect()
	billing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ch_1") }))
	defer billing.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	client, err := jobs.New(pool, rdb, jobs.Config{
		Providers: map[string]jobs.Provider{"billing": jobs.Webhook{URL: billing.URL, DeduplicatesFor: 24 * time.Hour}},
		Jobs: []jobs.Job{{
			Name: "invoice", Cron: "@every 1s", Resource: "invoices",
			Work: func(ctx context.Context, run *jobs.Run) error {
				return run.Commit(ctx, func(tx jobs.Tx) error {
					if _, err := tx.Exec(ctx, `INSERT INTO invoices VALUES ('acme:2026-07', 4200) ON CONFLICT DO NOTHING`); err != nil {
						return err
					}
					// Later ticks enqueue the same key, and charge nothing.
					return tx.Enqueue(ctx, jobs.Effect{Provider: "billing", Key: "acme:2026-07", Body: map[string]int{"cents": 4200}})
				})
			},
		}},
		OnReceipt: func(ctx context.Context, tx jobs.Tx, receipt jobs.Receipt) error {
			fmt.Println(receipt.Key, "paid by", receipt.Text)
			stop() // Run lets this transaction finish
			_, err := tx.Exec(ctx, `UPDATE invoices SET paid = true WHERE id = $1`, receipt.Key)
			return err
		},
	})
	check(err)
	check(client.Run(ctx))
	// Output: acme:2026-07 paid by ch_1
}

func ExampleTx_SQLX() {
	pool, rdb := connect()
	type invoice struct {
		ID    string
		Cents int
	}
	client, err := jobs.New(pool, rdb, jobs.Config{Jobs: []jobs.Job{{
		Name: "correct", Resource: "invoices",
		Work: func(ctx context.Context, run *jobs.Run) error {
			return run.Commit(ctx, func(tx jobs.Tx) error {
				_, err := tx.SQLX().NamedExecContext(ctx, `INSERT INTO invoices VALUES (:id, :cents)`, invoice{"acme:refund", -300})
				return err
			})
		},
	}}})
	check(err)

	for range 2 {
		result, err := client.Trigger(context.Background(), "correct", "fix-17")
		fmt.Println(result.State, err)
	}
	// Output:
	// COMMITTED <nil>
	// SKIPPED <nil>
}

func ExampleRun_CommitBatch() {
	pool, rdb := connect()
	interrupted := false
	client, err := jobs.New(pool, rdb, jobs.Config{Jobs: []jobs.Job{{
		Name: "backfill", Resource: "invoices",
		Work: func(ctx context.Context, run *jobs.Run) error {
			done, _ := strconv.Atoi(string(run.Checkpoint())) // 0 without one
			for page := done + 1; page <= 3; page++ {
				if page == 3 && !interrupted {
					interrupted = true
					return errors.New("the archive is away")
				}
				err := run.CommitBatch(ctx, []byte(strconv.Itoa(page)), func(tx jobs.Tx) error {
					_, err := tx.Exec(ctx, `INSERT INTO invoices VALUES ($1, 100)`, fmt.Sprint("archive:", page))
					return err
				})
				if err != nil {
					return err
				}
				fmt.Println("page", page)
			}
			return nil
		},
	}}})
	check(err)

	for range 2 {
		result, _ := client.Trigger(context.Background(), "backfill", "2025")
		fmt.Println(result.State)
	}
	// Output:
	// page 1
	// page 2
	// FAILED
	// page 3
	// COMMITTED
}

func ExampleClient_Authority() {
	pool, rdb := connect()
	ctx := context.Background()
	client, err := jobs.New(pool, rdb, jobs.Config{Jobs: []jobs.Job{{
		Name: "summarise", Resource: "summary", PerTenant: true,
		Work: func(context.Context, *jobs.Run) error { return nil },
	}}})
	check(err)

	for _, active := range []bool{false, true} {
		check(client.Authority(pool).SetTenant(ctx, "acme", active))
		result, err := client.TriggerTenant(ctx, "summarise", "acme", "july")
		fmt.Println(result.State, errors.Is(err, jobs.StaleMembership))
	}
	// Output:
	// REJECTED true
	// COMMITTED false
}
