package postgres

import (
	"errors"
	"fmt"

	"github.com/jobsafety/jobsafety/domain/engine"
)

const codeKeyConflict = "JS003" // raised by the SQL function refuse_key

// keyConflict marks the raise of keyConflictSQL, as any driver reports it.
func keyConflict(err error) error {
	var raised interface{ SQLState() string }
	if errors.As(err, &raised) && raised.SQLState() == codeKeyConflict && !errors.Is(err, engine.ErrKeyConflict) {
		return fmt.Errorf("%w: %w", engine.ErrKeyConflict, err)
	}
	return err
}

// A statement of its own, since the insert may have waited for the commit that took the key.
// A repeat is the same body, unless it comes from another tenant, or from another service for another destination
// or account. Where that is in doubt it is refused, since a repeat is dropped without a word.
const keyConflictSQL = `SELECT jobsafety.refuse_key(format(
         'key "%s" of provider "%s" was enqueued by %s%s, and now by %s%s, %s; give each effect a key of its own, or set KeepFirst',
         key, @provider::text, r.source, ' for tenant "' || nullif(r.tenant, '') || '"', @source::text, ' for tenant "' || nullif(@tenant::text, '') || '"', difference))
  FROM unnest(@keys::text[], @digests::bytea[], @keep_first::boolean[]) AS e (key, digest, keep_first),
  LATERAL (SELECT source, tenant, CASE
             WHEN sha256(body) <> digest THEN 'with another body'
             WHEN tenant <> @tenant AND '' NOT IN (tenant, @tenant) THEN 'for another tenant'
             WHEN route <> @route THEN (` + otherAccountSQL + `) END AS difference
             FROM jobsafety.effect_records first
            WHERE (namespace, effect_key COLLATE "C", provider) = (@namespace, key, @provider) OFFSET 0) r
 WHERE NOT keep_first AND difference IS NOT NULL`

// These follow a service through its deployments as [engine.Route] does. They are SQL
// because the answer must fail the enqueuer's transaction, on whichever driver that is.
const (
	sameAccountSQL = `a.destination = b.destination AND CASE WHEN '' NOT IN (a.account, b.account) THEN a.account = b.account
                                           ELSE '{}' IN (a.secrets, b.secrets) OR a.secrets && b.secrets END`
	provenAccountSQL = sameAccountSQL + ` AND a.account = b.account AND (a.account <> '' OR (a.secrets = '{}') = (b.secrets = '{}'))`

	otherAccountSQL = `WITH RECURSIVE known AS (
  SELECT id, destination, split_part(credentials, '/', 1) AS account, string_to_array(split_part(credentials, '/', 2), ' ') AS secrets,
         ARRAY(SELECT DISTINCT coalesce((SELECT job FROM jobsafety.job_aliases WHERE namespace = @namespace AND name = n), n) FROM unnest(jobs) n ORDER BY 1) AS jobs
    FROM jobsafety.routes WHERE namespace = @namespace AND provider = @provider),
ours AS (
  SELECT b.* FROM known a, known b WHERE a.id = @route AND ` + provenAccountSQL + `
  UNION
  SELECT b.* FROM ours a, known b
   WHERE a.jobs <> '{}' AND a.jobs = b.jobs OR ` + provenAccountSQL + ` AND (a.jobs || b.jobs = '{}' OR a.jobs && b.jobs)),
theirs AS (SELECT b.* FROM known a, known b WHERE a.id = first.route AND ` + provenAccountSQL + `)
SELECT CASE WHEN a.destination <> b.destination THEN 'for another destination' ELSE 'for another account' END
  FROM known a, known b WHERE a.id = @route AND b.id = first.route AND '' NOT IN (a.destination, b.destination) AND NOT (` + sameAccountSQL + `)
   AND NOT EXISTS (SELECT FROM ours o, theirs t WHERE o.id = t.id OR o.jobs && t.jobs AND (o.jobs <@ t.jobs OR o.jobs @> t.jobs))
 LIMIT 1`
)
