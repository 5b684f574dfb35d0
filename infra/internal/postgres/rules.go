package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// rule is a check in SQL: a condition on one row.
type rule struct {
	reason engine.Reason
	row    string
	holds  string
	shows  string // the condition with its values, as text
}

const (
	resourceRow   = `jobsafety.resources r WHERE namespace = @namespace AND conflict_key = @resource`
	namespaceRow  = `jobsafety.namespaces WHERE namespace = @namespace`
	tenantRow     = `jobsafety.tenants WHERE namespace = @namespace AND tenant = @tenant`
	checkpointRow = `jobsafety.checkpoints c
   WHERE namespace = @namespace AND job = @job AND tenant = @tenant AND trigger_key = @key`
)

var rules = map[engine.Check]rule{
	engine.CheckFence: {engine.StaleFence, resourceRow,
		`(@token, @batch) > (r.fence, r.fence_batch)`,
		`format('%s > %s', @token, r.fence)`},
	engine.CheckNewest: {engine.StaleFence, resourceRow,
		`@token > r.claimed_token`,
		`format('%s > %s', @token, r.claimed_token)`},
	engine.CheckClaimant: {engine.StaleFence, resourceRow,
		`(@token, @owner) = (r.claimed_token, r.claimed_owner)`,
		`format('(%s, %s) = (%s, %s)', @token, @owner, r.claimed_token, coalesce(r.claimed_owner, 'revoked'))`},
	engine.CheckBatch: {engine.StaleFence, resourceRow,
		`(@token, @batch - 1) = (r.fence, r.fence_batch)`,
		`format('(%s, %s) = (%s, %s)', @token, @batch - 1, r.fence, r.fence_batch)`},
	engine.CheckOnce: {engine.AlreadyDone, checkpointRow,
		`NOT c.done`,
		`format('%s ∉ done', c.trigger_key)`},
	engine.CheckCheckpoint: {engine.IncompatibleVersion, checkpointRow,
		`c.schema_version <= @version`,
		`format('%s ≤ %s', c.schema_version, @version)`},
	engine.CheckMembership: {engine.StaleMembership, tenantRow,
		`active AND revision = @revision`,
		`format('(active, %s) = (%s, %s)', @revision, CASE WHEN active THEN 'active' ELSE 'removed' END, revision)`},
	engine.CheckRegion: {engine.WrongRegion, namespaceRow,
		`(@region, @region_epoch) = (home_region, region_epoch)`,
		`format('(%s, %s) = (%s, %s)', @region, @region_epoch, home_region, region_epoch)`},
	engine.CheckVersion: {engine.IncompatibleVersion, namespaceRow,
		`min_writer <= @version AND @version <= checkpoint_schema`,
		`format('%s ≤ %s ≤ %s', min_writer, @version, checkpoint_schema)`},
	engine.CheckEpoch: {engine.StaleNamespace, namespaceRow,
		`@epoch = epoch`,
		`format('%s = %s', @epoch, epoch)`},
}

// authority lists the checks on the authority tables, in the order in which they refuse.
var authority = []engine.Check{engine.CheckMembership, engine.CheckRegion, engine.CheckVersion, engine.CheckEpoch}

// require adds a statement for each of among that is in checks. It fails if the row is missing.
func (b *batch) require(checks []engine.Check, among ...engine.Check) {
	for _, r := range selected(checks, among) {
		b.add(fmt.Sprintf("SELECT jobsafety.require('%s', (\n  SELECT %s\n    FROM %s))", string(r.reason), r.holds, r.row))
	}
}

// forbid is require for a row that need not exist.
func (b *batch) forbid(checks []engine.Check, among ...engine.Check) {
	for _, r := range selected(checks, among) {
		b.add(fmt.Sprintf("SELECT jobsafety.require('%s', (\n  SELECT %s FROM %s) IS NOT FALSE)", string(r.reason), r.holds, r.row))
	}
}

// writeIf adds a write that ends in a WHERE clause, narrowed by each of among
// that is in checks. It fails if no row is written.
func (b *batch) writeIf(write string, checks []engine.Check, among ...engine.Check) {
	var conditions strings.Builder
	for _, r := range selected(checks, among) {
		conditions.WriteString("\n     AND " + r.holds)
	}
	b.add(fmt.Sprintf("WITH written AS (%s%s\n  RETURNING 1)\nSELECT jobsafety.require('%s', EXISTS (TABLE written))",
		write, &conditions, string(rules[among[0]].reason)))
}

func selected(checks, among []engine.Check) []rule {
	var found []rule
	for _, check := range among {
		if slices.Contains(checks, check) {
			found = append(found, rules[check])
		}
	}
	return found
}

// Comparison is a check as PostgreSQL evaluates it.
type Comparison struct {
	Check  engine.Check
	Values string
	Holds  bool
}

// Compare evaluates checks without enforcing them, for people to read. It
// leaves out a check whose row does not exist yet.
func (s *Store) Compare(ctx context.Context, e engine.Execution, checks []engine.Check) ([]Comparison, error) {
	var found []Comparison
	b := s.newBatch(executionArgs(e))
	for _, check := range checks {
		r := rules[check]
		b.add(fmt.Sprintf(`SELECT (%s) IS TRUE, %s FROM %s`, r.holds, r.shows, r.row)).QueryRow(func(row pgx.Row) error {
			c := Comparison{Check: check}
			err := row.Scan(&c.Holds, &c.Values)
			if errors.Is(err, pgx.ErrNoRows) {
				return nil
			}
			found = append(found, c)
			return err
		})
	}
	err := s.Pool.SendBatch(ctx, &b.Batch).Close()
	return found, err
}
