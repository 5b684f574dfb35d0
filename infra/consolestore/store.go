// Package consolestore reads the production schema through sqlx, and makes an
// operator's audited changes to it. It never migrates. It is not API.
package consolestore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/health"
	"github.com/jobsafety/jobsafety/infra/backend"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

const (
	// timeLimit bounds all that one page reads, or one change.
	timeLimit = 6 * time.Second
	// listedNamespaces bounds the menu. Any other is reached by its link.
	listedNamespaces = 200

	codeCanceled        = "57014"
	codeUniqueViolation = "23505"
)

// limitsSQL has the server give up before the client does, so that no query outlives its page.
// Plans are made for their values, because a filter's best index depends on them.
const limitsSQL = `SELECT set_config('statement_timeout', '5s', true), set_config('idle_in_transaction_session_timeout', '10s', true),
       set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true), set_config('DateStyle', 'ISO', true)`

// Store implements [console.Store].
type Store struct {
	backend prober
	pool    *pgxpool.Pool
	db      *sqlx.DB
	redis   redis.UniversalClient
}

var _ console.Store = (*Store)(nil)

// Open connects only when asked to read. The caller must Close the Store.
func Open(ctx context.Context, servers *backend.Backend) (*Store, error) {
	pool, err := servers.NewPool(ctx, nil)
	if err != nil {
		return nil, err
	}
	return &Store{servers, pool, readThrough(pool), servers.NewRedis()}, nil
}

// Borrow returns a Store on a service's own clients, which it never closes. Pages take at most half of the pool.
func Borrow(pool *pgxpool.Pool, rdb redis.UniversalClient) *Store {
	db := readThrough(pool)
	db.SetMaxOpenConns(max(int(pool.Stat().MaxConns())/2, 1))
	return &Store{&clientProber{pool: pool, redis: rdb}, pool, db, rdb}
}

func readThrough(pool *pgxpool.Pool) *sqlx.DB {
	db := sqlx.NewDb(stdlib.OpenDBFromPool(pool), "pgx")
	db.MapperFunc(columnName)
	return db
}

// Health reports on both servers.
func (s *Store) Health(ctx context.Context) health.Report { return s.backend.Health(ctx) }

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// columnName turns NextTick into next_tick, which keeps tags out of the domain's types.
func columnName(field string) string {
	return strings.ToLower(wordStart.ReplaceAllString(field, "${1}_$2"))
}

// Close releases the connections of a Store from Open.
func (s *Store) Close() {
	_ = s.redis.Close()
	_ = s.db.Close()
	s.pool.Close()
}

// Read implements [console.Store].
func (s *Store) Read(ctx context.Context, namespace string, read func(context.Context, console.Reader) error) error {
	return s.read(ctx, namespace, func(ctx context.Context, r *reader) error { return read(ctx, r) })
}

func (s *Store) read(ctx context.Context, namespace string, read func(context.Context, *reader) error) error {
	return s.limited(ctx, func(ctx context.Context) error {
		redisUp := s.backend.Health(ctx)[1].Up() // before the transaction, since a probe may need a connection
		tx, err := s.db.BeginTxx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelReadCommitted})
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }() // it wrote nothing
		if _, err := tx.ExecContext(ctx, limitsSQL); err != nil {
			return err
		}
		r := &reader{store: s, tx: tx, redisUp: redisUp, jobs: map[string]*console.Job{}}
		if err := r.enter(ctx, namespace); err != nil {
			return err
		}
		return read(ctx, r)
	})
}

// limited runs use on a schema of the right version, and says whose fault a failure is.
func (s *Store) limited(ctx context.Context, use func(context.Context) error) error {
	if server := s.backend.Health(ctx)[0]; !server.Up() {
		return health.DownError{server}
	}
	limited, done := context.WithTimeout(ctx, timeLimit)
	defer done()
	err := s.checkSchema(limited)
	if err == nil {
		err = use(limited)
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	if server := s.backend.HealthSince(ctx, suspectSince(err))[0]; !server.Up() {
		return keepDoubt(err, health.DownError{server})
	}
	if hasCode(err, codeCanceled) || limited.Err() != nil {
		return keepDoubt(err, console.ErrTooSlow)
	}
	return err
}

// keepDoubt replaces err by its cause, and still says so if a change may have been made.
func keepDoubt(err, cause error) error {
	if _, uncertain := errors.AsType[console.UncertainError](err); uncertain {
		return console.UncertainError{Cause: cause}
	}
	return cause
}

// suspectSince asks for a fresh probe unless err is an answer, which only a live server gives.
func suspectSince(err error) time.Time {
	for _, answer := range []error{console.ErrNotMigrated, console.ErrNewerSchema, console.ErrEmpty, console.ErrNotFound, console.ErrStale} {
		if errors.Is(err, answer) {
			return time.Time{}
		}
	}
	return time.Now()
}

// checkSchema asks every time, so that a migration needs no restart.
func (s *Store) checkSchema(ctx context.Context) (err error) {
	for range s.pool.Stat().IdleConns() + 1 { // each may date from before a restart, and is closed once it fails
		switch err = postgres.CheckSchema(ctx, s.pool, postgres.Production); {
		case errors.Is(err, postgres.ErrNotMigrated):
			return console.ErrNotMigrated
		case errors.Is(err, postgres.ErrNewerSchema):
			return console.ErrNewerSchema
		case err == nil, ctx.Err() != nil:
			return err
		}
	}
	return err
}

func (s *Store) engineStore(namespace string) *postgres.Store {
	return &postgres.Store{Pool: s.pool, Schema: postgres.Production, Namespace: namespace, TransactionLimit: timeLimit}
}

func hasCode(err error, code string) bool {
	raised, ok := errors.AsType[*pgconn.PgError](err)
	return ok && raised.Code == code
}

// reader implements [console.Reader] in one read-only transaction.
type reader struct {
	store   *Store
	tx      *sqlx.Tx
	scope   console.Scope
	redisUp bool
	jobs    map[string]*console.Job // by ID, those that lists have read
}

func (r *reader) Scope() console.Scope { return r.scope }

func (r *reader) enter(ctx context.Context, wanted string) error {
	var rows []struct {
		Namespace string
		Now       time.Time
	}
	err := r.tx.SelectContext(ctx, &rows, `SELECT namespace, now() AS now FROM jobsafety.namespaces
 ORDER BY namespace = $1 DESC, namespace = $2 DESC, namespace LIMIT $3`, wanted, postgres.DefaultNamespace, listedNamespaces)
	switch {
	case err != nil:
		return err
	case len(rows) == 0:
		return console.ErrEmpty
	case wanted != "" && rows[0].Namespace != wanted:
		return notFound("namespace", wanted)
	}
	r.scope = console.Scope{Namespace: rows[0].Namespace, Now: rows[0].Now}
	for _, row := range rows {
		r.scope.Namespaces = append(r.scope.Namespaces, row.Namespace)
	}
	slices.Sort(r.scope.Namespaces)
	return nil
}

func notFound(kind, name string) error {
	return fmt.Errorf("the %s “%.200s” %w", kind, name, console.ErrNotFound)
}
