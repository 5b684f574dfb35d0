package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

const (
	// SilentBeats is how many heartbeats a replica may miss before it counts as gone.
	SilentBeats = 4
	// GoneSilent is stored as the reason why such a replica has gone.
	GoneSilent = "its heartbeat stopped"
	// clockSlack is how far PostgreSQL's clock may go back before schedules are planned again.
	clockSlack = time.Minute
)

// ErrSplitResource means that one job writes a resource whole, and another for each tenant.
var ErrSplitResource = errors.New("jobs that share a Resource must all be PerTenant, or none, since a tenant's part and the whole have different leases")

// Replica is what a client publishes about itself.
type Replica struct {
	Store        *Store
	Release      Release
	Build        string
	Region       string
	Version      int
	BeatInterval time.Duration

	latestClock atomic.Int64 // the highest time that PostgreSQL has told this replica, in Unix microseconds
}

func (r *Replica) args() pgx.NamedArgs {
	return pgx.NamedArgs{"release": r.Release.ID, "empty": r.Release.empty, "region": r.Region, "version": r.Version}
}

func (r *Replica) sawClock(now time.Time) {
	if now.UnixMicro() > r.latestClock.Load() {
		r.latestClock.Store(now.UnixMicro())
	}
}

// Standing is a replica's authority at one moment.
type Standing struct {
	engine.Authority
	Now time.Time
}

// Standing reads the authority that an execution for tenant would start with.
func (r *Replica) Standing(ctx context.Context, tenant string) (Standing, error) {
	s := Standing{Authority: engine.Authority{Tenant: tenant, Region: r.Region, Version: r.Version}}
	err := r.Store.transact(ctx, asynchronous, pgx.NamedArgs{"tenant": tenant}, func(b *batch) {
		b.add(`SELECT now(), region_epoch, coalesce((SELECT revision FROM ` + tenantRow + `), 0) FROM ` + namespaceRow).
			QueryRow(into(&s.Now, &s.RegionEpoch, &s.Revision))
	})
	return s, err
}

// Heartbeat keeps the record of one call of Run. It is not for concurrent use.
type Heartbeat struct {
	replica *Replica
	id      string
	rank    int64 // while it is allowed
	silence map[peer]time.Duration
}

// peer is another replica, as one heartbeat found it.
type peer struct {
	ID       string
	Beats    int64
	Interval time.Duration
}

// NewHeartbeat stores nothing until its first beat.
func (r *Replica) NewHeartbeat() *Heartbeat {
	return &Heartbeat{replica: r, id: string(engine.RandomOwner())}
}

func (h *Heartbeat) args() pgx.NamedArgs {
	r := h.replica
	args := r.args()
	args["id"], args["build"], args["interval"] = h.id, r.Build, r.BeatInterval.Seconds()
	return args
}

// Join refuses a release that disagrees with a live one on whether a resource is split by tenant.
// The two would be safe together, but would keep refusing each other's commits.
func (h *Heartbeat) Join(ctx context.Context) error {
	var mine, theirs, resource string
	args := h.args()
	args["definitions"] = h.replica.Release.json
	err := h.replica.Store.transact(ctx, asynchronous, args, func(b *batch) {
		b.add(wholeTablesSQL)
		b.add(splitResourceSQL).QueryRow(into(&mine, &theirs, &resource))
	})
	if err == nil && mine != "" {
		err = fmt.Errorf("job %q and job %q of a running replica both write %q: %w", mine, theirs, resource, ErrSplitResource)
	}
	return err
}

// Pulse is what a heartbeat found.
type Pulse struct {
	Allowed    bool // the replica may run jobs
	Registered bool // if not, the running releases have changed: call [Replica.Register]
}

// Beat renews the replica's record. It reads the records of the other replicas, and nothing of their jobs.
func (h *Heartbeat) Beat(ctx context.Context) (pulse Pulse, err error) {
	var (
		r              = h.replica
		peers          []peer
		rank           int64
		now, highWater time.Time
	)
	args := h.args()
	args["silent"], args["rank"] = h.silent(), h.rank
	err = r.Store.transact(ctx, asynchronous+inIndexOrder, args, func(b *batch) { // the next beat repeats one that a crash undoes
		b.add(highWaterSQL).QueryRow(into(&now, &highWater))
		b.add(beatSQL).QueryRow(into(&pulse.Allowed, &rank))
		b.add(expelSQL)
		b.add(peersSQL).Query(collect(&peers, pgx.RowToStructByPos[peer]))
		b.add(registeredSQL).QueryRow(into(&pulse.Registered))
		b.add(markIdleSQL)
	})
	if err != nil {
		return pulse, err
	}
	h.rank = rank
	h.hear(peers)
	if r.sawClock(highWater); now.Add(clockSlack).UnixMicro() < r.latestClock.Load() {
		if err = r.Store.rewind(ctx); err == nil {
			r.latestClock.Store(0)
		}
	}
	return pulse, err
}

