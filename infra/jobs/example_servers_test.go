package jobs_test

import (
	"context"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/localserver"
)

var closeExampleServers = func() {}

// connect stands for a service's own start-up: it opens both servers and migrates.
var connect = sync.OnceValues(func() (*pgxpool.Pool, *redis.Client) {
	ctx := context.Background()
	servers, err := localserver.Start(ctx, localserver.Options{})
	check(err)
	pool, err := pgxpool.New(ctx, servers.DatabaseURL)
	check(err)
	options, err := redis.ParseURL(servers.RedisURL)
	check(err)
	rdb := redis.NewClient(options)
	closeExampleServers = func() {
		pool.Close()
		check(rdb.Close())
		check(servers.Close())
	}
	check(jobs.Migrate(ctx, pool))
	_, err = pool.Exec(ctx, `CREATE TABLE invoices (id text PRIMARY KEY, cents int NOT NULL, paid boolean NOT NULL DEFAULT false)`)
	check(err)
	return pool, rdb
})

func check(err error) {
	if err != nil {
		panic(err)
	}
}
