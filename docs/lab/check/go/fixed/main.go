// Command fixed adds a day to a summary, under a redsync lock and with a version check.
package main

import (
	"context"
	"errors"
	"log"
	"os"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
)

func main() {
	if err := closeDay(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func closeDay(ctx context.Context, day string) error {
	rdb := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_HOST") + ":" + os.Getenv("REDIS_PORT")})
	lock := redsync.New(goredis.NewPool(rdb)).NewMutex("lock:summary", redsync.WithTries(1))
	if err := lock.LockContext(ctx); err != nil {
		return err
	}
	defer func() { _, _ = lock.UnlockContext(ctx) }()

	db, err := pgx.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	var total, version int
	if err := db.QueryRow(ctx, "SELECT total, version FROM summary").Scan(&total, &version); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		closed, err := tx.Exec(ctx, "INSERT INTO closed_days VALUES ($1) ON CONFLICT DO NOTHING", day)
		if err != nil || closed.RowsAffected() == 0 {
			return err
		}
		updated, err := tx.Exec(ctx, "UPDATE summary SET total = $1, version = version + 1 WHERE version = $2", total+1, version)
		if err == nil && updated.RowsAffected() == 0 {
			return errors.New("the summary has changed since it was read")
		}
		return err
	})
}
