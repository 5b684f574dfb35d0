package drill

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/engine"
)

const countersSQL = `SELECT number, value, version FROM counters ORDER BY number`

func (g *ground) counters(ctx context.Context) ([]drill.Counter, error) {
	rows, _ := g.pool.Query(ctx, countersSQL) // the rows carry the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[drill.Counter])
}

// drained is false while PostgreSQL cannot be asked.
func (g *ground) drained(ctx context.Context) bool {
	var open bool
	err := g.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM jobsafety.effects WHERE state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN'))`).Scan(&open)
	return err == nil && !open
}

// gather adds what the servers hold. It reads one snapshot, in case the commit of a dead worker is still landing.
func (g *ground) gather(ctx context.Context, e *drill.Evidence) error {
	for _, line := range slices.Concat(g.careful.Ledger(), g.blind.Ledger()) {
		e.Ledger = append(e.Ledger, line.Effect)
	}
	return pgx.BeginTxFunc(ctx, g.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(tx pgx.Tx) (err error) {
		rows, _ := tx.Query(ctx, countersSQL)
		if e.Counters, err = pgx.CollectRows(rows, pgx.RowToStructByPos[drill.Counter]); err != nil {
			return err
		}
		rows, _ = tx.Query(ctx, `SELECT attempt, worker, request, effect, careful, counter, read, wrote, token FROM commits`)
		if e.Rows, err = pgx.CollectRows(rows, pgx.RowToStructByPos[drill.Row]); err != nil {
			return err
		}
		var key, state string
		e.Outbox = map[string]engine.EffectState{}
		rows, _ = tx.Query(ctx, `SELECT effect_key, state FROM jobsafety.effects`)
		_, err = pgx.ForEachRow(rows, []any{&key, &state}, func() error {
			e.Outbox[key] = engine.EffectState(state)
			return nil
		})
		return err
	})
}
