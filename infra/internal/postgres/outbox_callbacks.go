package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres/jobtx"
)

// Conclude implements [engine.Outbox].
func (o *Outbox) Conclude(ctx context.Context, report engine.Report) (stored bool, err error) {
	if confirmed := report.Outcome.State == engine.EffectConfirmed; confirmed && !o.route.OnReceipt || !confirmed && !o.route.OnDeclined {
		return false, engine.ErrCallbackElsewhere
	}
	err = o.store.withTx(ctx, func(t *jobtx.Transaction) error {
		stored, err = o.conclude(ctx, t, report)
		return err
	})
	if errors.Is(err, engine.IncompatibleVersion) {
		err = engine.ErrCallbackElsewhere
	}
	return stored && err == nil, err
}

// conclude ends the effect first. The lock on its entry is what lets only one replica run the callback.
func (o *Outbox) conclude(ctx context.Context, t *jobtx.Transaction, report engine.Report) (stored bool, err error) {
	var (
		reports = []engine.Report{report}
		ended   []int64
		from    = origin{source: fmt.Sprintf("the callback for key %q", report.Attempt.Key)}
	)
	b := o.store.newBatch(o.args())
	b.args["id"], b.encoding = report.Attempt.Serial, t.Encoding()
	b.add(mayWriteSQL)
	b.add(noSeqScanSQL)
	b.settle(reports, &ended)
	b.add(`SELECT owner, tenant FROM jobsafety.effect_records WHERE id = @id`).QueryRow(into(&from.owner, &from.tenant))
	b.add(seqScanSQL)
	if err := t.Begin(ctx, &b.Batch); err != nil {
		return false, refusal(err)
	}
	if stored = len(ended) > 0; stored {
		limited, done := context.WithTimeout(ctx, engine.CallbackLimit)
		defer done()
		if err := t.Lend(func(tx *Tx) error { return o.Callback(limited, tx, report) }); err != nil {
			return false, err
		}
	}

	b = o.store.newBatch(o.args())
	if o.Region != "" || o.Version != 0 {
		b.add(holdAuthoritySQL)
		b.add(mayWriteSQL)
	}
	if report.Attempt.OrderingKey != "" {
		b.add(noSeqScanSQL)
		b.unpark(reports)
		b.add(seqScanSQL)
	}
	b.enqueue(from, t.Effects())
	return stored, refusal(t.Commit(ctx, &b.Batch))
}

// The callback's own statements are planned as usual.
const (
	noSeqScanSQL = `SET LOCAL enable_seqscan TO off`
	seqScanSQL   = `SET LOCAL enable_seqscan TO DEFAULT`
)

// One reason stands for the region and the version, since either leaves the callback to another replica.
const mayWriteSQL = `SELECT jobsafety.require('` + string(engine.IncompatibleVersion) + `', (SELECT ` + allowedSQL + ` FROM ` + namespaceRow + `))`
