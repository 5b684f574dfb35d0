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

// chargeThenMark charges for the day, unless it is closed already.
func chargeThenMark(ctx context.Context, w *worker, idempotencyKey string) error {
	var closed bool
	err := w.db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM closed_days WHERE day = $1)`, w.day).Scan(&closed)
	if err != nil || closed {
		return err
	}
	if err := w.charge(ctx, idempotencyKey); err != nil {
		return err
	}
	_, err = w.db.Exec(ctx, `INSERT INTO closed_days VALUES ($1) ON CONFLICT DO NOTHING`, w.day)
	return err
}

func newKey(ctx context.Context, w *worker) error {
	return withRedisLock(ctx, w, func() error { return chargeThenMark(ctx, w, rand.Text()) })
}

func stableKey(ctx context.Context, w *worker) error {
	return chargeThenMark(ctx, w, "fee:"+w.day)
}

func markFirst(ctx context.Context, w *worker) error {
	inserted, err := w.db.Exec(ctx, `INSERT INTO closed_days VALUES ($1) ON CONFLICT DO NOTHING`, w.day)
	if err != nil || inserted.RowsAffected() == 0 {
		return err
	}
	return w.charge(ctx, rand.Text())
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
