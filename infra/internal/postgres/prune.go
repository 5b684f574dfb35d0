package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// pruneBatch bounds the rows that one transaction deletes from a table.
const pruneBatch = 1000

// Prune deletes history older than history, and the keys of triggers
// older than keys. Any number of replicas may call it at once.
func (s *Store) Prune(ctx context.Context, history, keys time.Duration) error {
	for _, old := range prunable {
		sql := `DELETE FROM jobsafety.` + old.table + ` WHERE ctid = ANY (ARRAY(
  SELECT ctid FROM jobsafety.` + old.table + ` x WHERE ` + old.condition + `
   LIMIT @batch::int FOR UPDATE SKIP LOCKED))`
		for deleted := int64(pruneBatch); deleted == pruneBatch; {
			args := pgx.NamedArgs{"history": history.Seconds(), "keys": keys.Seconds(), "batch": pruneBatch}
			err := s.transact(ctx, durable, args, func(b *batch) {
				b.add(sql).Exec(func(tag pgconn.CommandTag) error {
					deleted = tag.RowsAffected()
					return nil
				})
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

const (
	ours        = `namespace = @namespace AND `
	oursByAge   = `namespace = @namespace COLLATE "C" AND ` // the collation is that of the index on age
	pastHistory = ` < now() - make_interval(secs => @history)`
	pastKeys    = ` < now() - make_interval(secs => @keys)`

	oldExecution = oursByAge + `started_at` + pastHistory + ` AND NOT ` + hasOpenEffectsSQL
)

// Resources are never pruned: their tokens are the floor from which Redis heals.
var prunable = []struct{ table, condition string }{
	{"committed_executions", oldExecution},
	// Without its row, an execution whose claim landed late would be running again.
	{"uncommitted_executions", oldExecution + `
   AND NOT EXISTS (SELECT FROM jobsafety.resources r
     WHERE (r.namespace, r.conflict_key, r.claimed_owner) = (x.namespace, x.conflict_key, x.owner) AND claim_open)`},
	// A tick or request may go only once the agenda is past it; from then on Begin refuses it.
	{"checkpoints", oursByAge + `created_at` + pastHistory + ` AND CASE split_part(trigger_key, ':', 1)
   WHEN 'tick' THEN NOT EXISTS (SELECT FROM jobsafety.schedules s
     WHERE (s.namespace, s.job, s.tenant) = (x.namespace, x.job, x.tenant)
       AND 'tick:' || to_char(next_tick AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') <= x.trigger_key COLLATE "C")
   WHEN 'request' THEN NOT EXISTS (SELECT FROM jobsafety.run_requests r
     WHERE r.namespace = x.namespace AND 'request:' || r.id = x.trigger_key)
   ELSE done AND created_at` + pastKeys + ` END`},
	{"jobs", ours + `NOT paused AND seen_at` + pastKeys},
}
