package session

import (
	"bytes"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Durable has COMMIT wait for the disk. A stricter setting, such as remote_apply,
// stays as it is. It also lets through the warning that [Conn.Commit] looks for.
const Durable = `CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END,
       set_config('client_min_messages', 'warning', true)`

// ErrUnconfirmed means that a transaction has committed on this server, and perhaps on no other.
var ErrUnconfirmed = fmt.Errorf("%w: COMMIT gave a warning, as it does when its wait for a standby is cancelled", engine.ErrStoreUnavailable)

// Commit queues COMMIT. If its wait for a synchronous standby is cancelled, by whomever,
// PostgreSQL reports success with a warning. The statement then fails with [ErrUnconfirmed].
//
// pgx gives warnings only to a handler in the pool's configuration, which is the
// service's. The protocol's trace is the one other place where they can be seen.
func (c *Conn) Commit(b *pgx.Batch) *pgx.QueuedQuery {
	commit := b.Queue(`COMMIT`)
	commit.Fn = func(results pgx.BatchResults) error {
		var reply bytes.Buffer
		c.PgConn().Frontend().Trace(&reply, pgproto3.TracerOptions{SuppressTimestamps: true})
		_, err := results.Exec()
		if !c.IsClosed() { // otherwise pgx is using it in another goroutine
			c.PgConn().Frontend().Untrace()
		}
		if err == nil && bytes.Contains(reply.Bytes(), []byte("NoticeResponse")) {
			return ErrUnconfirmed
		}
		return err
	}
	return commit
}
