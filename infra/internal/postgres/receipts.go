package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres/jobtx"
)

// holdLimit bounds putting a receipt aside, which may follow a callback that used up its time.
const holdLimit = 5 * time.Second

// ReceiptOutbox is an [engine.Outbox] that runs a callback in the transaction of each receipt.
type ReceiptOutbox struct {
	*Store
	OnReceipt func(ctx context.Context, tx *Tx, effect engine.Effect, receipt string) error
	Backoff   engine.Backoff // between tries of a callback that fails
}

// CompleteEffect implements [engine.Outbox]. If the callback fails, the receipt is put
// aside, so that later attempts repeat the callback and never call the provider.
func (o ReceiptOutbox) CompleteEffect(ctx context.Context, a engine.Attempt, outcome engine.Outcome) (stored bool, err error) {
	if outcome.State != engine.EffectConfirmed {
		return o.Store.CompleteEffect(ctx, a, outcome)
	}
	err = o.withTx(ctx, func(t *jobtx.Transaction) error { return o.confirm(ctx, t, a, outcome, &stored) })
	if err == nil {
		return stored, nil
	}
	err = fmt.Errorf("applied, but the receipt's transaction failed: %w", err)

	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), holdLimit)
	defer done()
	receipt := storable(outcome.Text)
	outcome.State, outcome.Text, outcome.RetryIn = engine.EffectUnknown, err.Error(), o.Backoff.After(a.Number)
	args := outcomeArgs(a, outcome)
	args["receipt"] = receipt
	return false, errors.Join(err, o.transact(ctx, durable, args, func(b *batch) {
		b.complete(outcome, new(bool))
		b.add(holdReceiptSQL)
	}))
}

func (o ReceiptOutbox) confirm(ctx context.Context, t *jobtx.Transaction, a engine.Attempt, outcome engine.Outcome, stored *bool) error {
	var owner engine.Owner
	b := o.newBatch(outcomeArgs(a, outcome))
	b.complete(outcome, stored)
	b.add(effectOwnerSQL).QueryRow(func(row pgx.Row) error { return row.Scan(&owner) })
	if err := t.Send(ctx, &b.Batch); err != nil {
		return err
	}
	if *stored {
		if err := t.Lend(func(tx *Tx) error { return o.OnReceipt(ctx, tx, a.Effect, outcome.Text) }); err != nil {
			return err
		}
	}
	b = o.newBatch(pgx.NamedArgs{})
	b.enqueue(owner, t.Effects())
	return t.Commit(ctx, &b.Batch)
}

const (
	effectOwnerSQL = `SELECT owner FROM jobsafety.effects WHERE namespace = @namespace AND operation_id = @operation`

	holdReceiptSQL = `UPDATE jobsafety.effects SET directive = 'CONFIRM', known_receipt = @receipt
 WHERE namespace = @namespace AND operation_id = @operation AND ` + stateSQL + ` = 'UNKNOWN' AND attempts = @attempt`
)
