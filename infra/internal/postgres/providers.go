package postgres

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// RegisterProviders publishes what a replica's providers declare.
func (s *Store) RegisterProviders(ctx context.Context, providers map[string]engine.Guarantees) error {
	if len(providers) == 0 {
		return nil
	}
	args := pgx.NamedArgs{}
	return s.transact(ctx, durable, args, func(b *batch) {
		for _, name := range slices.Sorted(maps.Keys(providers)) { // every replica locks the rows in one order
			promised := providers[name]
			args["provider"], args["window"], args["lookup"] = name, promised.DeduplicatesFor.Seconds(), promised.CanLookUp
			b.add(registerProviderSQL)
		}
	})
}

// DueProviders returns those of providers that have an effect that is due.
func (s *Store) DueProviders(ctx context.Context, providers []string) (due []string, err error) {
	b := s.newBatch(pgx.NamedArgs{"providers": providers})
	b.add(walkIndexSQL)
	b.add(dueProvidersSQL).QueryRow(into(&due))
	err = s.Pool.SendBatch(ctx, &b.Batch).Close()
	return due, err
}

// ProviderBacklog is what a provider still owes.
type ProviderBacklog struct {
	Provider       string
	Open, InReview int
	Oldest         time.Duration
}

// ProviderBacklogs reads how far providers are behind, on all replicas together.
func (s *Store) ProviderBacklogs(ctx context.Context, providers []string) (backlogs []ProviderBacklog, err error) {
	err = s.transact(ctx, durable, pgx.NamedArgs{"providers": providers}, func(b *batch) {
		b.add(providerBacklogSQL).Query(func(rows pgx.Rows) (err error) {
			backlogs, err = pgx.CollectRows(rows, pgx.RowToStructByPos[ProviderBacklog])
			return err
		})
	})
	return backlogs, err
}

// PruneEffects deletes final effects, and providers, older than keys.
func (s *Store) PruneEffects(ctx context.Context, keys time.Duration) error {
	for deleted := int64(1); deleted > 0; {
		err := s.transact(ctx, durable, pgx.NamedArgs{"keys": keys.Seconds()}, func(b *batch) {
			b.add(`DELETE FROM jobsafety.providers WHERE namespace = @namespace AND seen_at < now() - make_interval(secs => @keys)`)
			b.add(pruneEffectsSQL).Exec(func(tag pgconn.CommandTag) error {
				deleted = tag.RowsAffected()
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

const (
	// hasOpenEffectsSQL is true of an execution x with an effect that is not final.
	hasOpenEffectsSQL = `EXISTS (SELECT FROM jobsafety.effects e
     WHERE (e.namespace, e.owner) = (x.namespace, x.owner) AND e.state NOT IN ('CONFIRMED', 'DECLINED', 'ABANDONED'))`

	pruneEffectsSQL = `DELETE FROM jobsafety.effects WHERE ctid = ANY (ARRAY(
  SELECT ctid FROM jobsafety.effects
   WHERE namespace = @namespace AND state IN ('CONFIRMED', 'DECLINED', 'ABANDONED') AND due_at < now() - make_interval(secs => @keys)
   LIMIT 1000 FOR UPDATE SKIP LOCKED))`

	dueProvidersSQL = `SELECT ARRAY(SELECT name FROM unnest(@providers::text[]) name WHERE (
  SELECT due_at FROM jobsafety.effects
   WHERE namespace = @namespace AND provider = name AND state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN')
   ORDER BY due_at LIMIT 1) <= now())`

	registerProviderSQL = `INSERT INTO jobsafety.providers (namespace, provider, deduplicates_for, can_look_up)
VALUES (@namespace, @provider, make_interval(secs => @window), @lookup)
ON CONFLICT (namespace, provider) DO UPDATE
   SET deduplicates_for = excluded.deduplicates_for, can_look_up = excluded.can_look_up, seen_at = now()`

	// The two halves each match a partial index.
	providerBacklogSQL = `SELECT name, count(state), count(*) FILTER (WHERE state = 'MANUAL_REVIEW'), now() - least(min(created_at), now())
  FROM unnest(@providers::text[]) name LEFT JOIN (
    SELECT provider, state, created_at FROM jobsafety.effects WHERE namespace = @namespace AND state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN')
    UNION ALL
    SELECT provider, state, created_at FROM jobsafety.effects WHERE namespace = @namespace AND state = 'MANUAL_REVIEW') e ON provider = name
 GROUP BY name`
)
