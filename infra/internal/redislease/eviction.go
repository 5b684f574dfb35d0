package redislease

import (
	"context"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"
)

// evictionLimit is how long a start waits to learn whether Redis evicts.
const evictionLimit = 2 * time.Second

// WarnOfEviction logs a warning for each master that drops keys when it is full. It asks with INFO,
// since managed services forbid CONFIG, and is silent about a server that does not tell within 2 seconds.
func WarnOfEviction(ctx context.Context, client redis.UniversalClient, log *slog.Logger) {
	ctx, done := context.WithTimeout(ctx, evictionLimit)
	defer done()
	go func() { // apart, because the client may ignore deadlines
		defer done()
		if cluster, ok := client.(*redis.ClusterClient); ok {
			_ = cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
				warnIfEvicting(ctx, master, log.With("node", master.Options().Addr))
				return nil
			})
			return
		}
		warnIfEvicting(ctx, client, log)
	}()
	<-ctx.Done()
}

func warnIfEvicting(ctx context.Context, server redis.UniversalClient, log *slog.Logger) {
	info := redis.NewInfoCmd(ctx, "info", "memory")
	if server.Process(ctx, info) != nil || ctx.Err() != nil {
		return
	}
	// Without a limit no policy applies. Some services hide the limit, and do have one.
	limit, policy := info.Item("Memory", "maxmemory"), info.Item("Memory", "maxmemory_policy")
	if limit == "0" || policy == "" || policy == "noeviction" {
		return
	}
	log.WarnContext(ctx, "Redis may evict keys; set maxmemory-policy to noeviction. Commits stay safe, but an evicted lease "+
		"lets a job run twice and wastes one run. An evicted counter heals from PostgreSQL",
		"maxmemory", limit, "maxmemory_policy", policy)
}
