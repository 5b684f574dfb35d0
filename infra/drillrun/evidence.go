package drillrun

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/drillrun/internal/load"
)

const (
	countersSQL = `SELECT number, value, version FROM counters ORDER BY number`

	rowsSQL = `SELECT attempt, worker, request, part, effect, careful, counter, read, wrote, token, tenant, c.revision, version,
       active, a.revision, min_writer, checkpoint_schema
  FROM commits c JOIN authorities a USING (attempt)`

	// These spell a request as [load.Job.Request] does.
	recordsSQL = `SELECT concat_ws('/', job, nullif(tenant, ''), key), batches + (outcome IS NOT DISTINCT FROM 'COMMITTED')::int
  FROM jobsafety.ticks`
	executionsSQL = `SELECT concat_ws('/', job, nullif(tenant, ''), trigger_key), token FROM jobsafety.executions WHERE batches > 0`
)

func (s *servers) counters(ctx context.Context) ([]drill.Counter, error) {
	rows, _ := s.pool.Query(ctx, countersSQL) // the rows carry the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[drill.Counter])
}

// drained is false while PostgreSQL cannot be asked.
func (s *servers) drained(ctx context.Context) bool {
	var open bool
	err := s.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM jobsafety.effects WHERE state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN'))`).Scan(&open)
	return err == nil && !open
}

// gather adds what the servers hold. It reads one snapshot, in case the commit of a dead worker is still landing.
func (s *servers) gather(ctx context.Context, e *drill.Evidence) error {
	for _, line := range slices.Concat(s.careful.Ledger(), s.blind.Ledger()) {
		var effect load.Effect
		if err := json.Unmarshal([]byte(line.Body), &effect); err != nil {
			return fmt.Errorf("a provider applied %q: %w", line.Body, err)
		}
		e.Ledger = append(e.Ledger, effect.Key)
	}
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(tx pgx.Tx) error {
		each := func(sql string, use func(), into ...any) error {
			rows, _ := tx.Query(ctx, sql)
			_, err := pgx.ForEachRow(rows, into, func() error {
				use()
				return nil
			})
			return err
		}
		var (
			c         drill.Counter
			r         drill.Row
			execution drill.Execution
			key       string
			state     engine.EffectState
			parts     int
		)
		e.Outbox, e.Recorded, e.Executions = map[string]engine.EffectState{}, map[string]int{}, map[drill.Execution]bool{}
		return errors.Join(
			each(countersSQL, func() { e.Counters = append(e.Counters, c) }, &c.Number, &c.Value, &c.Version),
			each(rowsSQL, func() { e.Rows = append(e.Rows, r) },
				&r.Attempt, &r.Worker, &r.Request, &r.Part, &r.Effect, &r.Careful, &r.Counter, &r.Read, &r.Wrote, &r.Token,
				&r.Believed.Tenant, &r.Believed.Revision, &r.Believed.Version,
				&r.Current.Active, &r.Current.Revision, &r.Current.MinWriter, &r.Current.CheckpointSchema),
			each(recordsSQL, func() { e.Recorded[key] = parts }, &key, &parts),
			each(executionsSQL, func() { e.Executions[execution] = true }, &execution.Request, &execution.Token),
			each(`SELECT effect_key, state FROM jobsafety.effects`, func() { e.Outbox[key] = state }, &key, &state),
		)
	})
}
