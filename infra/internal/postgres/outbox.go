package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Outbox is the [engine.Outbox] of one provider on one replica.
type Outbox struct {
	// Callback runs in the transaction that makes an effect final, if the store's route has one for that outcome.
	Callback func(ctx context.Context, tx *Tx, report engine.Report) error
	// A callback writes only while the write home and the rollout markers allow these.
	Region  string
	Version int

	store *Store
	route engine.Route
	lines []*line // the next to be served is first

	pollsToSkip int // before the lines are read from their start again
	rescannedAt time.Time
}

var _ engine.Outbox = (*Outbox)(nil)

// Outbox serves a provider's effects. Until its first poll, it knows only those that were enqueued by a store like s.
func (s *Store) Outbox(provider string) *Outbox {
	route := s.route(provider)
	own := engine.Duty{RouteID: route.ID(), Sends: true, OnReceipt: route.OnReceipt, OnDeclined: route.OnDeclined}
	return &Outbox{store: s, route: route, lines: []*line{{name: own.RouteID, duty: own, due: true}}}
}

func (o *Outbox) args() pgx.NamedArgs {
	return pgx.NamedArgs{"provider": o.route.Provider, "destination": o.route.Destination, "region": o.Region, "version": o.Version}
}

// Exchange implements [engine.Outbox].
func (o *Outbox) Exchange(ctx context.Context, reports []engine.Report, want engine.Reservation) (engine.Exchanged, error) {
	for _, report := range reports {
		o.wake(report.Attempt)
	}
	var (
		next     *line
		reserved []reservedRow
		stored   []int64
	)
	if i := slices.IndexFunc(o.lines, func(l *line) bool { return l.due }); i >= 0 && want.Count > 0 {
		next = o.lines[i]
		o.lines = append(slices.Delete(o.lines, i, i+1), next)
	}
	// It is durable, because a forgotten reservation would make a sent effect look fresh.
	err := o.store.transact(ctx, durable+byKey, o.args(), func(b *batch) {
		b.settle(reports, &stored)
		b.unpark(reports)
		b.chooseNextProbe(reports)
		b.noteCalls(reports) // entries are locked before their provider, here as in reserve
		if next != nil {
			b.reserve(next, want, &reserved)
		}
	})
	if err != nil {
		return engine.Exchanged{}, err
	}

	var got engine.Exchanged
	for _, report := range reports {
		got.Stored = append(got.Stored, slices.Contains(stored, report.Attempt.Serial))
	}
	if next != nil {
		got.Attempts = next.advance(reserved, want.Count)
	}
	got.More = o.anyDue()
	return got, nil
}

// reservedRow is an entry that was due. If it is behind an older one, it has not been reserved.
type reservedRow struct {
	position
	behind  bool
	attempt engine.Attempt
}

func (b *batch) reserve(l *line, want engine.Reservation, rows *[]reservedRow) {
	b.args["line"], b.args["from_at"], b.args["from_id"], b.args["sends"] = l.name, l.from.at, l.from.id, l.sends()
	b.args["count"], b.args["ttl"], b.args["ask_for"] = want.Count, want.TTL.Seconds(), askFirstFor.Seconds()
	b.args["window"], b.args["harmless"] = min(want.Promised.DeduplicatesFor, longestWindow).Seconds(), want.Promised.RepeatIsHarmless
	if l.blocked {
		b.add(parkEffectsSQL)
	}
	b.add(reserveEffectsSQL).Query(collect(rows, func(row pgx.CollectableRow) (r reservedRow, err error) {
		a := &r.attempt
		var knownReply []byte
		a.Provider, _ = b.args["provider"].(string)
		a.OnReceipt, a.OnDeclined = l.duty.OnReceipt, l.duty.OnDeclined
		err = row.Scan(&r.at, &r.id, &r.behind, &a.Operation, &a.Key, &a.OrderingKey, &a.Body, &a.TraceParent,
			&a.Number, &a.Spent, &a.StartedAt, &a.InDoubt, &a.Age, &a.Promised.DeduplicatesFor, &a.Promised.RepeatIsHarmless, &a.Elsewhere,
			&a.AskFirst, &a.Directive, &knownReply, &a.Outage.Failures, &a.Outage.For, &a.Outage.Probing, &a.Suspected)
		a.Serial, a.KnownReply = r.id, string(knownReply)
		return r, err
	}))
}

