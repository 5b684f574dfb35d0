package drillrun

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/infra/drillrun/internal/load"
	"github.com/jobsafety/jobsafety/infra/harness/provider"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/localserver"
)

// servers are one drill's servers, and its own direct connections to them.
type servers struct {
	local          *localserver.Servers
	pool           *pgxpool.Pool
	redis          *redis.Client
	authority      jobs.Authority
	careful, blind *provider.Server
	sockets        string
	closers        []func()
}

// open leaves what it has opened to close, even if it fails.
func (s *servers) open(ctx context.Context, progress io.Writer) (err error) {
	if s.local, err = localserver.Start(ctx, localserver.Options{Progress: progress}); err != nil {
		return withOwnAdvice(err)
	}
	if s.sockets, err = s.local.SocketDir(); err != nil {
		return err
	}
	for _, p := range []**provider.Server{&s.careful, &s.blind} {
		if *p, err = provider.Start(ctx); err != nil {
			return err
		}
		s.closers = append(s.closers, (*p).Close)
	}
	s.blind.IgnoreKeys()

	s.redis = redis.NewClient(&redis.Options{Network: "unix", Addr: strings.TrimPrefix(s.local.RedisURL, "unix://")})
	s.closers = append(s.closers, func() { _ = s.redis.Close() })
	if s.pool, err = pgxpool.New(ctx, s.local.DatabaseURL); err != nil {
		return err
	}
	s.closers = append(s.closers, s.pool.Close)
	return s.prepare(ctx)
}

// withOwnAdvice replaces the advice to use a running server, which a drill cannot.
func withOwnAdvice(err error) error {
	missing, ok := errors.AsType[*localserver.NoProgramsError](err)
	if !ok {
		return err
	}
	return fmt.Errorf("%w\nThe drill crashes its servers, so it must start its own. Install them (%s), or run the drill outside "+
		"a container: go run ./cmd/jobsafety drill", missing.Cause, strings.Join(missing.Install, ", or "))
}

func (s *servers) prepare(ctx context.Context) error {
	if err := jobs.Migrate(ctx, s.pool); err != nil {
		return err
	}
	if _, err := s.pool.Exec(ctx, load.Schema); err != nil {
		return err
	}
	if _, err := s.pool.Exec(ctx, `INSERT INTO counters (number) SELECT generate_series(1, $1::integer)`, drill.Counters); err != nil {
		return err
	}
	// This client never runs. It changes tenants and rollout markers, as a service's other code would.
	client, err := jobs.New(s.pool, s.redis, jobs.Config{Providers: map[string]jobs.Provider{load.Blind: jobs.Webhook{URL: "http://" + s.blind.Address()}}})
	if err != nil {
		return err
	}
	s.authority = client.Authority(s.pool)
	for _, tenant := range drill.Tenants() {
		if err := s.authority.SetTenant(ctx, tenant, true); err != nil {
			return err
		}
	}
	return nil
}

func (s *servers) close() error {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
	if s.local == nil {
		return nil
	}
	return s.local.Close()
}
