package session

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Ours sets what the engine's statements rely on, until the transaction ends. They wait for a
// lock for as long as the transaction may last, and pgx reads text in these formats only.
const Ours = `set_config('lock_timeout', '0', true), set_config('statement_timeout', '0', true),
       set_config('DateStyle', 'ISO', true), set_config('IntervalStyle', 'postgres', true), set_config('bytea_output', 'hex', true)`

// Begin queues the opening of a transaction that cannot outlast the limit, and evaluates also in it.
// It returns the statement whose row starts with the columns of also.
//
// The isolation level is spelled out, because each check must see what committed before it began.
// The rest is a query and not SET, because the first query fixes the isolation level:
// a job that raised it would have its authority rechecked on an old snapshot.
func (c *Conn) Begin(b *pgx.Batch, also string) *pgx.QueuedQuery {
	b.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	return b.Queue(`SELECT ` + also + ",\n       " + c.limitSQL())
}

// limitSQL has PostgreSQL end the transaction of a worker that freezes inside it.
// Before version 17 it can only do so while the transaction is idle. Neither
// setting ends a backend that is stuck sending a long result; tcp_user_timeout does.
func (c *Conn) limitSQL() string {
	version := c.PgConn().ParameterStatus("server_version")
	major, _ := strconv.Atoi(version[:len(version)-len(strings.TrimLeft(version, "0123456789"))])

	// A timer that the database's own setting has started is not restarted, unless it is stopped first.
	timeout := `set_config('transaction_timeout', '0', true), set_config('transaction_timeout', '%[1]dms', true)`
	if major < 17 {
		timeout = `set_config('idle_in_transaction_session_timeout', least(%[1]d, nullif(` + IdleLimit + `, 0))::text, true)`
	}
	return fmt.Sprintf(timeout+`, set_config('tcp_user_timeout', '%[1]dms', true)`, c.Limit.Milliseconds())
}

// IdleLimit is how many milliseconds the database lets a transaction stay idle, or 0 for no limit.
const IdleLimit = `(extract(epoch FROM current_setting('idle_in_transaction_session_timeout')::interval) * 1000)::int`
