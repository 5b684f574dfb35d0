package peers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

// The protocol written by hand, one part on top of another, shows what each part costs and what the engine adds.
// Its statements are plain ones that read and write the same tables. They would not be safe: none of them raises.
type part int

const (
	fence part = iota
	once
	history
	epoch
	limits
)

var parts = []string{fence: "leases, claim and fence", once: "+ once per key", history: "+ history", epoch: "+ namespace epoch", limits: "+ time limits"}

// byHand has every part up to last.
func byHand(last part) func(*rig, int) heat {
	return func(r *rig, workers int) heat {
		check(r.tb, jobs.Migrate(r.tb.Context(), r.pool))
		must(r.pool.Exec(r.tb.Context(), `WITH n AS (INSERT INTO jobsafety.namespaces VALUES ($1))
INSERT INTO jobsafety.resources SELECT $1, 'job-' || generate_series(0, $2::int - 1), 0`, r.name, workers))(r.tb)

		leases := redislease.New(r.redis, r.name)
		var keys atomic.Int64
		return r.inLoops(workers, func(ctx context.Context, row int) error {
			job, owner, key := jobName(row), rand.Text(), strconv.FormatInt(keys.Add(1), 10)
			leader := engine.Lease{Kind: engine.LeaderLease, Name: job, Owner: engine.Owner(owner), TTL: time.Minute}
			resource := leader
			resource.Kind = engine.ResourceLease
			token, err := leases.Acquire(ctx, leader, resource)
			if err != nil {
				return err
			}
			claim, commit := r.batches(last, row, job, owner, key, int64(token))
			return errors.Join(r.pool.SendBatch(ctx, claim).Close(), r.pool.SendBatch(ctx, commit).Close(), leases.Release(ctx, resource, leader))
		})
	}
}

func (r *rig) batches(last part, row int, job, owner, key string, token int64) (claim, commit *pgx.Batch) {
	claim, commit = new(pgx.Batch), new(pgx.Batch)
	add := func(b *pgx.Batch, p part, sql string, args ...any) {
		if p <= last {
			b.Queue(sql, args...)
		}
	}
	for _, b := range []*pgx.Batch{claim, commit} {
		add(b, fence, `BEGIN ISOLATION LEVEL READ COMMITTED`)
		add(b, limits, `SELECT set_config('idle_in_transaction_session_timeout', '30s', true), set_config('tcp_user_timeout', '30s', true)`)
	}
	add(claim, fence, `UPDATE jobsafety.resources SET claimed_token = $3, claimed_owner = $4
 WHERE namespace = $1 AND conflict_key = $2 AND $3 > claimed_token RETURNING set_config('synchronous_commit', 'off', true)`, r.name, job, token, owner)
	add(claim, once, `SELECT position, done FROM jobsafety.checkpoints WHERE namespace = $1 AND job = $2 AND tenant = '' AND trigger_key = $3`, r.name, job, key)
	add(claim, epoch, `SELECT epoch FROM jobsafety.namespaces WHERE namespace = $1`, r.name)
	add(claim, fence, `COMMIT`)

	add(commit, fence, r.update, row)
	add(commit, epoch, `SELECT pg_advisory_xact_lock_shared(hashtextextended($1, 0))`, r.name)
	add(commit, epoch, `SELECT epoch FROM jobsafety.namespaces WHERE namespace = $1`, r.name)
	add(commit, fence, `UPDATE jobsafety.resources SET fence = $3
 WHERE namespace = $1 AND conflict_key = $2 AND $3 > fence AND claimed_token = $3 AND claimed_owner = $4`, r.name, job, token, owner)
	add(commit, once, `INSERT INTO jobsafety.checkpoints VALUES ($1, $2, '', $3, $4, 0, NULL, true)`, r.name, job, key, owner)
	add(commit, history, `INSERT INTO jobsafety.committed_executions VALUES ($1, $2, DEFAULT, $3, '', $4, $3, $5)`, r.name, owner, job, key, token)
	add(commit, fence, `COMMIT`)
	return claim, commit
}

func pricedContenders() []contender {
	priced := []contender{{"redsync", locked}, {"river", queued}}
	for last, name := range parts {
		priced = append(priced, contender{name, byHand(part(last))})
	}
	return append(priced, contender{"jobsafety-batch", fenced(atCommit)})
}

func TestEveryPartTakesTheRoundTripsOfTheEngine(t *testing.T) {
	all := race(t, startServers(t), pricedContenders(), 1, 1, 50)
	for _, name := range parts {
		if got, want := int(all[name].trips()), int(all["jobsafety-batch"].trips()); got != want {
			t.Errorf("%s takes %d round trips, want %d", name, got, want)
		}
	}
}

func BenchmarkPriceOfEachPart(b *testing.B) {
	priced := pricedContenders()
	all := race(b, startServers(b), priced, 8, 31, 1500)
	rows := [][]string{{"", "a second", "× redsync", "× River"}}
	for _, c := range priced {
		rs := all[c.name]
		rows = append(rows, []string{
			c.name, fmt.Sprintf("%.0f", rs.rate()), fmt.Sprintf("%.2f", rs.speedOver(all["redsync"])), fmt.Sprintf("%.2f", rs.speedOver(all["river"])),
		})
	}
	printTable(b, rows)
}
