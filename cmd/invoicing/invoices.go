package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/jobsafety/jobsafety/infra/jobs"
)

const batchSize = 10

var currencies = []string{"eur", "gbp", "usd"}

// invoice is a row, and the body of its charge.
type invoice struct {
	Customer int64     `db:"customer" json:"customer"`
	Period   time.Time `db:"period"   json:"period"`
	Cents    int64     `db:"cents"    json:"cents"`
	Currency string    `db:"currency" json:"currency"`
	Card     string    `db:"card"     json:"card"`
	Problem  string    `db:"problem"  json:"-"` // why it is set aside
}

// key holds no serial number, token or clock reading, so it is the same in a rerun and after a restore.
func (i invoice) key() string {
	return fmt.Sprintf("invoice:%s:%d", i.Period.Format(time.RFC3339), i.Customer)
}

type invoicer struct {
	db     *sqlx.DB
	log    *slog.Logger
	period time.Duration
	usage  func(ctx context.Context, customer int64, period time.Time) (cents int64, err error)
}

func (v invoicer) job(cron string) jobs.Job {
	return jobs.Job{
		Name: "invoice-customers", Cron: cron, Resource: "invoices", PerTenant: true, Work: v.work,
		CatchUp: 7, // each night has its own invoices, so a short outage skips none
	}
}

// work invoices one tenant for the last whole period before the tick. The checkpoint is the last customer done.
func (v invoicer) work(ctx context.Context, run *jobs.Run) (err error) {
	period := run.Tick.UTC().Truncate(v.period).Add(-v.period) // not time.Now: a successor must find the same one
	var after int64
	if checkpoint := run.Checkpoint(); checkpoint != nil {
		if after, err = strconv.ParseInt(string(checkpoint), 10, 64); err != nil {
			return jobs.Permanent(err) // no retry would read it differently
		}
	}
	for {
		batch, err := v.draft(ctx, run.Tenant, period, after)
		if err != nil {
			return err
		}
		write := func(tx jobs.Tx) error { return issue(ctx, tx, batch) }
		if len(batch) < batchSize {
			return run.Commit(ctx, write) // the last commit marks the tick done
		}
		after = batch[len(batch)-1].Customer
		if err := run.CommitBatch(ctx, strconv.AppendInt(nil, after, 10), write); err != nil {
			return err
		}
		v.log.Info("committed a batch", "tenant", run.Tenant, "token", run.Token, "through", after)
	}
}

// draft is the slow part. It only reads, so it is safe to repeat and stays outside the commit.
func (v invoicer) draft(ctx context.Context, tenant string, period time.Time, after int64) (batch []invoice, err error) {
	err = v.db.SelectContext(ctx, &batch,
		`SELECT id AS customer, card, currency FROM customers WHERE tenant = $1 AND id > $2 ORDER BY id LIMIT $3`, tenant, after, batchSize)
	if err != nil {
		return nil, err
	}
	for i := range batch {
		draft := &batch[i]
		draft.Period = period
		// Returning an error for a bad row would fail every retry, and nobody after it would be invoiced.
		if !slices.Contains(currencies, draft.Currency) {
			draft.Problem = fmt.Sprintf("the currency %q is not known", draft.Currency)
			continue
		}
		if draft.Cents, err = v.usage(ctx, draft.Customer, period); err != nil { // an outage is worth a retry
			return nil, fmt.Errorf("usage of customer %d: %w", draft.Customer, err)
		}
	}
	return batch, nil
}

// issue runs in the fenced transaction: the invoices, their charges and the checkpoint land together or not at all.
func issue(ctx context.Context, tx jobs.Tx, batch []invoice) error {
	for _, invoice := range batch {
		write := issueOne
		if invoice.Problem != "" {
			write = setAside
		}
		if err := write(ctx, tx, invoice); err != nil {
			return err
		}
	}
	return nil
}

func issueOne(ctx context.Context, tx jobs.Tx, invoice invoice) error {
	// A tick commits once, but an operator's "run now" can be another run for the same period.
	result, err := tx.SQLX().NamedExecContext(ctx,
		`INSERT INTO invoices (customer, period, cents) VALUES (:customer, :period, :cents) ON CONFLICT DO NOTHING`, invoice)
	if err != nil {
		return err
	}
	if added, err := result.RowsAffected(); err != nil || added == 0 {
		return err
	}
	return tx.Enqueue(ctx, jobs.Effect{Provider: "billing", Key: invoice.key(), Body: invoice})
}

func setAside(ctx context.Context, tx jobs.Tx, invoice invoice) error {
	_, err := tx.SQLX().NamedExecContext(ctx,
		`INSERT INTO set_aside (customer, period, problem) VALUES (:customer, :period, :problem) ON CONFLICT DO NOTHING`, invoice)
	return err
}

// markPaid runs in the transaction that stores the charge's receipt.
func markPaid(ctx context.Context, tx jobs.Tx, receipt jobs.Receipt) error {
	return setStatus(ctx, tx, receipt.Body, "paid", receipt.Text)
}

// markDeclined runs in the transaction that closes a charge which was declined, or which an operator abandoned.
func markDeclined(ctx context.Context, tx jobs.Tx, decline jobs.Decline) error {
	return setStatus(ctx, tx, decline.Body, "declined", decline.Text)
}

func setStatus(ctx context.Context, tx jobs.Tx, body []byte, status, note string) error {
	var charged invoice
	if err := json.Unmarshal(body, &charged); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `UPDATE invoices SET status = $1, note = $2 WHERE customer = $3 AND period = $4`, status, note, charged.Customer, charged.Period)
	return err
}
