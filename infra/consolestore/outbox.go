package consolestore

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/jobsafety/jobsafety/domain/console"
)

// shownBody is the bytes of an effect's body that its page gets.
const shownBody = 4096

const (
	openSQL = `e.state IN ('PENDING', 'IN_FLIGHT', 'UNKNOWN', 'MANUAL_REVIEW')`

	// queueSQL is the open effects that share e's ordering key.
	queueSQL = `jobsafety.effects q
        WHERE (q.namespace, q.provider, q.ordering_key) = (e.namespace, e.provider, e.ordering_key)
          AND q.state NOT IN ('CONFIRMED', 'DECLINED', 'ABANDONED') AND ` + openSQL

	effectColumns = `e.id, e.operation_id AS operation, e.owner, e.provider, e.effect_key AS key,
       coalesce(e.ordering_key, '') AS ordering_key, e.state, coalesce(e.directive, '') AS directive, e.attempts, e.due_at,
       e.first_sent_at, e.last_reply, e.created_at,
       p.provider IS NOT NULL AS provider_known, p.can_look_up IS TRUE AS can_look_up,
       coalesce(extract(epoch FROM p.deduplicates_for) * 1e9, 0)::bigint AS deduplicates_for,
       coalesce((SELECT q.operation_id FROM ` + queueSQL + ` AND q.id < e.id ORDER BY q.id LIMIT 1), '') AS blocked_by`

	fromEffects = `
  FROM jobsafety.effects e LEFT JOIN jobsafety.providers p ON (p.namespace, p.provider) = (e.namespace, e.provider)
 WHERE e.namespace = $1`

	effectsSQL = `SELECT ` + effectColumns + fromEffects

	effectSQL = `SELECT ` + effectColumns + `, substring(e.body FOR $3) AS body, length(e.body) AS body_size,
       (SELECT receipt FROM jobsafety.receipts WHERE namespace = $1 AND operation_id = $2) AS receipt,
       (SELECT count(*) FROM (SELECT FROM ` + queueSQL + ` AND q.id > e.id ORDER BY q.id LIMIT $4) behind) AS blocks,
       EXISTS (SELECT FROM jobsafety.executions x WHERE x.namespace = $1 AND x.owner = e.owner) AS has_owner` +
		fromEffects + ` AND e.operation_id = $2`

	attemptsSQL = `SELECT attempt AS number, coalesce(directive, '') AS directive, started_at, finished_at,
       looked_up IS TRUE AS looked_up, sent IS TRUE AS sent, coalesce(outcome, '') AS outcome, reply
  FROM jobsafety.effect_attempts WHERE namespace = $1 AND operation_id = $2`
)

var operationID = regexp.MustCompile(`^op_[0-9a-f]{32}$`)

func (r *reader) Effects(ctx context.Context, f console.EffectFilter, from string) (console.Page[console.Effect], error) {
	q := r.query(effectsSQL).match(`e.owner = ?`, f.Owner)
	if f.State == console.Open {
		q.and(openSQL)
	} else {
		q.match(`e.state = ?`, string(f.State))
	}
	if f.Behind != "" {
		ahead, err := r.Effect(ctx, f.Behind)
		if err != nil || ahead.Blocks == 0 {
			return console.Page[console.Effect]{}, err
		}
		q.and(`e.provider = ? AND e.ordering_key = ? AND e.id > ? AND e.state NOT IN ('CONFIRMED', 'DECLINED', 'ABANDONED')`,
			ahead.Provider, ahead.OrderingKey, ahead.ID)
	}
	if f.Search != "" && !operationID.MatchString(f.Search) {
		return r.effectsByKey(ctx, q, f.Search, from)
	}
	q.match(`e.operation_id = ?`, f.Search)
	return newestFirst(ctx, r, q, "e.id", from, pageSize, func(e console.Effect) int64 { return e.ID })
}

// effectsByKey lists in the order of the index, so a prefix that matches millions costs one page.
func (r *reader) effectsByKey(ctx context.Context, q *query, prefix, from string) (console.Page[console.Effect], error) {
	q.and(`starts_with(e.effect_key COLLATE "C", ?) AND e.id > 0`, prefix)
	if from != "" {
		number, key, _ := strings.Cut(from, ":")
		id, err := strconv.ParseInt(number, 10, 64)
		if err != nil {
			return console.Page[console.Effect]{}, errBadPlace
		}
		q.and(`(e.effect_key COLLATE "C", e.id) >= (?, ?)`, key, id)
	}
	return list(ctx, r, q, `e.effect_key COLLATE "C", e.id`, pageSize,
		func(e console.Effect) string { return strconv.FormatInt(e.ID, 10) + ":" + e.Key })
}

func (r *reader) Effect(ctx context.Context, operation string) (console.EffectDetail, error) {
	return one[console.EffectDetail](ctx, r, r.query(effectSQL, operation, shownBody, console.CountLimit), "effect", operation)
}

func (r *reader) Attempts(ctx context.Context, operation, from string) (console.Page[console.Attempt], error) {
	return newestFirst(ctx, r, r.query(attemptsSQL, operation), "attempt", from, pageSize,
		func(a console.Attempt) int64 { return int64(a.Number) })
}
