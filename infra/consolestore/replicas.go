package consolestore

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

const (
	// Another replica writes the one reason that a replica does not give itself.
	replicasSQL = `SELECT id, name, build, release, version, region, started_at, seen_at, ` + postgres.AliveSQL + ` AS alive,
       (extract(epoch FROM beat_interval) * 1e9)::bigint AS beat_interval, coalesce(gone, '') AS gone,
       coalesce(gone = '` + postgres.GoneSilent + `', NOT (` + postgres.AliveSQL + `)) AS lost
  FROM jobsafety.replicas WHERE namespace = $1
 ORDER BY alive DESC, CASE WHEN ` + postgres.AliveSQL + ` THEN name END, seen_at DESC LIMIT $2`

	releasesSQL = `SELECT release, count(*) AS job_count, array_to_string((array_agg(d.name ORDER BY d.name))[:12], ', ') AS jobs,
       coalesce(array_to_string((array_agg(d.name ORDER BY d.name) FILTER (
           WHERE (d.schedule, d.time_zone, d.resource, d.per_tenant) <> (j.schedule, j.time_zone, j.resource, j.per_tenant)))[:12], ', '), '') AS outvoted
  FROM jobsafety.release_jobs d LEFT JOIN jobsafety.jobs j USING (namespace, job) WHERE namespace = $1 GROUP BY release`
)

func (r *reader) Fleet(ctx context.Context) (fleet console.Fleet, err error) {
	if fleet.Markers, err = r.Markers(ctx); err == nil {
		fleet.Replicas, err = all[console.Replica](ctx, r, r.query(replicasSQL, console.ListedReplicas))
	}
	return fleet, err
}

func (r *reader) AddWork(ctx context.Context, replicas []console.Replica) error {
	releases, err := all[console.Replica](ctx, r, r.query(releasesSQL))
	if err != nil {
		return err
	}
	claims, err := all[console.Claim](ctx, r, r.query(openClaimsSQL+` AND NOT idle ORDER BY claimed_at LIMIT `+countLimit))
	for i := range replicas {
		replica := &replicas[i]
		for _, release := range releases {
			if release.Release == replica.Release {
				replica.Jobs, replica.JobCount, replica.Outvoted = release.Jobs, release.JobCount, release.Outvoted
			}
		}
		// A claim has only the name, which a restarted replica may share with its dead predecessor.
		for _, claim := range claims {
			if claim.Replica == replica.Name && !claim.At.Before(replica.StartedAt) && !restartedBefore(replicas, *replica, claim) {
				replica.Running = append(replica.Running, claim)
			}
		}
	}
	return err
}

func restartedBefore(replicas []console.Replica, replica console.Replica, claim console.Claim) bool {
	for _, other := range replicas {
		if other.Name == replica.Name && other.StartedAt.After(replica.StartedAt) && other.StartedAt.Before(claim.At) {
			return true
		}
	}
	return false
}
