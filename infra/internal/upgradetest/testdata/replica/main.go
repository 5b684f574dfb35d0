// Command replica runs the busy shop until its input closes. A test builds it in a checkout of fe66f7b.
//
//	replica DATABASE_URL REDIS_URL
package main

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/internal/upgradetest/shop"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

func main() {
	ctx := context.Background()
	pool := must(pgxpool.New(ctx, os.Args[1]))
	check(jobs.Migrate(ctx, pool))

	// An export stops before its third batch, and goes on once the schema has changed under it.
	service := shop.Shop{Release: "old", Before: func(ctx context.Context, _ string, batch int) error {
		for version := 7; batch == 3 && version == 7; time.Sleep(20 * time.Millisecond) {
			if err := pool.QueryRow(ctx, `SELECT version FROM jobsafety.engine_migrations`).Scan(&version); err != nil {
				return err
			}
		}
		return nil
	}}
	client := must(jobs.New(pool, redis.NewClient(must(redis.ParseURL(os.Args[2]))), service.BusyConfig(pool)))
	check(client.Authority(pool).SetTenant(ctx, "acme", true))
	go func() { check(client.Run(ctx)) }()
	must(io.Copy(io.Discard, os.Stdin))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