const (
	// askFirstFor is how long after a failover new effects are looked up before they are sent.
	// They may come from a tick or a key whose commit was lost, and which runs again.
	askFirstFor = 7 * 24 * time.Hour
	// longestWindow keeps a window within the range of a Duration, after its trip through seconds.
	longestWindow = 100 * 365 * 24 * time.Hour

	providerRow = `jobsafety.providers WHERE namespace = @namespace AND provider = @provider`
	waitRow     = `jobsafety.provider_waits WHERE namespace = @namespace AND provider = @provider AND destination = @destination`

	dueEntriesSQL = `jobsafety.effect_queue q
   WHERE namespace = @namespace AND line = @line AND (due_at, id) >= (@from_at, @from_id) AND due_at <= now()`

	olderEntriesSQL = `jobsafety.effect_queue older
       WHERE (older.ordering_key, older.provider, older.namespace) = (q.ordering_key, q.provider, q.namespace) AND older.id < q.id
       ORDER BY older.ordering_key DESC, older.provider DESC, older.namespace DESC, older.id DESC LIMIT 1`

	// An entry that is in flight and due had its reservation expire. It keeps first_sent_at, and so is in doubt.
	reserveEffectsSQL = `WITH outage AS (SELECT * FROM ` + waitRow + ` AND @sends),
next AS (
  SELECT id, due_at, first_sent_at, directive, claimed_at,
         @sends AND ordering_key IS NOT NULL AND NOT is_first AND (SELECT true FROM ` + olderEntriesSQL + `) IS NOT NULL AS behind
    FROM ` + dueEntriesSQL + `
   ORDER BY due_at, id
   LIMIT CASE WHEN @sends AND (SELECT held_at IS NOT NULL FROM ` + providerRow + `) THEN 0
              ELSE coalesce((SELECT (until <= now())::int FROM outage), @count::int) END
     FOR NO KEY UPDATE SKIP LOCKED),
reserved AS (
  UPDATE jobsafety.effect_queue q
     SET state = 'IN_FLIGHT', attempts = attempts + 1, spent = spent + 1, directive = nullif(nullif(directive, 'RESEND'), 'RETRY'),
         due_at = now() + make_interval(secs => @ttl), scheduled_at = now(), claimed_at = now(), is_first = is_first OR @sends,
         first_sent_at      = coalesce(first_sent_at, CASE WHEN @sends THEN now() END),
         sent_to            = CASE WHEN first_sent_at IS NULL THEN @destination ELSE sent_to END,
         deduplicates_for   = CASE WHEN first_sent_at IS NULL THEN make_interval(secs => @window) ELSE deduplicates_for END,
         repeat_is_harmless = CASE WHEN first_sent_at IS NULL THEN @harmless ELSE repeat_is_harmless END
   WHERE id = ANY (ARRAY(SELECT id FROM next WHERE NOT behind))
  RETURNING q.*),
unreported AS (
  INSERT INTO jobsafety.effect_attempts (namespace, operation_id, attempt, started_at)
  SELECT namespace, operation_id, attempts - 1, next.claimed_at FROM next JOIN reserved USING (id) WHERE next.claimed_at IS NOT NULL
  ON CONFLICT DO NOTHING),
probing AS (
  UPDATE jobsafety.provider_waits SET until = now() + make_interval(secs => @ttl)
   WHERE namespace = @namespace AND provider = @provider AND destination = @destination AND until <= now() AND @sends AND EXISTS (TABLE reserved))
SELECT next.due_at, next.id, behind, coalesce(q.operation_id, ''), coalesce(effect_key, ''), coalesce(q.ordering_key, ''), body, coalesce(trace_parent, ''),
       coalesce(q.attempts, 0), coalesce(spent, 0), now(), next.first_sent_at IS NOT NULL, now() - coalesce(next.first_sent_at, now()),
       coalesce(deduplicates_for, '0'), repeat_is_harmless IS TRUE, (sent_to NOT IN ('', @destination)) IS TRUE,
       (r.created_at < (SELECT CASE WHEN timeline <> jobsafety.timeline() THEN 'infinity' ELSE failed_over_at + make_interval(secs => @ask_for) END
                          FROM ` + namespaceRow + `)) IS TRUE,
       coalesce(next.directive, ''), known_reply,
       coalesce(failures, 0), now() - coalesce(since, now()), until IS NOT NULL, (refused_at < coalesce(since, 'infinity')) IS TRUE
  FROM next LEFT JOIN reserved q USING (id)
  LEFT JOIN LATERAL (SELECT * FROM jobsafety.effect_records WHERE id = q.id OFFSET 0) r ON true
  LEFT JOIN outage ON true`

	// The lock on the older entry keeps it from ending before this transaction does, so its end will see what is parked here.
	parkEffectsSQL = `UPDATE jobsafety.effect_queue SET due_at = NULL, state = CASE WHEN state = 'IN_FLIGHT' THEN 'UNKNOWN' ELSE state END
 WHERE id = ANY (ARRAY(
  SELECT id FROM (SELECT * FROM ` + dueEntriesSQL + ` ORDER BY due_at, id LIMIT 1000 FOR NO KEY UPDATE SKIP LOCKED) q
   WHERE ordering_key IS NOT NULL AND NOT is_first AND (SELECT true FROM ` + olderEntriesSQL + ` FOR KEY SHARE SKIP LOCKED)))`
)
