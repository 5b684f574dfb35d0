package consolestore

import (
	"context"
	"strconv"
	"strings"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

const (
	// shownBody is the bytes of an effect's body that its page gets.
	shownBody = 4096
	// listedProviders bounds the providers' page.
	listedProviders = 200
)

const (
	// sameOrderSQL is the open effects that share e's ordering key.
	sameOrderSQL = `jobsafety.effect_queue q
        WHERE (q.ordering_key, q.provider, q.namespace) = (e.ordering_key, e.provider, e.namespace) AND e.outcome IS NULL`

	// A resend is safe only as far as the provider promised that at the first send, and still does.
	effectColumns = `e.id, e.operation_id AS operation, e.owner, e.provider, e.effect_key AS key,
       coalesce(e.ordering_key, '') AS ordering_key, e.state, coalesce(e.directive, '') AS directive, e.attempts, e.due_at,
       e.first_sent_at, e.last_reply, e.created_at,
       p.provider IS NOT NULL AS provider_known, p.can_look_up IS TRUE AS can_look_up, p.held_at IS NOT NULL AS provider_held,
       (SELECT max(until) FROM jobsafety.provider_waits w WHERE (w.namespace, w.provider) = ($1, e.provider)) AS provider_waits_until,
       coalesce(extract(epoch FROM least(p.deduplicates_for, CASE WHEN e.first_sent_at IS NOT NULL THEN e.deduplicates_for END)) * 1e9, 0)::bigint AS deduplicates_for,
       (p.repeat_is_harmless AND (e.first_sent_at IS NULL OR e.repeat_is_harmless)) IS TRUE AS repeat_is_harmless,
       (e.first_sent_at IS NOT NULL AND e.sent_to <> '' AND (
           SELECT bool_and(r.destination <> e.sent_to) FROM jobsafety.routes r
            WHERE (r.namespace, r.provider) = ($1, e.provider) AND r.id = ANY (` + runningRoutesSQL + `))) IS TRUE AS moved,
       coalesce((SELECT q.operation_id FROM ` + sameOrderSQL + ` AND q.id < e.id ORDER BY q.id LIMIT 1), '') AS blocked_by`

	runningRoutesSQL = `ARRAY(SELECT unnest(routes) FROM jobsafety.replicas WHERE namespace = $1 AND ` + postgres.AliveSQL + `)`

	withProviderSQL = ` e LEFT JOIN jobsafety.providers p ON (p.namespace, p.provider) = (e.namespace, e.provider)
 WHERE e.namespace = $1`

	effectSQL = `SELECT ` + effectColumns + `, substring(e.body FOR $3) AS body, length(e.body) AS body_size, e.tenant, e.source,
       left(coalesce(e.receipt, CASE WHEN e.directive = 'CONFIRM' THEN e.known_receipt END), $3) AS receipt,
       (SELECT count(*) FROM (SELECT FROM ` + sameOrderSQL + ` AND q.id > e.id ORDER BY q.id LIMIT $4) behind) AS blocks,
       EXISTS (SELECT FROM jobsafety.executions x WHERE x.namespace = $1 AND x.owner = e.owner) AS has_owner
  FROM jobsafety.effects` + withProviderSQL + ` AND e.operation_id = $2`

	attemptsSQL = `SELECT attempt AS number, coalesce(directive, '') AS directive, started_at, finished_at,
       looked_up IS TRUE AS looked_up, sent IS TRUE AS sent, coalesce(outcome, '') AS outcome, reply
  FROM jobsafety.effect_attempts WHERE namespace = $1 AND operation_id = $2`
)

var providersSQL = `WITH oldest AS MATERIALIZED (
  SELECT *, line <> route AS has_outcome FROM jobsafety.effect_queue WHERE namespace = $1 AND id > 0 ORDER BY id LIMIT ` + countLimit + `),
owed AS (
  SELECT provider, count(*) AS open, count(*) FILTER (WHERE state = 'MANUAL_REVIEW') AS in_review,
         count(*) FILTER (WHERE has_outcome AND (due_at > now() AND state <> 'IN_FLIGHT' OR due_at < ` + lateBefore + `)) AS callbacks,
         count(*) FILTER (WHERE NOT has_outcome AND due_at < ` + lateBefore + ` AND route <> ALL (` + runningRoutesSQL + `) AND route NOT LIKE 'any:%') AS stranded,
         min(id) FILTER (WHERE NOT has_outcome AND due_at IS NOT NULL) AS first
    FROM oldest GROUP BY provider)
SELECT provider AS name, p.seen_at IS NOT NULL AS declared,
       coalesce(extract(epoch FROM deduplicates_for) * 1e9, 0)::bigint AS deduplicates_for,
       can_look_up IS TRUE AS can_look_up, repeat_is_harmless IS TRUE AS repeat_is_harmless,
       (SELECT count(*) FROM jobsafety.replicas WHERE namespace = $1 AND ` + postgres.AliveSQL + `
           AND routes && ARRAY(SELECT id FROM jobsafety.routes r WHERE (r.namespace, r.provider) = ($1, p.provider))) AS replicas,
       coalesce(s.state, 'WORKING') AS state, s.held_at, s.failing_since, s.next_try, s.last_reply,
       coalesce(open, 0) AS open, coalesce(in_review, 0) AS in_review, coalesce(callbacks, 0) AS callbacks, coalesce(stranded, 0) AS stranded,
       (SELECT created_at FROM jobsafety.effect_records WHERE id = first) AS oldest,
       (SELECT last_reply FROM jobsafety.effect_queue WHERE id = first) AS oldest_reply,
       (SELECT count(*) FROM oldest) = ` + countLimit + ` AS more
  FROM (SELECT * FROM jobsafety.providers WHERE namespace = $1) p
  LEFT JOIN (SELECT * FROM jobsafety.provider_states WHERE namespace = $1) s USING (provider)
  FULL JOIN owed USING (provider)
 ORDER BY provider LIMIT ` + number(listedProviders)

func (r *reader) Providers(ctx context.Context) ([]console.Provider, error) {
	return all[console.Provider](ctx, r, r.query(providersSQL))
}

// matching selects columns of the effects e that a filter finds. Open ones are found through the queue, which is small.
func (r *reader) matching(columns string, f console.EffectFilter) *query {
	view := `jobsafety.effects`
	if f.Behind != "" || f.State != "" && !f.State.Final() {
		view = `jobsafety.open_effects`
	}
	q := r.query(`SELECT `+columns+` FROM `+view+withProviderSQL).match(`e.owner = ?`, f.Owner).match(`e.provider = ?`, f.Provider)
	if f.State.Final() {
		q.and(`e.outcome = ?`, string(f.State))
	} else if f.State != console.Open {
		q.match(`e.state = ?`, string(f.State))
	}
	if f.ByOperation() {
		return q.and(`e.operation_id = ?`, f.Search)
	}
	return q.match(`starts_with(e.effect_key COLLATE "C", ?)`, f.Search)
}

func (r *reader) Effects(ctx context.Context, f console.EffectFilter, from string) (console.Page[console.Effect], error) {
	q := r.matching(effectColumns, f)
	if f.Behind != "" {
		ahead, err := r.Effect(ctx, f.Behind)
		if err != nil || ahead.Blocks == 0 {
			return console.Page[console.Effect]{}, err
		}
		q.and(`e.id IN (SELECT id FROM jobsafety.effect_queue WHERE (ordering_key, provider, namespace) = (?, ?, $1) AND id > ?)`,
			ahead.OrderingKey, ahead.Provider, ahead.ID)
	}
	if f.Search != "" && !f.ByOperation() {
		return r.effectsByKey(ctx, q, from)
	}
	return newestFirst(ctx, r, q, "e.id", from, pageSize, func(e console.Effect) int64 { return e.ID })
}

// effectsByKey lists in the order of the index, so a prefix that matches millions costs one page.
func (r *reader) effectsByKey(ctx context.Context, q *query, from string) (console.Page[console.Effect], error) {
	if from != "" {
		provider, key, found := strings.Cut(from, ":") // a provider's name has no colon
		if !found {
			return console.Page[console.Effect]{}, errBadPlace
		}
		q.and(`(e.effect_key COLLATE "C", e.provider) >= (?, ?)`, key, provider)
	}
	return list(ctx, r, q, `e.effect_key COLLATE "C", e.provider`, pageSize, func(e console.Effect) string { return e.Provider + ":" + e.Key })
}

func (r *reader) Select(ctx context.Context, f console.EffectFilter, through int64) (console.Selection, error) {
	q := r.matching(`e.id, e.first_sent_at, e.state`, console.EffectFilter{Provider: f.Provider, State: f.State}).
		match(`starts_with(e.effect_key COLLATE "C", ?)`, f.Search).and(`e.id > 0`)
	if through != 0 {
		q.and(`e.id <= ?::bigint`, through)
	}
	q.text = `SELECT count(*) AS count, count(first_sent_at) FILTER (WHERE state <> '` + string(engine.EffectDeclined) + `') AS in_doubt,
       coalesce(max(id), 0) AS through, coalesce(sum(id), 0)::text AS sum
  FROM (` + q.text + ` ORDER BY e.id LIMIT ` + strconv.Itoa(console.MaxSettled) + `) chosen`
	return one[console.Selection](ctx, r, q, "namespace", r.scope.Namespace)
}

func (r *reader) Effect(ctx context.Context, operation string) (console.EffectDetail, error) {
	return one[console.EffectDetail](ctx, r, r.query(effectSQL, operation, shownBody, console.CountLimit), "effect", operation)
}

func (r *reader) Attempts(ctx context.Context, operation, from string) (console.Page[console.Attempt], error) {
	return newestFirst(ctx, r, r.query(attemptsSQL, operation), "attempt", from, pageSize,
		func(a console.Attempt) int64 { return int64(a.Number) })
}
