package sandbox

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// labSchema creates the lab's tables only when a run needs them. The database may
// be a service's, whose owner came for the console and wants nothing added.
type labSchema struct {
	pool     *pgxpool.Pool
	mu       sync.Mutex // so that callers wait here, and not each on a connection
	migrated atomic.Bool
}

// ensure creates or upgrades the schema, once.
func (s *labSchema) ensure(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.migrated.Load() {
		return nil
	}
	err := postgres.Migrate(ctx, s.pool, postgres.Lab)
	s.migrated.Store(err == nil)
	return err
}

// exists reports whether any lab has created the schema, and if so brings it up to date.
func (s *labSchema) exists(ctx context.Context) (found bool, err error) {
	if s.migrated.Load() {
		return true, nil
	}
	if err = s.pool.QueryRow(ctx, `SELECT to_regnamespace($1) IS NOT NULL`, string(postgres.Lab)).Scan(&found); !found {
		return false, err
	}
	return true, s.ensure(ctx)
}
