package redisurl

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// Version fails if Redis is down. It dials afresh, because go-redis goes on refusing for a while after failed dials.
func (a Address) Version(ctx context.Context) (string, error) {
	client := a.NewClient()
	defer client.Close()
	if nodes, ok := client.(*redis.ClusterClient); ok {
		return clusterVersion(ctx, nodes)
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

// clusterVersion takes the word of any master that the cluster is up, since one that has been replaced may stay listed.
func clusterVersion(ctx context.Context, nodes *redis.ClusterClient) (string, error) {
	var found atomic.Pointer[string]
	err := nodes.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
		if strings.Contains(master.ClusterInfo(ctx).Val(), "cluster_state:fail") {
			return errClusterDown
		}
		v, err := version(ctx, master)
		if err == nil {
			found.Store(&v)
		}
		return err
	})
	if v := found.Load(); v != nil {
		return *v, nil
	}
	return "", cmp.Or(err, errClusterDown)
}

var errClusterDown = errors.New("the cluster is down: some slots have no master")
