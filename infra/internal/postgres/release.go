package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Definition is what a replica publishes about a job.
type Definition struct {
	Job         string  `json:"job"` // the name under which it is stored
	Name        string  `json:"name"`
	FormerName  string  `json:"-"`
	Schedule    string  `json:"schedule"`
	TimeZone    string  `json:"time_zone"`
	Resource    string  `json:"resource"`
	PerTenant   bool    `json:"per_tenant"`
	CatchUp     int     `json:"catch_up"`
	MaxAttempts int     `json:"max_attempts"`
	LeaseTTL    float64 `json:"lease_ttl"` // in seconds
}

// Release is a set of definitions. A replica finds its own jobs by sending the ID, however many they are.
type Release struct {
	ID    string
	empty bool
	json  string // for definitionsSQL
}

// ReleaseOf does not depend on the order of jobs.
func ReleaseOf(jobs []Definition) Release {
	sorted := append([]Definition{}, jobs...)
	slices.SortFunc(sorted, func(a, b Definition) int { return cmp.Compare(a.Job, b.Job) })
	text, _ := json.Marshal(sorted) // nothing in a Definition can fail to encode
	sum := sha256.Sum256(text)
	return Release{hex.EncodeToString(sum[:8]), len(jobs) == 0, string(text)}
}

// StoredNames sets each definition's Job. The first client that has a name decides what it stands for, so a
// late FormerName cannot split a job in two, and a later release need not repeat one.
func (s *Store) StoredNames(ctx context.Context, jobs []Definition) error {
	var (
		names, formers, stored []string
		name, former           string
	)
	for _, d := range jobs {
		names, formers = append(names, d.Name), append(formers, d.FormerName)
	}
	err := s.transact(ctx, durable, pgx.NamedArgs{"names": names, "formers": formers}, func(b *batch) {
		b.add(bindNamesSQL)
		b.add(twoJobsSQL).QueryRow(into(&name, &former))
		b.add(`SELECT jobsafety.require('` + string(errNothingToDo) + `', NOT EXISTS (` + twoJobsSQL + `))`) // a refused release binds nothing
		b.add(`SELECT ` + storedNameSQL + ` FROM ` + namesSQL + ` ORDER BY ordinality`).Query(collect(&stored, pgx.RowTo[string]))
	})
	if name != "" {
		return fmt.Errorf("job %q and its FormerName %q have been deployed as two jobs, and their ticks and keys cannot be joined; "+
			"remove FormerName to go on with those of %[1]q, or choose a third Name to go on with those of %[2]q", name, former)
	}
	for i, name := range stored {
		jobs[i].Job = name
	}
	return err
}

// Register stores the replica's release, and derives the table jobs from the releases that are running.
// The result is the same whichever replica does it, so of those that start together only the first does.
func (r *Replica) Register(ctx context.Context) error {
	args := r.args()
	args["definitions"] = r.Release.json
	return r.Store.transactUnless(ctx, lockPlanningSQL, registeredSQL, args, func(b *batch) {
		b.add(wholeTablesSQL)
		b.add(storeReleaseSQL)
		b.add(storeLineupSQL) // first: if a replica joins after this, its own heartbeat finds the lineup out of date
		b.add(chooseWinnersSQL)
		b.add(markUnattendedSQL)
		b.add(parkSQL)
	})
}

// errNothingToDo ends a transaction whose work another replica has done.
const errNothingToDo engine.Reason = "NOTHING_TO_DO"

// transactUnless takes a lock, and then runs what fill adds, unless the query done is true by then.
func (s *Store) transactUnless(ctx context.Context, lock, done string, args pgx.NamedArgs, fill func(*batch)) error {
	err := s.transact(ctx, durable, args, func(b *batch) {
		b.add(lock)
		b.add(`SELECT jobsafety.require('` + string(errNothingToDo) + `', NOT (` + done + `))`)
		fill(b)
	})
	if errors.Is(err, errNothingToDo) {
		return nil
	}
	return err
}

// boundSQL is the job that a name stands for, or NULL if the name is new. Schema 7 stored no
// aliases, and nor does a request, since it would hold their locks for as long as its caller's transaction.
// The orders make the planner use the primary keys.
func boundSQL(name string) string {
	return `coalesce(
    (SELECT job FROM jobsafety.job_aliases WHERE namespace = @namespace AND name = ` + name + `),
    (SELECT job FROM jobsafety.jobs WHERE namespace = @namespace AND job = ` + name + `),
    (SELECT job FROM jobsafety.tick_queue WHERE namespace = @namespace AND job = ` + name + ` ORDER BY tenant LIMIT 1),
    (SELECT job FROM jobsafety.ticks WHERE namespace = @namespace AND job = ` + name + ` ORDER BY key LIMIT 1))`
}

var (
	storedNameSQL = `coalesce(` + boundSQL("n.name") + `, ` + boundSQL("n.former") + `, nullif(n.former, ''), n.name)`

	bindNamesSQL = `INSERT INTO jobsafety.job_aliases (namespace, name, job)
SELECT @namespace::text, either, coalesce(` + boundSQL("either") + `, ` + storedNameSQL + `)
  FROM ` + namesSQL + `, unnest(ARRAY[n.name, n.former]) either WHERE either <> '' ORDER BY either
ON CONFLICT DO NOTHING`

	twoJobsSQL = `SELECT name, former FROM ` + namesSQL + `
 WHERE former <> '' AND ` + boundSQL("n.name") + ` <> ` + boundSQL("n.former") + ` ORDER BY name LIMIT 1`
)

