package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// rewind takes back what a clock that ran ahead has decided about the future, once it is corrected.
// Ticks that committed keep their records, so they do not run again when their time comes.
func (s *Store) rewind(ctx context.Context) error {
	type straddling struct {
		First, Now     time.Time
		Schedule, Zone string
	}
	var gaps []straddling
	err := s.transact(ctx, durable, pgx.NamedArgs{}, func(b *batch) {
		b.add(`DELETE FROM ` + futureGapsSQL + ` AND tick > now()`)
		b.add(`SELECT DISTINCT tick, now(), missed_schedule, missed_zone FROM ` + futureGapsSQL).Query(collect(&gaps, pgx.RowToStructByPos[straddling]))
	})
	if err != nil {
		return err
	}
	parsed := schedules{}
	return s.transact(ctx, durable, pgx.NamedArgs{}, func(b *batch) {
		b.add(lockPlanningSQL)
		for _, g := range gaps {
			schedule, _ := parsed.of(cron{g.Schedule, g.Zone}) // a gap that cannot be counted again stays as it is
			for _, past := range engine.GapOf(schedule, g.First, g.Now) {
				b.args["first"], b.args["schedule"], b.args["zone"], b.args["last"], b.args["ticks"] = g.First, g.Schedule, g.Zone, past.Last, past.Ticks
				b.add(shortenGapSQL)
			}
		}
		for _, sql := range rewindSQL {
			b.add(sql)
		}
	})
}

const (
	lostSQL       = `namespace = @namespace AND outcome IN ('GAVE_UP', 'MISSED')`
	futureGapsSQL = `jobsafety.ticks WHERE ` + lostSQL + ` AND missed_last > now()`

	shortenGapSQL = `UPDATE jobsafety.ticks SET missed_last = @last, missed_ticks = @ticks
 WHERE ` + lostSQL + ` AND missed_last > now() AND (tick, missed_schedule, missed_zone) = (@first, @schedule, @zone)`
)

var rewindSQL = []string{
	`UPDATE jobsafety.lineups SET revision = revision + 1 WHERE namespace = @namespace`,
	`UPDATE jobsafety.jobs SET since = least(since, now()), unplanned_from = '' WHERE namespace = @namespace`,
	`UPDATE jobsafety.tick_queue SET due_at = now(), queued_at = least(queued_at, now()), waiting_for = NULL, waiting_since = NULL,
       tick = CASE WHEN key NOT LIKE 'tick:%' THEN least(tick, now()) ELSE tick END
  WHERE namespace = @namespace AND greatest(due_at, queued_at) > now() AND (key IS NOT NULL OR oldest <= now())`,
	`UPDATE jobsafety.ticks SET finished_at = now() WHERE ` + lostSQL + ` AND finished_at > now()`,
	`UPDATE jobsafety.replicas SET seen_at = now() WHERE namespace = @namespace AND seen_at > now()`,
}
