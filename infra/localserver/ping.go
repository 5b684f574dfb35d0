package localserver

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/infra/internal/postgresurl"
	"github.com/jobsafety/jobsafety/infra/internal/redisurl"
)

const pingLimit = 5 * time.Second

func pingPostgres(ctx context.Context, url string) error {
	config, err := postgresurl.Parse(url)
	if err != nil {
		return err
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
	address, err := redisurl.Parse(url)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, pingLimit)
	defer cancel()
	_, err = address.Version(ctx)
	return err
}
