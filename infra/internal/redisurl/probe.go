package redisurl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Version returns Redis's version, or why the address cannot be used. One of its hosts answering is enough.
// It dials afresh, because go-redis goes on refusing for a while after failed dials. ctx must have a deadline.
func (a Address) Version(ctx context.Context) (string, error) {
	ctx, done := context.WithCancel(ctx)
	defer done()
	type answer struct {
		host, version string
		err           error
	}
	answers := make(chan answer, len(a.hosts))
	for _, host := range a.hosts {
		go func() {
			version, err := a.ask(ctx, host)
			answers <- answer{host, version, err}
		}()
	}
	var failures []error
	for range a.hosts {
		got := <-answers
		if got.err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", got.host, got.err))
		} else if err := a.pingMaster(ctx, got.host); err != nil {
			return "", fmt.Errorf("%s answers, but leads to no master that does: %w", got.host, err)
		} else {
			return got.version, nil
		}
	}
	return "", errors.Join(failures...)
}

// ask checks that one host is what the URL says, and returns its version.
func (a Address) ask(ctx context.Context, host string) (string, error) {
	node := a.nodeClient(host)
	defer node.Close()
	if err := node.Ping(ctx).Err(); redis.IsAuthError(err) && a.mode == sentinel {
		return "", fmt.Errorf("%w; a Sentinel's own credentials go in the options sentinel_username and sentinel_password", err)
	} else if err != nil {
		return "", err
	}
	hello := redis.NewMapStringInterfaceCmd(ctx, "hello")
	_ = node.Process(ctx, hello) // a proxy may not know it, and is taken at the URL's word
	says := func(field string) string { text, _ := hello.Val()[field].(string); return text }

	switch found := mode(says("mode")); {
	case forms[found] != "" && found != a.mode:
		return "", fmt.Errorf("this server's mode is %s, so write %s%s", found, a.scheme, forms[found])
	case a.mode == standalone && says("role") == "replica":
		return "", errors.New("this is a replica, which takes no writes; name the master, or its Sentinels with redis+sentinel://")
	case a.mode == cluster && strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:fail"):
		return "", errors.New("some slots have no master")
	}
	if says("server") == "valkey" {
		return says("version") + " (Valkey)", nil
	}
	return cmp.Or(says("version"), "unknown"), nil
}

// nodeClient speaks to that host alone.
func (a Address) nodeClient(host string) *redis.Client {
	var o redis.Options
	switch a.mode {
	case sentinel:
		o = redis.Options{Addr: host, TLSConfig: a.failover.TLSConfig, Username: a.failover.SentinelUsername, Password: a.failover.SentinelPassword}
	case cluster:
		o = redis.Options{Addr: host, TLSConfig: a.cluster.TLSConfig, Username: a.cluster.Username, Password: a.cluster.Password}
	default:
		o = *a.single
		o.DB = 0 // it may turn out to be a server that has no SELECT
	}
	o.ContextTimeoutEnabled, o.MaxRetries, o.DialerRetries = true, -1, 1
	return redis.NewClient(&o)
}

// pingMaster goes from host to where the keys are. On a cluster it is content with the master of one slot.
func (a Address) pingMaster(ctx context.Context, host string) error {
	if a.mode == standalone && a.single.DB == 0 {
		return nil
	}
	a.hosts = []string{host}
	client := a.NewClient()
	defer client.Close()
	nodes, ok := client.(*redis.ClusterClient)
	if !ok {
		return client.Ping(ctx).Err()
	}
	master, err := nodes.MasterForKey(ctx, "")
	if err != nil {
		return err
	}
	return master.Ping(ctx).Err()
}
