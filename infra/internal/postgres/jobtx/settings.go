package jobtx

import (
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/infra/internal/postgres/session"
)

// A job may set a role, a search_path or timeouts, or switch triggers off. The engine's statements
// run with the identity that the pool gave the connection, and with settings of their own.
// What is to be put back waits in custom settings, at no round trip's cost.
const (
	saveIdentity = `set_config('jobsafety.pool', ARRAY[current_setting('session_replication_role'), current_setting('search_path'),
         current_setting('session_authorization'), current_setting('role')]::text, true)`

	// The job's deferred triggers run now, under its own role, and before we hold any lock.
	endJobSQL = `SET CONSTRAINTS ALL IMMEDIATE`

	// The identity is put back for the session, or a plain SET ROLE would stay on the pooled connection.
	takeOverSQL = `SELECT CASE WHEN current_setting('session_authorization') <> pool[3] THEN set_config('session_authorization', pool[3], false) END,
       CASE WHEN current_setting('role') <> pool[4] THEN set_config('role', pool[4], false) END,
       CASE WHEN current_setting('search_path') <> pool[2] THEN set_config('search_path', pool[2], false) END,
       CASE WHEN current_setting('session_replication_role') <> pool[1] THEN set_config('session_replication_role', pool[1], false) END,
       ` + session.Ours + `,
       ` + session.Durable + `
  FROM CAST(current_setting('jobsafety.pool') AS text[]) pool`

	// These two go around statements of ours that come before the job's.
	setAsideSQL = `SELECT set_config('jobsafety.aside', ARRAY[current_setting('lock_timeout'), current_setting('statement_timeout'),
         current_setting('DateStyle'), current_setting('IntervalStyle'), current_setting('bytea_output')]::text, true),
       ` + session.Ours
	putBackSQL = `SELECT set_config(name, value, true)
  FROM unnest('{lock_timeout,statement_timeout,DateStyle,IntervalStyle,bytea_output}'::text[],
              current_setting('jobsafety.aside')::text[]) aside (name, value)`
)

// begin queues the opening of the transaction.
func (tx *Tx) begin(b *pgx.Batch) {
	tx.conn.Begin(b, session.IdleLimit+", "+saveIdentity).Query(func(rows pgx.Rows) error {
		if !rows.Next() {
			return rows.Err()
		}
		var milliseconds int64
		columns := make([]any, len(rows.FieldDescriptions()))
		columns[0] = &milliseconds
		err := rows.Scan(columns...)
		tx.idleLimit = time.Duration(milliseconds) * time.Millisecond
		return err
	})
}

// changesSettings reports whether a statement openly changes a setting. A function can do so unseen.
func changesSettings(sql string) bool {
	first, _ := nextWord(sql)
	return first == "SET" || first == "RESET" || strings.Contains(sql, "set_config")
}

// mustTakeOverFirst reports whether takeOverSQL needs a round trip of its own. pgx prepares the
// statements that are new to a connection before it runs any, and so under the job's role.
func (tx *Tx) mustTakeOverFirst(ours *pgx.Batch) bool {
	mode := tx.conn.Mode()
	if mode == pgx.QueryExecModeExec || mode == pgx.QueryExecModeSimpleProtocol {
		return false
	}
	must, prepared := tx.changedSettings || mode == pgx.QueryExecModeDescribeExec, tx.statements().prepared
	for _, statement := range ours.QueuedQueries {
		if !prepared[statement.SQL] {
			must, prepared[statement.SQL] = true, true
		}
	}
	return must && tx.begun
}

// statements is what a connection knows from earlier transactions.
type statements struct {
	prepared   map[string]bool     // the engine's, which are few
	parameters map[string][]uint32 // the types, for statements of ExecAtCommit
}

func (tx *Tx) statements() statements {
	return session.Remember(tx.conn, "jobsafety.statements", func() statements {
		return statements{map[string]bool{}, map[string][]uint32{}}
	})
}

// forgetStatements follows a failure, after which pgx prepares statements anew and a table may have changed.
func (tx *Tx) forgetStatements() {
	clear(tx.statements().prepared)
	clear(tx.statements().parameters)
}
