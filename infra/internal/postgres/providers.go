package postgres

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// RegisterProviders is the outbox's part of a heartbeat. It publishes the replica's routes and what
// their providers declare, and makes up for a failover and for a clock that has been set back.
func (h *Heartbeat) RegisterProviders(ctx context.Context, providers map[string]engine.Guarantees) error {
	var (
		s                   = h.replica.Store
		routes              = []string{}
		failedOver, rewound bool
	)
	args := h.args()
	args["slack"] = clockSlack.Seconds()
	err := s.transact(ctx, asynchronous+byKey, args, func(b *batch) { // the next beat repeats one that a crash undoes
		for _, name := range slices.Sorted(maps.Keys(providers)) { // every replica locks the rows in one order
			promised, route := providers[name], s.route(name)
			routeArgs(args, route)
			args["window"], args["lookup"], args["harmless"] = min(promised.DeduplicatesFor, longestWindow).Seconds(), promised.CanLookUp, promised.RepeatIsHarmless
			b.add(registerProviderSQL)
			b.add(addRouteSQL + `true WHERE NOT EXISTS (SELECT FROM ` + routeRow + ` AND has_run)`)
			routes = append(routes, route.ID())
		}
		args["routes"] = routes
		b.add(`UPDATE jobsafety.replicas SET routes = @routes WHERE namespace = @namespace AND id = @id AND routes <> @routes`)
		b.add(forgetOldOutagesSQL)
		b.add(upheavalSQL).QueryRow(into(&failedOver, &rewound))
	})
	if err != nil || !failedOver && !rewound {
		return err
	}
	return s.transact(ctx, durable, args, func(b *batch) {
		if failedOver {
			b.add(`SELECT pg_advisory_xact_lock(` + authorityLock + `)`)
			b.add(noteFailoverSQL)
		}
		if rewound {
			b.add(rewindEffectsSQL)
			b.add(rewindOutagesSQL)
		}
	})
}

// HoldProvider stops every call to a provider until it is released. Calls that have begun go on, and so do callbacks.
func (o Operator) HoldProvider(ctx context.Context, provider string) error {
	return o.change(ctx, `UPDATE jobsafety.providers SET held_at = now() WHERE namespace = @namespace AND provider = @provider AND held_at IS NULL`,
		pgx.NamedArgs{"provider": provider})
}

// ReleaseProvider ends a hold, and any wait that the provider's own failures have caused.
func (o Operator) ReleaseProvider(ctx context.Context, provider string) error {
	return o.change(ctx, `WITH waits AS (
  DELETE FROM jobsafety.provider_waits WHERE namespace = @namespace AND provider = @provider AND until IS NOT NULL RETURNING 1)
UPDATE jobsafety.providers SET held_at = NULL
 WHERE namespace = @namespace AND provider = @provider AND (held_at IS NOT NULL OR EXISTS (TABLE waits))`, pgx.NamedArgs{"provider": provider})
}

// ProviderBacklog is what a provider still owes.
type ProviderBacklog struct {
	Provider       string
	Open, InReview int
	Oldest         time.Duration
}

// ProviderBacklogs reads how far providers are behind, on all replicas together.
func (s *Store) ProviderBacklogs(ctx context.Context, providers []string) (backlogs []ProviderBacklog, err error) {
	err = s.transact(ctx, asynchronous, pgx.NamedArgs{"providers": providers}, func(b *batch) {
		b.add(providerBacklogSQL).Query(collect(&backlogs, pgx.RowToStructByPos[ProviderBacklog]))
	})
	return backlogs, err
}

