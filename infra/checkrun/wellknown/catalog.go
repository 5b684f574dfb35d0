// Package wellknown holds the well-known designs of a scheduled job, and checks them with the
// checker that users' jobs get. No design says how it fares. It is not API.
package wellknown

import (
	"context"
	_ "embed"
	"regexp"
	"strings"
	"time"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/infra/checkrun"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

//go:embed designs.go
var source string

const (
	schema = `CREATE TABLE summary (total int, version int, fence int);
INSERT INTO summary VALUES (40, 1, 7);
CREATE TABLE closed_days (day date);
CREATE TABLE invoices (id text, paid boolean);
INSERT INTO invoices VALUES ('A-17', false);
`
	uniqueDay  = "ALTER TABLE closed_days ADD UNIQUE (day);"
	leaseTable = "CREATE TABLE lease (owner text, until timestamptz);\nINSERT INTO lease VALUES (NULL, '-infinity');"
)

// Design is a design that can be run.
type Design struct {
	check.Design
	run, setup work
	pooled     bool
	sql        string // follows the common schema
	expire     string
}

// All lists the designs, in the order of the page.
func All() []Design {
	design := func(id check.DesignID, title, summary, sql string, run work, functions ...string) Design {
		return Design{Design: check.Design{ID: id, Title: title, Summary: summary, Code: code(sql, functions)}, run: run, sql: sql}
	}
	token := design(check.TokenAtWrite, "A Redis lock and a token, compared at the write",
		"The lock comes with a rising number, and the write is refused unless its number is the highest that the row has seen.", "", tokenAtWrite, "tokenAtWrite")
	token.setup = func(ctx context.Context, w *worker) error { return w.redis.Set(ctx, "token", 7, 0).Err() }
	lease := design(check.RowLease, "A lease in a row", "A row names the owner, and the time at which others may take over.", leaseTable, rowLease, "rowLease", "closeDay")
	lease.expire = "UPDATE lease SET until = '-infinity'"
	engine := design(check.Library, "infra/jobs", "This project's engine records its token in PostgreSQL before the job reads, and checks it in the commit.", "", library, "library")
	engine.pooled, engine.setup = true, func(ctx context.Context, w *worker) error { return jobs.Migrate(ctx, w.pool) }

	return []Design{
		design(check.RedisLock, "A Redis lock", "Take a key with a TTL, read, write, and release it. Redlock and redsync take the key in other ways, and then do the same.",
			"", redisLock, "redisLock", "withRedisLock", "closeDay"),
		design(check.UniqueKey, "A Redis lock and a unique key for the tick", "The same code, and PostgreSQL refuses a second row for a day.",
			uniqueDay, redisLock, "redisLock", "withRedisLock", "closeDay"),
		design(check.VersionCheck, "A Redis lock and a version check", "The write is refused if the row has changed since it was read.",
			"", versionCheck, "versionCheck", "withRedisLock"),
		token,
		design(check.UniqueInsert, "A unique key, inserted in the writing transaction", "No lock. The tick's row comes first, and the update does not rest on an earlier read.",
			uniqueDay, uniqueInsert, "uniqueInsert"),
		design(check.RowLock, "A row lock in the writing transaction", "Lock the row, read, write and commit, in one transaction.", "", rowLock, "rowLock", "closeDay"),
		design(check.AdvisoryLock, "An advisory lock on the writing connection", "The lock and the writes share a session, so they end together.",
			"", advisoryLock, "advisoryLock", "withAdvisoryLock", "closeDay"),
		design(check.AdvisoryElsewhere, "An advisory lock on another connection", "One connection holds the lock while another writes, as happens with a pool.",
			"", advisoryElsewhere, "advisoryElsewhere", "withAdvisoryLock", "closeDay"),
		lease,
		design(check.NewKey, "Charge under a new key, then mark", "Under a Redis lock, call the provider with a fresh idempotency key, and then mark the invoice as paid.",
			"", newKey, "newKey", "chargeThenMark", "withRedisLock"),
		design(check.StableKey, "Charge under a stable key, then mark", "No lock. Every attempt at an invoice calls the provider with the same idempotency key.",
			"", stableKey, "stableKey", "chargeThenMark"),
		design(check.MarkFirst, "Mark, then charge", "Mark the invoice as paid first, so that only one worker calls the provider.", "", markFirst, "markFirst"),
		engine,
	}
}

// code is the design's own SQL, and the named functions of designs.go with their comments.
func code(sql string, functions []string) string {
	var parts []string
	if sql != "" {
		parts = append(parts, "// "+strings.ReplaceAll(sql, "\n", "\n// "))
	}
	for _, name := range functions {
		parts = append(parts, regexp.MustCompile(`(?m)(^//.*\n)*^func `+name+`\((?s:.*?)^}`).FindString(source))
	}
	return strings.Join(parts, "\n\n")
}

// Job is the design as a job to check.
func (d Design) Job() checkrun.Job {
	job := checkrun.Job{
		File: check.File{
			Observe: []check.Text{{Value: "SELECT total FROM summary"}, {Value: "SELECT day FROM closed_days"}, {Value: "SELECT id, paid FROM invoices"}},
			Ticks:   check.DefaultTicks(time.Now()), Expire: check.Text{Value: d.expire}, Timeout: check.DefaultTimeout,
		},
		Schema: schema + d.sql, Command: program(d.run, d.pooled),
	}
	if d.setup != nil {
		job.Setup = program(d.setup, d.pooled)
	}
	return job
}