const (
	namesSQL = `unnest(@names::text[], @formers::text[]) WITH ORDINALITY n (name, former)`

	definitionsSQL = `json_to_recordset(@definitions::text::json) d (job text, name text, schedule text, time_zone text,
       resource text, per_tenant boolean, catch_up integer, max_attempts integer, lease_ttl float8)`

	// The planner takes a new namespace for one row, and would compare each job with every other.
	wholeTablesSQL = `SELECT set_config('enable_nestloop', 'off', true), set_config('jit', 'off', true)`

	// Each running release, with its highest-ranking replica.
	runningSQL = `(SELECT DISTINCT ON (release) release, allowed, rank, id FROM jobsafety.replicas
        WHERE namespace = @namespace AND gone IS NULL ORDER BY release, allowed DESC, rank DESC, id) running`
	byRankSQL = `allowed DESC, rank DESC, id`
	lineupSQL = `(SELECT string_agg(release || CASE WHEN allowed THEN '' ELSE ' standing by' END, ', ' ORDER BY ` + byRankSQL + `) FROM ` + runningSQL + `)`

	// A release without jobs has no rows to find.
	registeredSQL = `SELECT EXISTS (SELECT FROM jobsafety.lineups WHERE namespace = @namespace AND releases = ` + lineupSQL + `)
   AND (@empty::boolean OR EXISTS (SELECT FROM jobsafety.release_jobs WHERE release = @release COLLATE "C" AND namespace || '' = @namespace))`

	storeReleaseSQL = `INSERT INTO jobsafety.release_jobs
  (namespace, release, job, name, schedule, time_zone, resource, per_tenant, catch_up, max_attempts, lease_ttl)
SELECT @namespace::text, @release::text, job, name, schedule, time_zone, resource, per_tenant, catch_up, max_attempts, make_interval(secs => lease_ttl)
  FROM ` + definitionsSQL + `
ON CONFLICT DO NOTHING`

	storeLineupSQL = `INSERT INTO jobsafety.lineups (namespace, releases) VALUES (@namespace, coalesce(` + lineupSQL + `, ''))
ON CONFLICT (namespace) DO UPDATE SET releases = excluded.releases, revision = lineups.revision + 1`

	runningJobsSQL = `jobsafety.release_jobs d JOIN ` + runningSQL + ` USING (release) WHERE namespace = @namespace`
	sameTicksSQL   = `(j.schedule, j.time_zone, j.per_tenant) = (excluded.schedule, excluded.time_zone, excluded.per_tenant)`

	// A replica that stands by may add a job, but replaces no definition, since it could not run it.
	chooseWinnersSQL = `INSERT INTO jobsafety.jobs AS j
  (namespace, job, name, schedule, time_zone, resource, per_tenant, catch_up, max_attempts, lease_ttl, since)
SELECT namespace, job, name, schedule, time_zone, resource, per_tenant, catch_up, max_attempts, lease_ttl, clock_timestamp()
  FROM (SELECT DISTINCT ON (job) d.*, allowed FROM ` + runningJobsSQL + ` ORDER BY job, ` + byRankSQL + `) winner
 WHERE NOT EXISTS (SELECT FROM jobsafety.jobs j WHERE j.namespace = @namespace AND j.job = winner.job AND (NOT allowed OR
       (j.name, j.schedule, j.time_zone, j.resource, j.per_tenant, j.catch_up, j.max_attempts, j.lease_ttl) =
       (winner.name, winner.schedule, winner.time_zone, winner.resource, winner.per_tenant, winner.catch_up, winner.max_attempts, winner.lease_ttl)))
ON CONFLICT (namespace, job) DO UPDATE
   SET name = excluded.name, schedule = excluded.schedule, time_zone = excluded.time_zone, resource = excluded.resource,
       per_tenant = excluded.per_tenant, catch_up = excluded.catch_up, max_attempts = excluded.max_attempts, lease_ttl = excluded.lease_ttl,
       since = CASE WHEN ` + sameTicksSQL + ` THEN j.since ELSE excluded.since END,
       unplanned_from = CASE WHEN ` + sameTicksSQL + ` THEN j.unplanned_from ELSE '' END`

	markUnattendedSQL = `UPDATE jobsafety.jobs SET unattended_since = CASE WHEN unattended_since IS NULL THEN now() END
 WHERE namespace = @namespace AND (unattended_since IS NULL) <> (job IN (SELECT job FROM ` + runningJobsSQL + `))`

	parkedSQL = `(paused OR unattended_since IS NOT NULL)`

	// The jobs are locked, so that an operator's pause or resume is not overwritten with what held before it.
	parkSQL = `UPDATE jobsafety.tick_queue x SET parked = j.parked
  FROM (SELECT job, ` + parkedSQL + ` AS parked FROM jobsafety.jobs WHERE namespace = @namespace FOR SHARE) j
 WHERE x.namespace = @namespace AND x.tenant = '' AND x.request = '' AND x.job = j.job AND x.parked <> j.parked`
)
