// Package redisurl turns the command's --redis-url into clients: of one server,
// of the master that Sentinels name, or of a cluster. Its errors never repeat a password.
package redisurl

import (
	"cmp"
	"slices"

	"github.com/redis/go-redis/v9"
)

// mode is how a server runs, in the words of its answer to HELLO.
type mode string

const (
	standalone mode = "standalone"
	sentinel   mode = "sentinel"
	cluster    mode = "cluster"
)

const (
	// poolSize bounds a client's connections to each server.
	poolSize = 64
	// retries is low because an outage should be reported, not waited out.
	retries = 1
	// bufferSize fits a command or a reply. At go-redis's 32 KiB, a full pool would hold 4 MiB.
	bufferSize = 4 << 10
)

// Address is a parsed URL. Of its options, only those of its mode are set.
type Address struct {
	scheme   string // redis or rediss
	mode     mode
	hosts    []string
	single   *redis.Options
	failover *redis.FailoverOptions
	cluster  *redis.ClusterOptions
}

// NewClient returns a client that heeds deadlines, and that the caller must close.
func (a Address) NewClient() redis.UniversalClient {
	switch a.mode {
	case sentinel:
		o := *a.failover
		o.SentinelAddrs = slices.Clone(a.hosts)
		o.ContextTimeoutEnabled, o.PoolSize, o.MaxRetries, o.DialerRetries = true, poolSize, retries, retries
		o.ReadBufferSize, o.WriteBufferSize = cmp.Or(o.ReadBufferSize, bufferSize), cmp.Or(o.WriteBufferSize, bufferSize)
		return redis.NewFailoverClient(&o)
	case cluster:
		o := *a.cluster // it retries as it follows redirects, up to MaxRedirects
		o.Addrs = slices.Clone(a.hosts)
		o.ContextTimeoutEnabled, o.PoolSize, o.DialerRetries = true, poolSize, retries
		o.ReadBufferSize, o.WriteBufferSize = cmp.Or(o.ReadBufferSize, bufferSize), cmp.Or(o.WriteBufferSize, bufferSize)
		return redis.NewClusterClient(&o)
	default:
		o := *a.single
		o.ContextTimeoutEnabled, o.PoolSize, o.MaxRetries, o.DialerRetries = true, poolSize, retries, retries
		o.ReadBufferSize, o.WriteBufferSize = cmp.Or(o.ReadBufferSize, bufferSize), cmp.Or(o.WriteBufferSize, bufferSize)
		return redis.NewClient(&o)
	}
}
