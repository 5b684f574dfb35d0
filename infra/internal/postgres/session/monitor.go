package session

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
)

const (
	// probeWait is how long a probe waits for the pool before it looks for the cause.
	probeWait = 250 * time.Millisecond
	// lossWait is how long the pool may take to count a connection that has broken.
	lossWait = 250 * time.Millisecond
)

// Monitor watches the service's pool for the engine.
type Monitor struct{ Pool *pgxpool.Pool }

var _ engine.Monitor = Monitor{}

// Probe implements [engine.Monitor].
func (m Monitor) Probe(ctx context.Context) error {
	wait, done := context.WithTimeout(ctx, probeWait)
	defer done()
	pooled, err := m.Pool.Acquire(wait)
	if err != nil {
		_, err, _ = stateOf(m.Pool).inspections.Do("", func() (any, error) { return nil, m.inspect(ctx) })
		return err
	}
	defer pooled.Release()
	if err = pooled.Ping(ctx); err == nil && (&Conn{Conn: pooled.Conn()}).ReadOnly() {
		_ = pooled.Conn().Close(ctx)
		return errors.New("the server is read-only")
	}
	return err
}

// inspect asks, on a connection of its own, why the pool gives none. A pool that is
// busy with slow queries is well: a job that was stopped for them would never finish.
func (m Monitor) inspect(ctx context.Context) error {
	config := m.Pool.Config()
	size := config.MaxConns
	config.MaxConns, config.MinConns, config.MinIdleConns = 1, 0, 0
	own, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	defer func() { go own.Close() }() // it waits for a connection that does not answer

	var idle int32
	switch err := own.QueryRow(ctx, idleTransactionsSQL, probeWait.Seconds()).Scan(&idle); {
	case Code(err) != "" && exhausted(m.Pool): // the server is up, and perhaps allows no more connections
		return nil
	case err == nil && idle >= size && exhausted(m.Pool):
		return fmt.Errorf("all %d connections of the pool are held by idle transactions", size)
	default:
		return err
	}
}

// PostgreSQL does not know pools, so this counts the sessions that look like ours.
const idleTransactionsSQL = `SELECT count(*)::int FROM pg_stat_activity other, pg_stat_activity own
 WHERE own.pid = pg_backend_pid() AND other.state LIKE 'idle in transaction%'
   AND other.state_change < pg_catalog.clock_timestamp() - make_interval(secs => $1)
   AND (other.datid, other.usesysid, other.application_name, other.client_addr)
       IS NOT DISTINCT FROM (own.datid, own.usesysid, own.application_name, own.client_addr)`

// Watch implements [engine.Monitor].
func (m Monitor) Watch() func(context.Context, error) bool {
	lostBefore := m.lost()
	return func(ctx context.Context, err error) bool {
		if refused, ok := errors.AsType[*pgconn.ConnectError](err); ok {
			ours := m.Pool.Config().ConnConfig
			return refused != nil && refused.Config != nil &&
				refused.Config.Host == ours.Host && refused.Config.Port == ours.Port && refused.Config.Database == ours.Database
		}
		return ServerTrouble(err) || BrokenStream(err) && m.loses(ctx, lostBefore)
	}
}

// ServerTrouble reports whether PostgreSQL raised err because of its own state, or the connection's.
func ServerTrouble(err error) bool {
	raised, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || raised == nil {
		return false
	}
	switch raised.Code {
	case "57P01", "57P02", "57P03", "57P05", // shut down, crashed, starting, ended an idle session
		"53100", "53300", "58030", // disk full, too many connections, I/O error
		"26000", "42P05": // a prepared statement is missing, or is there already
		return true
	case "0A000": // a prepared statement from before a migration
		return raised.Routine == "RevalidateCachedQuery"
	}
	return strings.HasPrefix(raised.Code, "08")
}

// BrokenStream reports whether err could be that of a broken connection. It does not say to what.
func BrokenStream(err error) bool {
	if _, http := errors.AsType[*url.Error](err); http {
		return false
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, driver.ErrBadConn)
}

// loses reports whether the pool has lost a connection since it had lost before, or does so now.
func (m Monitor) loses(ctx context.Context, before int64) bool {
	ctx, done := context.WithTimeout(ctx, lossWait)
	defer done()
	if err := m.Pool.Ping(ctx); err != nil && ctx.Err() == nil {
		return true
	}
	for m.lost() <= before {
		select {
		case <-ctx.Done():
			return m.lost() > before
		case <-time.After(lossWait / 25):
		}
	}
	return true
}

// lost counts the connections that the pool has dropped or failed to make, other than for their age.
func (m Monitor) lost() int64 {
	stat := m.Pool.Stat()
	return stat.NewConnsCount() - int64(stat.TotalConns()) - stat.MaxLifetimeDestroyCount() - stat.MaxIdleDestroyCount()
}
