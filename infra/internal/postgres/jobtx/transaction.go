// Package jobtx is a transaction that the engine shares with a user's code: a job's
// commit, or a receipt's callback. It knows nothing of the fence or of the engine's tables.
//
// The user's code gets a [Tx], with which it cannot end the transaction. The engine keeps
// the [Transaction], through which its own statements run untouched by what that code has
// set. Every error says whose it is; see blame.go.
package jobtx

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres/session"
)

// maxRequest bounds the arguments of one round trip, in bytes, because pgx copies them several times.
const maxRequest = 1 << 20

// Transaction is the engine's side of the transaction. It begins with its first statement.
type Transaction struct{ tx Tx }

// Run calls use with a transaction that ends within limit. It is rolled back unless use commits it.
func Run(ctx context.Context, pool *pgxpool.Pool, limit time.Duration, use func(*Transaction) error) error {
	return session.UseForJob(ctx, pool, limit, func(conn *session.Conn) error {
		t := &Transaction{Tx{ctx: ctx, conn: conn}}
		err := use(t)
		if err != nil {
			t.tx.forgetStatements()
		}
		return err
	})
}

// Lend calls a user's code, and returns nil if the transaction is fit to go on.
func (t *Transaction) Lend(write func(*Tx) error) error {
	tx := &t.tx
	err := engine.Guard(func() error {
		defer tx.close()
		return write(tx)
	})
	if err == nil {
		err = engine.Contain(tx.refused)
	}
	if late := tx.resume(); err == nil {
		err = late
	}
	switch pg := tx.conn.PgConn(); {
	case err != nil:
	case tx.failure != nil:
		err = errors.Join(errors.New("a statement failed inside the transaction, and the job ignored its error"), engine.Contain(tx.failure))
	case pg.IsBusy():
		err = errors.New("a statement panicked inside the transaction, and the job went on")
	case tx.begun && pg.TxStatus() != 'T':
		err = ErrTransactionControl
	case slices.ContainsFunc(tx.deferred, func(d deferred) bool { return d.alone }):
		err = engine.Contain(tx.sendOneByOne())
	}
	return tx.blamed(err)
}

// Encoding is the database's.
func (t *Transaction) Encoding() string { return t.tx.conn.Encoding() }

// Effects hands over what the user's code has enqueued.
func (t *Transaction) Effects() []engine.Effect {
	effects := t.tx.effects
	t.tx.effects = nil
	return effects
}

// Begin opens the transaction with the engine's statements. A user's code then finds the settings that the pool gave it.
func (t *Transaction) Begin(ctx context.Context, ours *pgx.Batch) error {
	b := &pgx.Batch{}
	t.tx.begin(b)
	b.Queue(setAsideSQL)
	move(b, ours)
	b.Queue(putBackSQL)
	return t.tx.blamed(t.tx.sendInParts(ctx, b))
}

// Commit runs the statements that the job kept back, then ours, and commits durably.
// As a rule that is one round trip, so a worker that freezes holds none of our locks.
func (t *Transaction) Commit(ctx context.Context, ours *pgx.Batch) error {
	tx, b := &t.tx, &pgx.Batch{}
	if !tx.begun && len(tx.deferred) == 0 { // there is nothing of the job's to keep apart
		tx.conn.Begin(b, session.Ours+",\n       "+session.Durable)
	} else if tx.takeOver(b); tx.mustTakeOverFirst(ours) {
		if err := tx.sendInParts(ctx, b); err != nil {
			return tx.blamed(err)
		}
		b = &pgx.Batch{}
	}
	move(b, ours)
	if commit := tx.conn.Commit(b); tx.used { // what fails there is the job's, such as a cursor WITH HOLD
		attribute(commit, `COMMIT`)
	}
	return tx.blamed(tx.sendInParts(ctx, b))
}

// takeOver queues what is left of the job's work, and then puts the engine's settings in place of the job's.
func (tx *Tx) takeOver(b *pgx.Batch) {
	if !tx.begun {
		tx.begin(b)
	}
	tx.queueDeferred(b)
	if ending, undoing := b.Queue(endJobSQL), b.Queue(takeOverSQL); tx.used {
		attribute(ending, "a deferred constraint or trigger")
		attribute(undoing, "undo the job's settings")
	}
}

func move(to, from *pgx.Batch) {
	to.QueuedQueries, from.QueuedQueries = append(to.QueuedQueries, from.QueuedQueries...), nil
}

// sendInParts lets go of each part once it is sent, so that memory stays near the size of the arguments.
func (tx *Tx) sendInParts(ctx context.Context, b *pgx.Batch) error {
	for rest := b.QueuedQueries; len(rest) > 0; {
		count := 0
		for size := 0; count < len(rest) && size < maxRequest; count++ {
			size += argumentBytes(rest[count].Arguments)
		}
		part := &pgx.Batch{QueuedQueries: slices.Clone(rest[:count])}
		clear(rest[:count])
		rest = rest[count:]
		if err := tx.conn.SendBatch(ctx, part).Close(); err != nil {
			return tx.batchFailed(ctx, err)
		}
		tx.begun, tx.answeredAt = true, time.Now()
	}
	tx.deferred = nil
	return nil
}

func argumentBytes(args []any) (size int) {
	for _, arg := range args {
		switch value := arg.(type) {
		case []byte:
			size += len(value)
		case [][]byte:
			for _, part := range value {
				size += len(part)
			}
		case string:
			size += len(value)
		}
	}
	return size
}
