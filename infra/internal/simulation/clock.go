package simulation

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
)

// clockSQL replaces PostgreSQL's clock in one database. The built-in functions are renamed,
// so whatever is created or prepared afterwards gets the new ones, whatever its search path.
const clockSQL = `
CREATE SEQUENCE public.clock;
ALTER FUNCTION pg_catalog.now() RENAME TO real_now;
ALTER FUNCTION pg_catalog.clock_timestamp() RENAME TO real_clock_timestamp;
ALTER FUNCTION pg_catalog.statement_timestamp() RENAME TO real_statement_timestamp;
ALTER FUNCTION pg_catalog.transaction_timestamp() RENAME TO real_transaction_timestamp;
CREATE FUNCTION pg_catalog.now() RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
BEGIN RETURN timestamptz 'epoch' + pg_sequence_last_value('public.clock') * interval '1 microsecond'; END $$;
CREATE FUNCTION pg_catalog.clock_timestamp() RETURNS timestamptz RETURN now();
CREATE FUNCTION pg_catalog.statement_timestamp() RETURNS timestamptz RETURN now();
CREATE FUNCTION pg_catalog.transaction_timestamp() RETURNS timestamptz RETURN now();
SELECT setval('public.clock', 1)`

// ageLua takes milliseconds off the life of every key that has a limit.
const ageLua = `for _, key in ipairs(redis.call('KEYS', '*')) do
  local left = redis.call('PTTL', key)
  if left >= 0 then redis.call('PEXPIRE', key, left - ARGV[1]) end
end
return 0`

// clock makes both servers follow the bubble's time. PostgreSQL's clock also skips the hours in which
// nothing happens, since replicas would spend them polling. Redis's does not, as leases would be renewed.
type clock struct {
	postgres *pgx.Conn
	redis    *redis.Client
	fail     func(error)

	mu        sync.Mutex
	ahead     time.Duration // of the bubble's time
	told      time.Time     // to PostgreSQL
	agedUntil time.Time     // in the bubble's time
}

// now is the time by PostgreSQL's clock.
func (c *clock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.read()
}

func (c *clock) read() time.Time { return time.Now().Add(c.ahead).UTC().Truncate(time.Microsecond) }

// skipTo does nothing if t has passed.
func (c *clock) skipTo(t time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ahead += max(t.Sub(c.read()), 0)
}

// updatePostgres comes before each request to PostgreSQL.
func (c *clock) updatePostgres() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := c.read(); !now.Equal(c.told) {
		_, err := c.postgres.Exec(context.Background(), `SELECT setval('public.clock', $1)`, now.UnixMicro())
		c.told = now
		c.fail(err)
	}
}

// updateRedis comes before each request to Redis.
func (c *clock) updateRedis() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if passed := time.Since(c.agedUntil); passed >= time.Millisecond {
		c.agedUntil = time.Now()
		c.fail(c.redis.Eval(context.Background(), ageLua, nil, passed.Milliseconds()).Err())
	}
}

// pass lets d go by in the bubble, and reports whether ctx lasted that long.
func pass(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
