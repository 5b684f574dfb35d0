package postgres

import (
	"context"
	"errors"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// errUndeclared refuses a claim whose job was last seen on another resource, or never.
const errUndeclared engine.Reason = "UNDECLARED"

// DeclaringStore is the store of a client. When a claim finds that its job was last run on another
// resource, it declares the resources of all the client's jobs. That refuses the commits of executions
// that began under the old ones, which hold other leases and could otherwise overlap with the new.
type DeclaringStore struct {
	*Store
	Release Release
}

// Claim implements [engine.Store].
func (s DeclaringStore) Claim(ctx context.Context, e engine.Execution, checks []engine.Check) (engine.Claim, error) {
	claim, err := s.Store.Claim(ctx, e, checks)
	if !errors.Is(err, errUndeclared) {
		return claim, err
	}
	args := executionArgs(e)
	args["definitions"] = s.Release.json
	err = s.transactUnless(ctx, lockDeclarationsSQL, declaredSQL, args, func(b *batch) {
		b.add(wholeTablesSQL)
		b.add(awaitDisplacedSQL)
		b.add(displaceSQL)
		b.add(declareSQL)
	})
	if err == nil {
		claim, err = s.Store.Claim(ctx, e, checks)
	}
	if errors.Is(err, errUndeclared) { // another release has declared its own since
		err = engine.FenceContended
	}
	return claim, err
}

const (
	lockDeclarationsSQL = `SELECT pg_advisory_xact_lock(hashtextextended('jobsafety.declarations ' || @namespace, 0))`

	asDeclaredSQL = `resource = @declared AND per_tenant = (@tenant::text <> '')`
	declaredSQL   = `SELECT EXISTS (SELECT FROM ` + knownJobRow + ` AND ` + asDeclaredSQL + `)`

	// The jobs that were declared with another resource, those that shared it with them, and
	// those that split one of these resources the other way.
	displacedSQL = `k.namespace = @namespace AND k.resource IS NOT NULL AND (
       (k.job IN (SELECT job FROM ` + definitionsSQL + `)
        AND (k.job, k.resource, k.per_tenant) NOT IN (SELECT job, resource, per_tenant FROM ` + definitionsSQL + `))
    OR k.resource IN (SELECT moved.resource FROM jobsafety.known_jobs moved JOIN ` + definitionsSQL + ` USING (job)
                       WHERE moved.namespace = @namespace AND moved.resource <> d.resource)
    OR (k.resource, NOT k.per_tenant) IN (SELECT resource, per_tenant FROM ` + definitionsSQL + `))`

	// A commit that has passed its checks must land before a successor reads.
	awaitDisplacedSQL = `SELECT pg_advisory_xact_lock(` + authorityLock + `) WHERE EXISTS (SELECT FROM jobsafety.known_jobs k WHERE ` + displacedSQL + `)`

	displaceSQL = `UPDATE jobsafety.known_jobs k SET resource = NULL, revision = revision + 1 WHERE ` + displacedSQL

	declareSQL = `INSERT INTO jobsafety.known_jobs AS k (namespace, job, resource, per_tenant)
SELECT @namespace::text, job, resource, per_tenant FROM ` + definitionsSQL + `
ON CONFLICT (namespace, job) DO UPDATE SET resource = excluded.resource, per_tenant = excluded.per_tenant WHERE k.resource IS NULL`
)
