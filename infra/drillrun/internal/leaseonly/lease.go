package leaseonly

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/drillrun/internal/load"
)

var (
	renewScript   = redis.NewScript(`if redis.call("GET", KEYS[1]) == ARGV[1] then return redis.call("PEXPIRE", KEYS[1], ARGV[2]) end return 0`)
	releaseScript = redis.NewScript(`if redis.call("GET", KEYS[1]) == ARGV[1] then return redis.call("DEL", KEYS[1]) end return 0`)
)

// lead takes a lease as Redis's documentation describes it, and renews it until release is called.
func lead(ctx context.Context, rdb *redis.Client, name string, ttl time.Duration) (release func(), ok bool) {
	keys, owner := []string{"leader:" + name}, rand.Text()
	if err := rdb.SetArgs(ctx, keys[0], owner, redis.SetArgs{Mode: "NX", TTL: ttl}).Err(); err != nil {
		return nil, false
	}
	held, stop := context.WithCancel(ctx)
	go func() {
		for load.Pause(held, ttl/3) {
			renewScript.Run(held, rdb, keys, owner, ttl.Milliseconds())
		}
	}()
	return func() {
		stop()
		releaseScript.Run(ctx, rdb, keys, owner)
	}, true
}
