package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// While any session of the database holds an old snapshot, the index of the queue keeps an entry for every effect that has
// been delivered since. So a replica remembers how far it has come in each line, and reads on from there. An entry can
// appear behind that place, when its transaction commits late, and so polls read the lines from their start: each
// time while that is cheap, and otherwise as often as stepsPerPoll pays for, but at least once in rescanLimit.
const (
	stepsPerPoll = 100
	rescanLimit  = time.Minute
)

// The suffixes of effect_queue.line.
const (
	receiptLine = "/receipt"
	declineLine = "/decline"
)

// position is a place in a line. The zero value is its start.
type position struct {
	at time.Time
	id int64
}

func (p position) before(other position) bool {
	return p.at.Before(other.at) || p.at.Equal(other.at) && p.id < other.id
}

// line is the entries of one route that wait for the same thing: their provider, or one of the callbacks.
type line struct {
	name    string
	duty    engine.Duty
	due     bool
	blocked bool // the entry at from is behind an older one with its ordering key
	from    position
	heads   [2]position // as the last two polls found them, the earlier first
}

func (l *line) sends() bool { return l.name == l.duty.RouteID }

// advance moves on past rows, and returns the attempts among them.
func (l *line) advance(rows []reservedRow, asked int) (attempts []engine.Attempt) {
	wasBlocked := l.blocked
	l.blocked = false
	for _, row := range rows {
		if !l.blocked {
			l.from = row.position
		}
		switch {
		case !row.behind:
			attempts = append(attempts, row.attempt)
		case wasBlocked && len(attempts) == 0: // it could not be parked, so leave it to the next poll
			l.from.id++
		default:
			l.blocked = true
		}
	}
	l.due = len(rows) == asked || len(attempts) < len(rows)
	return attempts
}

func (o *Outbox) anyDue() bool {
	return slices.ContainsFunc(o.lines, func(l *line) bool { return l.due })
}

// wake marks the lines in which the end of an attempt may have made an entry due.
func (o *Outbox) wake(a engine.Attempt) {
	for _, l := range o.lines {
		l.due = l.due || l.sends() && (a.OrderingKey != "" || a.Outage.Probing)
		if l.sends() && a.Outage.Probing { // the next probe may have been put before the head
			l.from, l.heads = position{}, [2]position{}
		}
	}
}

// Poll implements [engine.Outbox].
func (o *Outbox) Poll(ctx context.Context) (due bool, wait time.Duration, err error) {
	rescan := o.pollsToSkip <= 0 || time.Since(o.rescannedAt) > rescanLimit
	o.pollsToSkip--
	steps, wait, err := o.poll(ctx, rescan)
	if err == nil && rescan && steps > stepsPerPoll { // the first reading removes the entries that no snapshot needs
		steps, wait, err = o.poll(ctx, true)
	}
	if err == nil && rescan {
		o.pollsToSkip, o.rescannedAt = int(steps/stepsPerPoll), time.Now()
	}
	return err == nil && o.anyDue(), wait, err
}

