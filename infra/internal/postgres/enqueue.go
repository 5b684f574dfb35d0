package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres/jobtx"
)

const (
	// enqueueBytes bounds the bodies of one statement, unless it has only one.
	enqueueBytes = 1 << 20
	// A connection may keep a plan from when there were few effects, which reads them all for each new one.
	// A commit of more than manyEffects is planned afresh.
	manyEffects = 20
)

// origin is who enqueues effects.
type origin struct {
	owner  engine.Owner
	tenant string
	source string // in words, for the error that names both sides of a conflict
}

func originOf(e engine.Execution) origin {
	return origin{e.Owner, e.Tenant, fmt.Sprintf("job %q at %s", e.Job, e.Key)}
}

// route is the store's for a provider. A store without routes enqueues for any replica.
func (s *Store) route(provider string) engine.Route {
	if route, known := s.Routes[provider]; known {
		return route
	}
	return engine.Route{Provider: provider}
}

func routeArgs(args pgx.NamedArgs, route engine.Route) {
	args["provider"], args["route"], args["destination"], args["credentials"] = route.Provider, route.ID(), route.Destination, route.Credentials
	args["route_jobs"], args["on_receipt"], args["on_declined"] = strings.Join(route.Jobs, " "), route.OnReceipt, route.OnDeclined
}

func (from origin) args(args pgx.NamedArgs) {
	args["owner"], args["tenant"], args["source"] = string(from.owner), from.tenant, storable(from.source)
}

// enqueue adds effects behind the fence's row lock, so on one resource their ids are in commit order.
func (b *batch) enqueue(from origin, effects []engine.Effect) {
	byProvider := map[string][]engine.Effect{}
	var providers []string
	for _, e := range effects {
		if byProvider[e.Provider] == nil {
			providers = append(providers, e.Provider)
		}
		byProvider[e.Provider] = append(byProvider[e.Provider], e)
	}
	if len(effects) > manyEffects {
		b.add(`SELECT set_config('plan_cache_mode', 'force_custom_plan', true)`)
	}
	for _, provider := range providers {
		from.args(b.args)
		routeArgs(b.args, b.store.route(provider))
		for rest := byProvider[provider]; len(rest) > 0; {
			count := 1
			for size := len(rest[0].Body); count < len(rest) && size+len(rest[count].Body) <= enqueueBytes; count++ {
				size += len(rest[count].Body)
			}
			b.enqueueTogether(rest[:count])
			rest = rest[count:]
		}
	}
}

func (b *batch) enqueueTogether(effects []engine.Effect) {
	var (
		operations, keys, orderingKeys, parents []string
		bodies, digests                         [][]byte
		keepFirst                               []bool
	)
	for _, e := range effects {
		digest := sha256.Sum256(e.Body)
		operations, keys, orderingKeys = append(operations, string(e.ID())), append(keys, e.Key), append(orderingKeys, e.OrderingKey)
		bodies, digests = append(bodies, e.Body), append(digests, digest[:])
		parents, keepFirst = append(parents, e.TraceParent), append(keepFirst, e.KeepFirst)
	}
	b.args["operations"], b.args["keys"], b.args["ordering_keys"], b.args["parents"] = operations, keys, orderingKeys, parents
	b.args["bodies"], b.args["digests"], b.args["keep_first"] = bodies, digests, keepFirst
	b.add(enqueueSQL)
	b.add(keyConflictSQL)
	delete(b.args, "bodies")
}

// Enqueue adds one effect through db, which may be the caller's transaction on any driver.
func (s *Store) Enqueue(ctx context.Context, db Execer, e engine.Effect) error {
	if err := jobtx.CheckEffect(e); err != nil {
		return err
	}
	digest := sha256.Sum256(e.Body)
	args := pgx.NamedArgs{
		"namespace": s.Namespace, "keep_keys": s.KeepKeys.Seconds(), "operations": string(e.ID()), "keys": e.Key,
		"ordering_keys": e.OrderingKey, "parents": e.TraceParent, "bodies": e.Body, "digests": digest[:], "keep_first": e.KeepFirst,
	}
	origin{source: "a transaction of the service"}.args(args)
	routeArgs(args, s.route(e.Provider))
	for _, sql := range []string{enqueueSQL, keyConflictSQL} {
		if _, err := s.execer(db).Exec(ctx, s.sql(forOneEffect(sql)), args); err != nil {
			return keyConflict(err)
		}
	}
	return nil
}

// forOneEffect has a statement take single values in place of arrays, which database/sql does not pass.
var forOneEffect = memo(func(sql string) string {
	for _, array := range []string{"operations::text", "keys::text", "ordering_keys::text", "parents::text", "bodies::bytea", "digests::bytea", "keep_first::boolean"} {
		sql = strings.ReplaceAll(sql, "@"+array+"[]", "ARRAY[@"+array+"]")
	}
	return sql
})

const (
	routeRow = `jobsafety.routes WHERE namespace = @namespace AND provider = @provider AND id = @route`

	addRouteSQL = `INSERT INTO jobsafety.routes (namespace, provider, id, destination, credentials, jobs, on_receipt, on_declined, has_run)
  SELECT @namespace::text, @provider::text, @route::text, @destination::text, @credentials::text, string_to_array(@route_jobs::text, ' '),
         @on_receipt::boolean, @on_declined::boolean, `

	// Of the effects that share an ordering key, all but the first are parked at once.
	enqueueSQL = `WITH recorded AS (
  INSERT INTO jobsafety.effect_records
         (namespace, operation_id, owner, tenant, source, provider, route, effect_key, ordering_key, body, trace_parent, created_at, keep_for)
  SELECT @namespace::text, operation, @owner::text, @tenant::text, @source::text, @provider::text, @route::text,
         key, nullif(ordering_key, ''), body, nullif(parent, ''), now(), make_interval(secs => @keep_keys)
    FROM unnest(@operations::text[], @keys::text[], @ordering_keys::text[], @bodies::bytea[], @parents::text[])
         AS e (operation, key, ordering_key, body, parent)
  ON CONFLICT DO NOTHING
  RETURNING id, operation_id, ordering_key),
routed AS (
  ` + addRouteSQL + `false WHERE NOT EXISTS (SELECT FROM ` + routeRow + `))
INSERT INTO jobsafety.effect_queue (id, namespace, operation_id, provider, route, ordering_key, follows, due_at, scheduled_at)
SELECT id, @namespace, operation_id, @provider, @route, ordering_key, follows, CASE WHEN follows IS NULL THEN clock_timestamp() END, now()
  FROM (SELECT *, CASE WHEN ordering_key IS NOT NULL THEN lag(id) OVER (PARTITION BY ordering_key ORDER BY id) END AS follows
          FROM recorded ORDER BY id) e`
)
