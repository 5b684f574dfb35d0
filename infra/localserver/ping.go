package localserver

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	goredis "github.com/redis/go-redis/v9"
)

const pingLimit = 5 * time.Second

// The drivers' own parse errors can quote the URL, password included, so
// these stand in for them.
var (
	errDatabaseURL = errors.New("the URL is not of the form postgres://user:password@host:5432/database")
	errRedisURL    = errors.New("the URL is not of the form redis://:password@host:6379/0")
)

func pingPostgres(ctx context.Context, url string) error {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return errDatabaseURL
	}
	ctx, cancel := context.WithTimeout(ctx, pingLimit)
	defer cancel()
	conn, err := pgconn.ConnectConfig(ctx, &config.ConnConfig.Config)
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

func pingRedis(ctx context.Context, url string) error {
	options, err := goredis.ParseURL(url)
	if err != nil {
		return errRedisURL
	}
	ctx, cancel := context.WithTimeout(ctx, pingLimit)
	defer cancel()

	// go-redis retries a failed dial and logs it to stderr, so knock first.
	conn, err := new(net.Dialer).DialContext(ctx, options.Network, options.Addr)
	if err != nil {
		return err
	}
	_ = conn.Close()

	options.ContextTimeoutEnabled = true
	options.MaxRetries = -1
	client := goredis.NewClient(options)
	return errors.Join(client.Ping(ctx).Err(), client.Close())
}
