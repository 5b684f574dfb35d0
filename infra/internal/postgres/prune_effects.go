package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// PruneEffects deletes the final effects whose writers asked to keep them no longer, and the providers
// that no replica has had for as long. Routes stay: there is one small row for each configuration.
func (s *Store) PruneEffects(ctx context.Context) error {
	return s.pruneAll(ctx, durable+byKey, pruneEffectsSQL, pgx.NamedArgs{})
}

var pruneEffectsSQL = []string{
	prune(`UPDATE jobsafety.effect_records SET keep_until = finished_at + `+longKeepSQL, "effect_records", ours+`keep_until = '-infinity'`, ""),

	remove("effect_records", ours+`keep_until > '-infinity' AND keep_until < @trusted::timestamptz ORDER BY keep_until`, `,
attempts AS (
  DELETE FROM jobsafety.effect_attempts WHERE namespace = @namespace AND operation_id = ANY (ARRAY(SELECT operation_id FROM changed)))`),

	remove("providers", ours+`held_at IS NULL AND seen_at < @trusted::timestamptz - `+longKeepSQL, ""),
}
