package redisurl

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"
)

var errReplica = errors.New("this is a replica, which takes no writes; name the master, or its Sentinels with redis+sentinel://")

// Check says why the address cannot be used, and what to write instead. One of its hosts
// answering is enough. ctx must have a deadline.
func (a Address) Check(ctx context.Context) error {
	seed, err := a.askSeeds(ctx, func(ctx context.Context, client *redis.Client) (string, error) {
		return client.Options().Addr, a.greet(ctx, client)
	})
	if err != nil {
		return err
	}
	if err = a.reachKeys(ctx, seed); err != nil && a.mode != standalone {
		return fmt.Errorf("%s answers, but not the master that it names: %w", seed, a.explain(err))
	}
	return err
}

func (a Address) greet(ctx context.Context, client *redis.Client) error {
	// go-redis logs a failed dial to stderr, so knock first.
	seed := client.Options()
	conn, err := seed.Dialer(ctx, seed.Network, seed.Addr)
	if err != nil {
		return err
	}
	_ = conn.Close()

	if err := client.Ping(ctx).Err(); redis.IsAuthError(err) && a.mode == sentinel {
		return fmt.Errorf("%w; a Sentinel's own credentials go in the options sentinel_username and sentinel_password", err)
	} else if err != nil {
		return err
	}

	hello := redis.NewMapStringInterfaceCmd(ctx, "hello")
	_ = client.Process(ctx, hello) // a proxy may not know it, and is taken at the URL's word
	if found, _ := hello.Val()["mode"].(string); forms[mode(found)] != "" && mode(found) != a.mode {
		return a.wrongMode(mode(found))
	}
	if a.mode == standalone && hello.Val()["role"] == "replica" {
		return errReplica
	}
	if a.mode != sentinel {
		return nil
	}
	err = client.Do(ctx, "sentinel", "get-master-addr-by-name", a.failover.MasterName).Err()
	if errors.Is(err, redis.Nil) {
		return fmt.Errorf("this Sentinel knows no master named %q", a.failover.MasterName)
	}
	return err
}

func (a Address) wrongMode(found mode) error {
	scheme := "redis"
	if a.tls() != nil {
		scheme = "rediss"
	}
	what := map[mode]string{standalone: "neither a Sentinel nor a node of a cluster", sentinel: "a Sentinel", cluster: "a node of a cluster"}
	return fmt.Errorf("this is %s, so write %s%s", what[found], scheme, forms[found])
}

// reachKeys goes where the keys are, as a client will. On a cluster it is content with the master of one slot.
func (a Address) reachKeys(ctx context.Context, seed string) error {
	if a.mode == cluster {
		options := *a.cluster
		options.Addrs, a.cluster = []string{seed}, &options
	}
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

// explain adds the likely cure to the errors of TLS, which name none.
func (a Address) explain(err error) error {
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	_, misnamed := errors.AsType[x509.HostnameError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	config := a.tls()
	switch {
	case untrusted:
		return fmt.Errorf("%w; give the authority that signed the server's certificate in the option tls_ca_cert_file", err)
	case misnamed:
		return fmt.Errorf("%w; give the name in the server's certificate in the option tls_server_name", err)
	case config == nil && hungUp:
		return fmt.Errorf("%w; if the server expects TLS, begin the URL with rediss", err)
	case config != nil && (notTLS || errors.Is(err, context.DeadlineExceeded)):
		return fmt.Errorf("%w; if the server does not speak TLS, begin the URL with redis", err)
	case config != nil && (hungUp || strings.Contains(err.Error(), "remote error: tls")):
		return fmt.Errorf("%w; the server may want a client certificate that it trusts, in the options tls_cert_file and tls_key_file", err)
	}
	return err
}
