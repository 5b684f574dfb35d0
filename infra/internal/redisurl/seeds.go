package redisurl

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/redis/go-redis/v9"
)

// dialLimit is go-redis's own default.
const dialLimit = 5 * time.Second

// seeds has options for each server that the URL names.
func (a Address) seeds() (seeds []redis.Options) {
	switch a.mode {
	case sentinel:
		for _, addr := range a.failover.SentinelAddrs {
			seeds = append(seeds, redis.Options{
				Network: "tcp", Addr: addr, TLSConfig: a.tls(), Username: a.failover.SentinelUsername, Password: a.failover.SentinelPassword,
			})
		}
	case cluster:
		for _, addr := range a.cluster.Addrs {
			seeds = append(seeds, redis.Options{
				Network: "tcp", Addr: addr, TLSConfig: a.tls(), Username: a.cluster.Username, Password: a.cluster.Password,
			})
		}
	default:
		seeds = append(seeds, *a.single)
	}
	return seeds
}

// askSeeds returns the first good answer, so that a silent host holds nothing up. ctx must have a deadline.
func (a Address) askSeeds(ctx context.Context, ask func(context.Context, *redis.Client) (string, error)) (string, error) {
	type answer struct {
		text string
		err  error
	}
	seeds := a.seeds()
	answers := make(chan answer, len(seeds))
	for _, seed := range seeds {
		go func() {
			seed.DB, seed.ContextTimeoutEnabled, seed.MaxRetries, seed.DialerRetries = 0, true, -1, 1 // only some servers have SELECT
			client := redis.NewClient(&seed)
			defer client.Close()
			text, err := ask(ctx, client)
			if err != nil {
				err = fmt.Errorf("%s: %w", seed.Addr, a.explain(err))
			}
			answers <- answer{text, err}
		}()
	}
	var failures []error
	for range seeds {
		got := <-answers
		if got.err == nil {
			return got.text, nil
		}
		failures = append(failures, got.err)
	}
	return "", errors.Join(failures...)
}

// dialAwake connects only to a server that is running: a frozen one still accepts. go-redis asks
// all Sentinels at once, and after the first answer gives up the others' dials but waits for their replies.
func dialAwake(config *tls.Config, limit time.Duration) func(ctx context.Context, network, addr string) (net.Conn, error) {
	dial := redis.NewDialer(&redis.Options{TLSConfig: config})
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		ctx, done := context.WithTimeout(ctx, cmp.Or(max(limit, 0), dialLimit))
		defer done()
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
		if err = ping(conn); !keep() || err != nil {
			_ = conn.Close()
			return nil, errors.Join(ctx.Err(), err)
		}
		return conn, nil
	}
}

// ping takes any one line for an answer, since before AUTH it is a refusal.
func ping(conn net.Conn) error {
	const maxReply = 1024
	_, err := io.WriteString(conn, "*1\r\n$4\r\nPING\r\n")
	if err == nil {
		_, err = bufio.NewReaderSize(conn, maxReply).ReadSlice('\n')
	}
	return err
}
