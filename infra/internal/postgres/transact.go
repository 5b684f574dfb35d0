package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// durability is a setting that says whether COMMIT waits for the disk.
type durability string

const (
	// A stricter setting, such as remote_apply, stays as it is.
	durable durability = `CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`
	// Each use says why losing the transaction is harmless.
	asynchronous durability = `set_config('synchronous_commit', 'off', true)`
	// undecided is for a transaction that runs a job's statements, and so ends in durableSQL.
	undecided durability = ""

	durableSQL = `SELECT ` + string(durable)
)

// transact runs the statements that fill adds as one transaction, in one round trip.
func (s *Store) transact(ctx context.Context, d durability, args pgx.NamedArgs, fill func(*batch)) error {
	return s.withConn(ctx, func(conn *pgx.Conn) error {
		b := s.newBatch(args)
		b.begin(conn, d) // a worker that stops reading a long reply would keep its locks
		fill(b)
		b.add(`COMMIT`)
		return refusal(conn.SendBatch(ctx, &b.Batch).Close())
	})
}

// begin opens a transaction that cannot outlast the store's limit.
// The isolation level is spelled out, because each check must see what committed before it began.
func (b *batch) begin(conn *pgx.Conn, d durability) {
	b.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	b.Queue(settingsSQL(settings{conn.PgConn().ParameterStatus("server_version"), b.store.TransactionLimit, d}))
}

type settings struct {
	server     string // its version
	limit      time.Duration
	durability durability
}

// settingsSQL has PostgreSQL end the transaction of a worker that freezes inside it.
// Before version 17 it can only do so while the transaction is idle. Neither
// setting ends a backend that is stuck sending a long result; tcp_user_timeout does.
//
// It is a query and not SET, because the first query fixes the isolation level:
// a job that raised it would have its authority rechecked on an old snapshot.
var settingsSQL = memo(func(s settings) string {
	major, _ := strconv.Atoi(s.server[:len(s.server)-len(strings.TrimLeft(s.server, "0123456789"))])
	timeout := "transaction_timeout"
	if major < 17 {
		timeout = "idle_in_transaction_session_timeout"
	}
	sql := fmt.Sprintf("SELECT set_config('%s', '%[2]dms', true), set_config('tcp_user_timeout', '%[2]dms', true)", timeout, s.limit.Milliseconds())
	if s.durability != undecided {
		sql += ",\n       " + string(s.durability)
	}
	return sql
})

// walkIndexSQL goes before a query for the head of a queue. Statistics about a queue are always out of date,
// and a planner that expects one row would sort the whole backlog. It lasts for the transaction, which is ours alone.
const walkIndexSQL = `SELECT set_config('enable_sort', 'off', true), set_config('enable_seqscan', 'off', true),
       set_config('plan_cache_mode', 'force_generic_plan', true), set_config('jit', 'off', true)`
