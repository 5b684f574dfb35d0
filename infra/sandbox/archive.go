package sandbox

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab/stepper"
)

// KeptRuns bounds the table of recent runs.
const KeptRuns = 200

// Keep implements [stepper.Archive].
func (l *Lab) Keep(ctx context.Context, run stepper.RecentRun) error {
	batch := &pgx.Batch{}
	batch.Queue(asynchronousSQL)
	batch.Queue(keepSQL, run.Scenario, string(run.Mode), int64(run.FirstToken), run.Expected, run.Final, string(run.Verdict), run.Without, KeptRuns)
	_, err := watch(ctx, l, func(ctx context.Context) (struct{}, error) {
		if err := l.schema.ensure(ctx); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, l.pool.SendBatch(ctx, batch).Close()
	})
	return err
}

// Recent implements [stepper.Archive].
func (l *Lab) Recent(ctx context.Context, limit int, modes ...gate.Mode) ([]stepper.RecentRun, error) {
	return watch(ctx, l, func(ctx context.Context) (runs []stepper.RecentRun, err error) {
		if exists, err := l.schema.exists(ctx); !exists || err != nil {
			return nil, err
		}
		err = l.reader.SelectContext(ctx, &runs, recentSQL, modes, limit)
		return runs, err
	})
}

const (
	// Rows that another run is already pruning are skipped, so runs never wait for each other here.
	keepSQL = `WITH kept AS (
  INSERT INTO jobsafety_lab.recent_runs (scenario, mode, first_token, expected, final, verdict, without_safeguards)
  VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id)
DELETE FROM jobsafety_lab.recent_runs WHERE id = ANY (ARRAY(
  SELECT id FROM jobsafety_lab.recent_runs WHERE id <= (SELECT id FROM kept) - $8 FOR UPDATE SKIP LOCKED))`

	recentSQL = `SELECT scenario, mode, without_safeguards, first_token, expected, final, verdict, finished_at
  FROM jobsafety_lab.recent_runs WHERE mode = ANY ($1) ORDER BY id DESC LIMIT $2`
)