// poll finds the head of each line, and reads anew which lines the replica serves. It counts the index entries that it read.
func (o *Outbox) poll(ctx context.Context, fromStart bool) (steps int64, wait time.Duration, err error) {
	var (
		names         []string
		times         []time.Time
		ids           []int64
		routes        []engine.StoredRoute
		storedNames   = map[string]string{}
		before        int64
		allowed, held bool
	)
	for _, l := range o.lines {
		from := l.heads[0]
		if fromStart {
			from = position{}
		}
		names, times, ids = append(names, l.name), append(times, from.at), append(ids, from.id)
	}
	args := o.args()
	args["lines"], args["times"], args["ids"] = names, times, ids
	err = o.store.transact(ctx, asynchronous+byKey, args, func(b *batch) {
		b.add(stepsSQL).QueryRow(into(&before))
		b.add(headsSQL).Query(func(rows pgx.Rows) error {
			var (
				number int
				head   position
				due    bool
			)
			_, err := pgx.ForEachRow(rows, []any{&number, &head.at, &head.id, &due}, func() error {
				l := o.lines[number-1]
				if l.heads[0] = l.heads[1]; head.before(l.heads[0]) {
					l.heads[0] = head
				}
				l.heads[1], l.from, l.due = head, head, due
				return nil
			})
			return err
		})
		b.add(stepsSQL + providerStandingSQL).QueryRow(into(&steps, &allowed, &held, &wait))
		b.add(routesSQL).Query(collect(&routes, func(row pgx.CollectableRow) (r engine.StoredRoute, err error) {
			return r, row.Scan(&r.StoredID, &r.Destination, &r.Credentials, &r.Jobs, &r.OnReceipt, &r.OnDeclined, &r.HasRun, &r.Running)
		}))
		b.add(`SELECT name, job FROM jobsafety.job_aliases WHERE namespace = @namespace AND name <> job`).Query(func(rows pgx.Rows) error {
			var name, job string
			_, err := pgx.ForEachRow(rows, []any{&name, &job}, func() error {
				storedNames[name] = job
				return nil
			})
			return err
		})
	})
	if err != nil {
		return 0, 0, err
	}
	for i := range routes {
		routes[i].Route = routes[i].Under(storedNames)
	}
	o.serve(o.route.Under(storedNames).Duties(routes), allowed)
	for _, l := range o.lines {
		l.due = l.due && (!l.sends() || !held && wait == 0)
	}
	return steps - before, wait, nil
}

// serve replaces the lines, and keeps the place in those that stay.
func (o *Outbox) serve(duties []engine.Duty, allowed bool) {
	known := map[string]*line{}
	for _, l := range o.lines {
		known[l.name] = l
	}
	o.lines = nil
	add := func(duty engine.Duty, suffix string, serves bool) {
		l := known[duty.RouteID+suffix]
		if l == nil {
			l = &line{name: duty.RouteID + suffix, due: true}
		}
		if l.duty = duty; serves {
			o.lines = append(o.lines, l)
		}
	}
	for _, duty := range duties {
		add(duty, "", duty.Sends)
		// Once nothing calls for a callback any more, any replica ends the effects that waited for it.
		add(duty, receiptLine, !duty.OnReceipt || o.route.OnReceipt && allowed)
		add(duty, declineLine, !duty.OnDeclined || o.route.OnDeclined && allowed)
	}
}

const (
	stepsSQL = `SELECT pg_stat_get_xact_tuples_returned('jobsafety.effect_queue_due'::regclass)`

	providerStandingSQL = `, (SELECT ` + allowedSQL + ` FROM ` + namespaceRow + `) IS TRUE,
       (SELECT held_at FROM ` + providerRow + `) IS NOT NULL, greatest((SELECT until - now() FROM ` + waitRow + `), '0')`

	headsSQL = `SELECT number, coalesce(head.due_at, now()), coalesce(head.id, 0), head.id IS NOT NULL
  FROM unnest(@lines::text[], @times::timestamptz[], @ids::bigint[]) WITH ORDINALITY AS l (name, from_at, from_id, number)
  LEFT JOIN LATERAL (
       SELECT due_at, id FROM jobsafety.effect_queue
        WHERE namespace = @namespace AND line = name AND (due_at, id) >= (from_at, from_id) AND due_at <= now()
        ORDER BY due_at, id LIMIT 1) head ON true`

	runningRoutesSQL = `ARRAY(SELECT unnest(routes) FROM jobsafety.replicas WHERE namespace = @namespace AND gone IS NULL)`

	routesSQL = `SELECT id, destination, credentials, jobs, on_receipt, on_declined, bool_or(has_run), id = ANY (` + runningRoutesSQL + `)
  FROM jobsafety.routes WHERE namespace = @namespace AND provider = @provider
 GROUP BY id, destination, credentials, jobs, on_receipt, on_declined`
)