// hear counts silence in this replica's own heartbeats and not by a clock,
// so that neither an outage of PostgreSQL nor a jump of its clock expels anyone.
func (h *Heartbeat) hear(peers []peer) {
	silence := map[peer]time.Duration{}
	for _, p := range peers {
		silence[p] = 0
		if before, unchanged := h.silence[p]; unchanged {
			silence[p] = before + h.replica.BeatInterval
		}
	}
	h.silence = silence
}

// silent names each replica together with its last beat, so that one which has woken since is spared.
func (h *Heartbeat) silent() []string {
	names := []string{}
	for p, silence := range h.silence {
		if silence+h.replica.BeatInterval >= SilentBeats*p.Interval {
			names = append(names, fmt.Sprint(p.ID, " ", p.Beats))
		}
	}
	return names
}

// Leave ends the replica's record. The definitions of the remaining replicas then win.
func (h *Heartbeat) Leave(ctx context.Context, because string) error {
	return h.replica.Store.transact(ctx, asynchronous, h.args(), func(b *batch) {
		b.args["because"] = b.errorText(because)
		b.add(`UPDATE jobsafety.replicas SET gone = @because, seen_at = greatest(seen_at, now()) WHERE namespace = @namespace AND id = @id`)
	})
}

const (
	// allowedSQL is true of a namespace's row if the replica's claims would not be refused.
	allowedSQL = `@region::text IN ('', home_region) AND (@version::int = 0 OR @version BETWEEN min_writer AND checkpoint_schema)`

	// AliveSQL is true of a row of replicas whose replica is running, as far as its heartbeat tells.
	AliveSQL = `gone IS NULL AND seen_at > now() - 4 * beat_interval`

	highWaterSQL = `SELECT now(), greatest(now(), (SELECT max(seen_at) FROM jobsafety.replicas WHERE namespace = @namespace),
       (SELECT max(queued_at) FROM jobsafety.tick_queue WHERE namespace = @namespace COLLATE "C" AND request <> ''))`

	// The replica that became allowed last is taken for the newest deployment. One that was
	// away for so long that its record has been pruned brings its rank along, or it would pass for that.
	beatSQL = `INSERT INTO jobsafety.replicas AS r
  (namespace, id, name, build, release, version, region, allowed, rank, beat_interval, started_at, seen_at)
SELECT namespace, @id::text, @replica::text, @build::text, @release::text, @version::int, @region::text, ` + allowedSQL + `,
       coalesce(nullif(@rank::bigint, 0), (SELECT coalesce(max(rank), 0) + 1 FROM jobsafety.replicas WHERE namespace = @namespace)),
       make_interval(secs => @interval), now(), now()
  FROM ` + namespaceRow + `
ON CONFLICT (namespace, id) DO UPDATE
   SET seen_at = now(), beats = r.beats + 1, gone = NULL, allowed = excluded.allowed,
       rank = CASE WHEN r.allowed THEN r.rank ELSE excluded.rank END
RETURNING allowed, CASE WHEN allowed THEN rank ELSE 0 END`

	expelSQL = `UPDATE jobsafety.replicas SET gone = '` + GoneSilent + `' WHERE ctid = ANY (ARRAY(
  SELECT ctid FROM jobsafety.replicas WHERE namespace = @namespace AND gone IS NULL AND id || ' ' || beats = ANY (@silent::text[])
     FOR UPDATE SKIP LOCKED))`

	peersSQL = `SELECT id, beats, beat_interval FROM jobsafety.replicas WHERE namespace = @namespace AND gone IS NULL AND id <> @id`

	splitResourceSQL = `SELECT d.name, theirs.name, d.resource
  FROM ` + definitionsSQL + ` JOIN jobsafety.release_jobs theirs ON theirs.resource = d.resource AND theirs.per_tenant <> d.per_tenant
 WHERE namespace = @namespace AND theirs.job NOT IN (SELECT job FROM ` + definitionsSQL + `)
   AND release IN (SELECT release FROM jobsafety.replicas WHERE namespace = @namespace AND ` + AliveSQL + `)
 LIMIT 1`

	markIdleSQL = `UPDATE jobsafety.resources SET idle = true WHERE ctid = ANY (ARRAY(
  SELECT ctid FROM jobsafety.resources
   WHERE namespace = @namespace AND NOT idle AND NOT (claim_open AND claimed_owner IS NOT NULL)
     AND (claimed_at > now() - make_interval(secs => @interval)) IS NOT TRUE
   LIMIT 20000 FOR UPDATE SKIP LOCKED))`
)
