package redislease_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/faultnet"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func evictionWarning(ctx context.Context, client redis.UniversalClient) string {
	var log strings.Builder
	redislease.WarnOfEviction(ctx, client, slog.New(slog.NewTextHandler(&log, nil)))
	return log.String()
}

func TestOnlyARedisThatEvictsIsWarnedOf(t *testing.T) {
	ctx := t.Context()
	servers, err := localserver.Start(ctx, localserver.Options{DatabaseURL: servertest.Shared(t).DatabaseURL})
	et.Must(t, err)
	defer servers.Close()
	options, err := redis.ParseURL(servers.RedisURL)
	et.Must(t, err)
	client := redis.NewClient(options)
	defer client.Close()

	for _, c := range []struct {
		limit, policy string
		warns         bool
	}{
		{"0", "allkeys-lru", false},
		{"1gb", "noeviction", false},
		{"1gb", "volatile-ttl", true},
		{"1gb", "allkeys-lru", true},
	} {
		et.Must(t, client.Do(ctx, "CONFIG", "SET", "maxmemory", c.limit, "maxmemory-policy", c.policy).Err())
		et.Want(t, c.limit+" with "+c.policy, strings.Contains(evictionWarning(ctx, client), "maxmemory_policy="+c.policy), c.warns)
	}

	et.Must(t, client.Do(ctx, "ACL", "SETUSER", "default", "-config").Err())
	et.Want(t, "a warning without CONFIG", strings.Contains(evictionWarning(ctx, client), "noeviction"), true)
	et.Must(t, client.Do(ctx, "ACL", "SETUSER", "default", "-info").Err())
	et.Want(t, "the warning without INFO", evictionWarning(ctx, client), "")
}

func TestTheEvictionCheckDoesNotWaitForASilentRedis(t *testing.T) {
	network := faultnet.New(t)
	client := et.New(t).NewRedis(func(o *redis.Options) {
		o.Dialer, o.ReadTimeout, o.ContextTimeoutEnabled = network.Dial, -1, false
	})
	network.BlackHole()
	et.Want(t, "the warning", evictionWarning(t.Context(), client), "")
}