const (
	// currentEpochSQL is the epoch that claims read and commits require. It counts a new timeline
	// from the moment of the promotion, before any replica has stored that.
	currentEpochSQL = `(epoch + abs(jobsafety.timeline() - timeline))`

	noteFailoverSQL = `UPDATE jobsafety.namespaces SET epoch = ` + currentEpochSQL + `, timeline = jobsafety.timeline(), failed_over_at = now()
 WHERE namespace = @namespace AND timeline <> jobsafety.timeline()`

	registerProviderSQL = `INSERT INTO jobsafety.providers (namespace, provider, deduplicates_for, can_look_up, repeat_is_harmless, seen_at)
VALUES (@namespace, @provider, make_interval(secs => @window), @lookup, @harmless, now())
ON CONFLICT (namespace, provider) DO UPDATE
   SET deduplicates_for = excluded.deduplicates_for, can_look_up = excluded.can_look_up,
       repeat_is_harmless = excluded.repeat_is_harmless, seen_at = now()`

	// A destination that a deployment has replaced would otherwise be shown as failing for ever.
	forgetOldOutagesSQL = `DELETE FROM jobsafety.provider_waits w WHERE namespace = @namespace AND (
  SELECT bool_and(destination <> w.destination) FROM jobsafety.routes
   WHERE namespace = @namespace AND provider = w.provider AND id = ANY (` + runningRoutesSQL + `))`

	aheadSQL = ` > now() + make_interval(secs => @slack)`

	// What a clock scheduled while it ran ahead is at the end of its line.
	upheavalSQL = `SELECT (SELECT timeline <> jobsafety.timeline() FROM ` + namespaceRow + `) IS TRUE,
       EXISTS (SELECT FROM jobsafety.provider_waits WHERE namespace = @namespace AND failed_at` + aheadSQL + `)
       OR EXISTS (SELECT FROM jobsafety.routes r, unnest(ARRAY['', '` + receiptLine + `', '` + declineLine + `']) suffix
                   WHERE namespace = @namespace AND (
                         SELECT scheduled_at FROM jobsafety.effect_queue
                          WHERE namespace = @namespace AND line = r.id || suffix AND due_at` + aheadSQL + `
                          ORDER BY due_at DESC LIMIT 1)` + aheadSQL + `)`

	// Only a reservation keeps its length. A send that was stamped in the future happened
	// no earlier than its effect was enqueued; if that is not known either, its window is closed.
	rewindEffectsSQL = `UPDATE jobsafety.effect_queue q
   SET due_at = CASE WHEN state = 'IN_FLIGHT' THEN now() + (due_at - scheduled_at) WHEN due_at IS NOT NULL THEN now() END,
       scheduled_at = now(), refused_at = NULL,
       first_sent_at = CASE WHEN first_sent_at > now() THEN (SELECT least(created_at, now()) FROM jobsafety.effect_records WHERE id = q.id) ELSE first_sent_at END,
       deduplicates_for = CASE WHEN first_sent_at > now() AND (SELECT created_at > now() FROM jobsafety.effect_records WHERE id = q.id)
                               THEN '0' ELSE deduplicates_for END
 WHERE namespace = @namespace AND id > 0 AND scheduled_at > now()`

	rewindOutagesSQL = `DELETE FROM jobsafety.provider_waits WHERE namespace = @namespace AND failed_at > now()`

	providerBacklogSQL = `SELECT name, coalesce(open, 0), coalesce(in_review, 0),
       now() - least((SELECT created_at FROM jobsafety.effect_records WHERE id = oldest), now())
  FROM unnest(@providers::text[]) name LEFT JOIN (
       SELECT provider, count(*) AS open, count(*) FILTER (WHERE state = 'MANUAL_REVIEW') AS in_review, min(id) AS oldest
         FROM jobsafety.effect_queue WHERE namespace = @namespace AND id > 0 GROUP BY provider) q ON provider = name`

	// hasOpenEffectsSQL is true of an execution x with an effect that is not final.
	hasOpenEffectsSQL = `EXISTS (SELECT FROM jobsafety.effect_records e WHERE (e.owner, e.namespace) = (x.owner, x.namespace) AND e.outcome IS NULL)`
)
