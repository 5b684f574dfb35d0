package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/infra/internal/postgres/session"
)

// durability is a setting that says whether COMMIT waits for the disk.
type durability string

const (
	durable durability = session.Durable
	// Each use says why losing the transaction is harmless.
	asynchronous durability = `set_config('synchronous_commit', 'off', true), set_config('client_min_messages', 'error', true)`
)

// transact runs the statements that fill adds as one transaction, in one round trip. Every statement
// of the engine goes through it or withTx, and so depends on no default of the database or the pool.
func (s *Store) transact(ctx context.Context, d durability, args pgx.NamedArgs, fill func(*batch)) error {
	return session.Use(ctx, s.Pool, s.limit(), func(conn *session.Conn) error {
		b := s.newBatch(args)
		b.encoding = conn.Encoding()
		conn.Begin(&b.Batch, session.Ours+",\n       "+string(d))
		fill(b)
		conn.Commit(&b.Batch)
		return refusal(conn.SendBatch(ctx, &b.Batch).Close())
	})
}

// queryRow is transact for one statement. It runs when the row is scanned.
func (s *Store) queryRow(ctx context.Context, sql string, args pgx.NamedArgs) pgx.Row {
	return scanFunc(func(dest ...any) error {
		var scanned error // pgx.ErrNoRows must not keep the batch from its end
		err := s.transact(ctx, durable, args, func(b *batch) {
			b.add(sql).QueryRow(func(row pgx.Row) error {
				scanned = row.Scan(dest...)
				return nil
			})
		})
		if err != nil {
			return err
		}
		return scanned
	})
}

type scanFunc func(dest ...any) error

func (scan scanFunc) Scan(dest ...any) error { return scan(dest...) }

// execer leaves a caller's transaction as it is, and gives each statement on a pool one of ours.
func (s *Store) execer(db Execer) Execer {
	if pool, ok := db.(*pgxpool.Pool); ok {
		return poolExecer{&Store{Pool: pool, TransactionLimit: s.TransactionLimit, Schema: s.Schema}}
	}
	return db
}

type poolExecer struct{ store *Store }

func (e poolExecer) Exec(ctx context.Context, sql string, args ...any) (tag pgconn.CommandTag, err error) {
	err = e.store.transact(ctx, durable, pgx.NamedArgs{}, func(b *batch) {
		b.Queue(sql, args...).Exec(func(got pgconn.CommandTag) error {
			tag = got
			return nil
		})
	})
	return tag, err
}

// These are added to a transaction's durability. They last until it ends, and it is ours alone.
const (
	// inIndexOrder is for the head of a queue. Statistics about a queue are always
	// out of date, and a planner that expects one row would sort the whole backlog.
	// A bitmap scan would also read each dead index entry again, until a vacuum removes it.
	inIndexOrder = `, set_config('enable_sort', 'off', true), set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
       set_config('plan_cache_mode', 'force_generic_plan', true), set_config('jit', 'off', true)`
	// byKey has a join look up each row, where a plan made for a small table would read all of it.
	byKey = inIndexOrder + `, set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`
)

// walkIndexSQL is inIndexOrder as a statement of its own.
const walkIndexSQL = `SELECT true` + inIndexOrder
