package redisurl

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Version fails if Redis is down. It dials afresh, because go-redis goes on refusing for a while
// after failed dials. ctx must have a deadline.
func (a Address) Version(ctx context.Context) (string, error) {
	if a.mode == cluster {
		return a.askSeeds(ctx, clusterVersion)
	}
	client := a.NewClient()
	defer client.Close()
	hello := redis.NewMapStringInterfaceCmd(ctx, "hello")
	if a.mode == standalone && client.Process(ctx, hello) == nil && hello.Val()["role"] == "replica" { // as after a failover
		return "", errReplica
	}
	return version(ctx, client)
}

func version(ctx context.Context, server redis.UniversalClient) (string, error) {
	if err := server.Ping(ctx).Err(); err != nil {
		return "", err
	}
	info := redis.NewInfoCmd(ctx, "info", "server")
	_ = server.Process(ctx, info) // an ACL may forbid it
	if valkey := info.Item("Server", "valkey_version"); valkey != "" {
		return valkey + " (Valkey)", nil // its redis_version stays at 7.2.4
	}
	return cmp.Or(info.Item("Server", "redis_version"), "unknown"), nil
}

// clusterVersion takes a node's word for whether the cluster is up.
func clusterVersion(ctx context.Context, node *redis.Client) (string, error) {
	if strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:fail") {
		return "", errors.New("some slots have no master")
	}
	return version(ctx, node)
}
