package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/jobsafety/jobsafety/infra/jobs"
)

const batchSize = 10

// invoice is a row, and the body of its charge.
type invoice struct {
	Customer int64     `db:"customer" json:"customer"`
	Period   time.Time `db:"period"   json:"period"`
	Cents    int64     `db:"cents"    json:"cents"`
}

// key holds no serial number, token or clock reading, so it is the same in a rerun and after a restore.
func (i invoice) key() string {
	return fmt.Sprintf("invoice:%s:%d", i.Period.Format(time.RFC3339), i.Customer)
}

type invoicer struct {
	db         *sqlx.DB
	log        *slog.Logger
	period     time.Duration
	billingURL string
	http       *http.Client
}

// work invoices the last whole period before the tick. The checkpoint is the last customer done.
func (v invoicer) work(ctx context.Context, run *jobs.Run) (err error) {
	period := run.Tick.UTC().Truncate(v.period).Add(-v.period) // not time.Now: a successor must find the same one
	var after int64
	if checkpoint := run.Checkpoint(); checkpoint != nil {
		if after, err = strconv.ParseInt(string(checkpoint), 10, 64); err != nil {
			return err
		}
	}
	for {
		batch, err := v.draft(ctx, period, after)
		if err != nil || len(batch) == 0 {
			return err // nil marks the tick done
		}
		after = batch[len(batch)-1].Customer
		err = run.CommitBatch(ctx, strconv.AppendInt(nil, after, 10), func(tx jobs.Tx) error { return issue(ctx, tx, batch) })
		if err != nil {
			return err
		}
		v.log.Info("committed a batch", "token", run.Token, "through", after)
	}
}

// draft is the slow part. It only reads, so it is safe to repeat and stays outside the commit.
func (v invoicer) draft(ctx context.Context, period time.Time, after int64) (batch []invoice, err error) {
	err = v.db.SelectContext(ctx, &batch, `SELECT id AS customer FROM customers WHERE id > $1 ORDER BY id LIMIT $2`, after, batchSize)
	if err != nil {
		return nil, err
	}
	for i := range batch {
		batch[i].Period = period
		if batch[i].Cents, err = v.usage(ctx, batch[i].Customer, period); err != nil {
			return nil, fmt.Errorf("usage of customer %d: %w", batch[i].Customer, err)
		}
	}
	return batch, nil
}

func (v invoicer) usage(ctx context.Context, customer int64, period time.Time) (cents int64, err error) {
	url := fmt.Sprintf("%s/usage/%d/%d", v.billingURL, customer, period.Unix())
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	response, err := v.http.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("the billing system answered %s", response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&cents)
	return cents, err
}

// issue runs in the fenced transaction: the invoices, their charges and the checkpoint land together or not at all.
func issue(ctx context.Context, tx jobs.Tx, batch []invoice) error {
	// A tick commits once, but an operator's "run now" is another run for the same period.
	_, err := tx.SQLX().NamedExecContext(ctx,
		`INSERT INTO invoices (customer, period, cents) VALUES (:customer, :period, :cents) ON CONFLICT DO NOTHING`, batch)
	if err != nil {
		return err
	}
	for _, invoice := range batch {
		if err := tx.Enqueue(ctx, jobs.Effect{Provider: "billing", Key: invoice.key(), Body: invoice}); err != nil {
			return err
		}
	}
	return nil
}

// markPaid runs in the transaction that stores the charge's receipt.
func markPaid(ctx context.Context, tx jobs.Tx, receipt jobs.Receipt) error {
	var paid invoice
	if err := json.Unmarshal(receipt.Body, &paid); err != nil {
		return err
	}
	_, err := tx.SQLX().ExecContext(ctx,
		`UPDATE invoices SET receipt = $1 WHERE customer = $2 AND period = $3`, receipt.Text, paid.Customer, paid.Period)
	return err
}
