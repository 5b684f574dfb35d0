package wellknown

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/infra/jobs"
)

// The page shows these functions as they stand here, with their comments.

// closeDay adds one to the summary, unless the day is closed already.
func closeDay(ctx context.Context, db querier, day string) error {
	var total int
	var closed bool
	err := db.QueryRow(ctx, `SELECT total, EXISTS (SELECT FROM closed_days WHERE day = $1) FROM summary`,
		day).Scan(&total, &closed)
	if err != nil || closed {
		return err
	}
	return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `UPDATE summary SET total = $1`, total+1); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `INSERT INTO closed_days VALUES ($1)`, day)
		return err
	})
}

// withRedisLock does nothing if another worker has the lock.
func withRedisLock(ctx context.Context, w *worker, work func() error) error {
	owner := rand.Text()
	if taken, err := w.redis.SetNX(ctx, "lock", owner, time.Minute).Result(); err != nil || !taken {
		return err
	}
	defer w.deleteIfOwner(ctx, "lock", owner)
	return work()
}

func redisLock(ctx context.Context, w *worker) error {
	return withRedisLock(ctx, w, func() error { return closeDay(ctx, w.db, w.day) })
}

func versionCheck(ctx context.Context, w *worker) error {
	return withRedisLock(ctx, w, func() error {
		var total, version int
		var closed bool
		err := w.db.QueryRow(ctx, `SELECT total, version, EXISTS (SELECT FROM closed_days WHERE day = $1)
			FROM summary`, w.day).Scan(&total, &version, &closed)
		if err != nil || closed {
			return err
		}
		return pgx.BeginFunc(ctx, w.db, func(tx pgx.Tx) error {
			updated, err := tx.Exec(ctx, `UPDATE summary SET total = $1, version = version + 1
				WHERE version = $2`, total+1, version)
			if err != nil || updated.RowsAffected() == 0 {
				return errors.Join(err, errors.New("the summary has changed"))
			}
			_, err = tx.Exec(ctx, `INSERT INTO closed_days VALUES ($1)`, w.day)
			return err
		})
	})
}

// Seven ticks have run before, so the counter in Redis and the fence in the row both start at 7.
func tokenAtWrite(ctx context.Context, w *worker) error {
	owner := rand.Text()
	token, err := w.redis.Eval(ctx, `if redis.call('SET', KEYS[1], ARGV[1], 'NX', 'EX', 60) then
		return redis.call('INCR', KEYS[2]) end return 0`, []string{"lock", "token"}, owner).Int()
	if err != nil || token == 0 {
		return err
	}
	defer w.deleteIfOwner(ctx, "lock", owner)
	var total int
	var closed bool
	err = w.db.QueryRow(ctx, `SELECT total, EXISTS (SELECT FROM closed_days WHERE day = $1) FROM summary`,
		w.day).Scan(&total, &closed)
	if err != nil || closed {
		return err
	}
	return pgx.BeginFunc(ctx, w.db, func(tx pgx.Tx) error {
		updated, err := tx.Exec(ctx, `UPDATE summary SET total = $1, fence = $2 WHERE fence < $2`,
			total+1, token)
		if err != nil || updated.RowsAffected() == 0 {
			return errors.Join(err, errors.New("the token is stale"))
		}
		_, err = tx.Exec(ctx, `INSERT INTO closed_days VALUES ($1)`, w.day)
		return err
	})
}

func uniqueInsert(ctx context.Context, w *worker) error {
	return pgx.BeginFunc(ctx, w.db, func(tx pgx.Tx) error {
		inserted, err := tx.Exec(ctx, `INSERT INTO closed_days VALUES ($1) ON CONFLICT DO NOTHING`, w.day)
		if err != nil || inserted.RowsAffected() == 0 {
			return err
		}
		_, err = tx.Exec(ctx, `UPDATE summary SET total = total + 1`)
		return err
	})
}

func rowLock(ctx context.Context, w *worker) error {
	return pgx.BeginFunc(ctx, w.db, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT FROM summary FOR UPDATE`); err != nil {
			return err
		}
		return closeDay(ctx, tx, w.day)
	})
}

// withAdvisoryLock leaves it to the end of the session to release the lock.
func withAdvisoryLock(ctx context.Context, session querier, work func() error) error {
	var taken bool
	if err := session.QueryRow(ctx, `SELECT pg_try_advisory_lock(1)`).Scan(&taken); err != nil || !taken {
		return err
	}
	return work()
}

func advisoryLock(ctx context.Context, w *worker) error {
	return withAdvisoryLock(ctx, w.db, func() error { return closeDay(ctx, w.db, w.day) })
}

func advisoryElsewhere(ctx context.Context, w *worker) error {
	other, err := pgx.Connect(ctx, w.databaseURL)
	if err != nil {
		return err
	}
	defer other.Close(ctx)
	return withAdvisoryLock(ctx, other, func() error { return closeDay(ctx, w.db, w.day) })
}

func rowLease(ctx context.Context, w *worker) error {
	owner := rand.Text()
	taken, err := w.db.Exec(ctx, `UPDATE lease SET owner = $1, until = now() + interval '1 minute'
		WHERE until < now()`, owner)
	if err != nil || taken.RowsAffected() == 0 {
		return err
	}
	err = closeDay(ctx, w.db, w.day)
	_, released := w.db.Exec(ctx, `UPDATE lease SET until = '-infinity' WHERE owner = $1`, owner)
	return errors.Join(err, released)
}

// chargeThenMark pays the invoice that is due, if there is one.
func chargeThenMark(ctx context.Context, w *worker, keyOf func(invoice string) string) error {
	var invoice string
	err := w.db.QueryRow(ctx, `SELECT coalesce(min(id), '') FROM invoices WHERE NOT paid`).Scan(&invoice)
	if err != nil || invoice == "" {
		return err
	}
	if err := w.charge(ctx, invoice, keyOf(invoice)); err != nil {
		return err
	}
	_, err = w.db.Exec(ctx, `UPDATE invoices SET paid = true WHERE id = $1`, invoice)
	return err
}

func newKey(ctx context.Context, w *worker) error {
	return withRedisLock(ctx, w, func() error {
		return chargeThenMark(ctx, w, func(string) string { return rand.Text() })
	})
}

func stableKey(ctx context.Context, w *worker) error {
	return chargeThenMark(ctx, w, func(invoice string) string { return "pay:" + invoice })
}

func markFirst(ctx context.Context, w *worker) error {
	var invoice string
	err := w.db.QueryRow(ctx, `UPDATE invoices SET paid = true WHERE NOT paid RETURNING id`).Scan(&invoice)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	return w.charge(ctx, invoice, rand.Text())
}

// The job has no lock, no check and no key of its own.
func library(ctx context.Context, w *worker) error {
	return w.runTick(ctx, jobs.Job{
		Name: "close-day", Resource: "summary", Cron: "@daily",
		Work: func(ctx context.Context, run *jobs.Run) error {
			var total int
			if err := w.pool.QueryRow(ctx, `SELECT total FROM summary`).Scan(&total); err != nil {
				return err
			}
			return run.Commit(ctx, func(tx jobs.Tx) error {
				if _, err := tx.Exec(ctx, `UPDATE summary SET total = $1`, total+1); err != nil {
					return err
				}
				_, err := tx.Exec(ctx, `INSERT INTO closed_days VALUES ($1)`, w.day)
				return err
			})
		},
	})
}
