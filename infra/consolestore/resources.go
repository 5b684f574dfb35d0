package consolestore

import (
	"context"
	"slices"

	"github.com/jobsafety/jobsafety/domain/console"
)

// timelineSize is as many executions as a picture on a phone can tell apart.
const timelineSize = 12

var (
	resourcesSQL = `SELECT conflict_key AS key, claimed_token, coalesce(claimed_owner, '') AS claimed_owner, fence, fence_batch
  FROM jobsafety.resources WHERE namespace = $1`

	// A claim draws its id behind the resource's row lock, so ids are in claim order.
	claimsSQL = `SELECT ` + executionColumns + `,
       coalesce(next.owner, '') AS next_owner, coalesce(next.token, 0) AS next_token, next.started_at AS next_at
  FROM jobsafety.execution_states x
  LEFT JOIN LATERAL (
       SELECT owner, token, started_at FROM jobsafety.executions n
        WHERE x.state <> 'COMMITTED' AND n.namespace = $1 AND n.conflict_key = $2 AND n.id > x.id
          AND n.finished_at IS DISTINCT FROM n.started_at
        ORDER BY n.id LIMIT 1) next ON true
 WHERE x.namespace = $1 AND x.conflict_key = $2 AND x.token IS NOT NULL AND x.state <> 'SKIPPED'`
)

func (r *reader) Resources(ctx context.Context, from string) (console.Page[console.Resource], error) {
	q := r.query(resourcesSQL).match(`conflict_key >= ?`, from)
	page, err := list(ctx, r, q, "conflict_key", pageSize, func(r console.Resource) string { return r.Key })
	if err != nil {
		return page, err
	}
	return page, r.addHolders(ctx, page.Items)
}

func (r *reader) Resource(ctx context.Context, key string) (console.Resource, error) {
	resource, err := one[console.Resource](ctx, r, r.query(resourcesSQL).and(`conflict_key = ?`, key), "resource", key)
	if err != nil {
		return resource, err
	}
	found := []console.Resource{resource}
	err = r.addHolders(ctx, found)
	return found[0], err
}

func (r *reader) addHolders(ctx context.Context, resources []console.Resource) error {
	keys := make([]string, len(resources))
	for i, resource := range resources {
		keys[i] = resource.Key
	}
	leases, err := r.holders(ctx, keys)
	if err != nil {
		return err
	}
	for i := range resources {
		resources[i].Lease = leases[i]
	}
	return nil
}

func (r *reader) Claims(ctx context.Context, key string, onlyTrouble bool, from string) (console.Page[console.Execution], error) {
	q, size := r.query(claimsSQL, key), timelineSize
	if onlyTrouble {
		q, size = q.and(`x.state IN ('RUNNING', 'REJECTED', 'FAILED')`), timelineSize/2
	}
	page, err := newestFirst(ctx, r, q, "x.id", from, size, executionID)
	if err != nil {
		return page, err
	}
	var missing []string
	for _, e := range page.Items {
		if e.TakenOver() && !slices.ContainsFunc(page.Items, func(other console.Execution) bool { return other.Owner == e.NextOwner }) {
			missing = append(missing, e.NextOwner)
		}
	}
	if missing != nil { // a takeover is drawn whole, even across the edge of a page
		var successors []console.Execution
		q = r.query(claimsSQL, key).and(`x.owner = ANY (?)`, missing)
		if err := r.tx.SelectContext(ctx, &successors, q.text, q.args...); err != nil {
			return page, err
		}
		page.Items = append(page.Items, successors...)
	}
	return page, r.markNeverFinished(ctx, page.Items)
}
