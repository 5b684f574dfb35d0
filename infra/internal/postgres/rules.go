package postgres

import (
	"cmp"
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
	resourceRow  = `jobsafety.resources r WHERE namespace = @namespace AND conflict_key = @resource`
	namespaceRow = `jobsafety.namespaces WHERE namespace = @namespace`
	tenantRow    = `jobsafety.tenants WHERE namespace = @namespace AND tenant = @tenant`
	knownJobRow  = `jobsafety.known_jobs WHERE namespace = @namespace AND job = @job`
	tickKey      = `namespace = @namespace AND job = @job AND key = @key AND tenant = @tenant`
	tickRow      = `jobsafety.ticks t WHERE ` + tickKey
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
	engine.CheckOnce: {engine.AlreadyDone, tickRow,
		`t.outcome IS DISTINCT FROM 'COMMITTED'`,
		`format('%s ∉ done', t.key)`},
	engine.CheckCheckpoint: {engine.IncompatibleVersion, tickRow,
		`t.checkpoint_version <= @version`,
		`format('%s ≤ %s', t.checkpoint_version, @version)`},
	engine.CheckDeclared: {engine.StaleFence, knownJobRow,
		`@declaration = revision`,
		`format('%s = %s', @declaration, revision)`},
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
		`@epoch = ` + currentEpochSQL,
		`format('%s = %s', @epoch, ` + currentEpochSQL + `)`},
}

// authority lists the checks on the authority tables, in the order in which they refuse.
var authority = []engine.Check{engine.CheckMembership, engine.CheckRegion, engine.CheckVersion, engine.CheckEpoch, engine.CheckDeclared}

// require adds one statement for those of among that are in checks. A check fails if its row is missing.
func (b *batch) require(checks []engine.Check, among ...engine.Check) {
	if required := choose(checks, among); required != (chosen{}) {
		b.add(requireSQL(required))
	}
}

// chosen is a list of checks, some of which may be empty.
type chosen [5]engine.Check

func choose(checks, among []engine.Check) (c chosen) {
	for i, check := range among {
		if slices.Contains(checks, check) {
			c[i] = check
		}
	}
	return c
}

// PostgreSQL evaluates the columns from left to right.
var requireSQL = memo(func(required chosen) string {
	var columns []string
	for _, check := range required {
		if r, listed := rules[check]; listed {
			columns = append(columns, fmt.Sprintf("jobsafety.require('%s', (\n  SELECT %s\n    FROM %s))", string(r.reason), r.holds, r.row))
		}
	}
	return "SELECT " + strings.Join(columns, ",\n")
})

// addChecked adds a statement with each of among that is in checks, in place of {filter} or {raise}.
// The first only narrows a WHERE clause. The second refuses, on a row that the statement has found.
func (b *batch) addChecked(sql string, checks []engine.Check, among ...engine.Check) *pgx.QueuedQuery {
	return b.add(checkedSQL(checked{sql, choose(checks, among)}))
}

type checked struct {
	sql    string
	checks chosen
}

var checkedSQL = memo(func(statement checked) string {
	var conditions, raises []string
	for _, check := range statement.checks {
		if r, listed := rules[check]; listed {
			conditions = append(conditions, r.holds)
			raises = append(raises, fmt.Sprintf("jobsafety.require('%s', %s)", string(r.reason), r.holds))
		}
	}
	all := func(terms []string) string { return cmp.Or(strings.Join(terms, "\n     AND "), "true") }
	return strings.NewReplacer("{filter}", all(conditions), "{raise}", all(raises)).Replace(statement.sql)
})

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
