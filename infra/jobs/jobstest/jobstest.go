// Package jobstest runs a job in a unit test: the real claim and the real commit, on the
// test's PostgreSQL, with no Redis, no scheduler and no provider.
//
// It migrates the schema jobsafety, and gives each test a namespace of its own, which it leaves
// behind. Calls within one test share it, as a service's executions do: a tick that has committed
// is skipped, one that has failed resumes from its checkpoint, and an effect's key stays taken.
package jobstest

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

// maxInterruptions stops a job that starts from the beginning every time.
const maxInterruptions = 200

// Options chooses what a job runs for. The zero value is a trigger with a new key, at the present time.
type Options struct {
	// Tick becomes [jobs.Run.Tick]. It need not be past, nor on the job's schedule.
	Tick time.Time
	// Key is a trigger's key. Without one, a Tick runs as the schedule would run it.
	Key string
	// Tenant is for a job that is per tenant. It is made active.
	Tenant string
	// Checkpoint is what the job finds, as if an earlier execution had committed it.
	Checkpoint []byte
	// Interrupt has each execution lose its claim after one batch, as it would to a successor.
	// Work is then called anew, up to 200 times, and must go on from its checkpoint.
	Interrupt bool
}

// Result is how a job or a callback ended.
type Result struct {
	State  jobs.State
	Reason jobs.Reason // empty if it committed
	Err    error       // as [jobs.Client.Trigger] returns it
	// Effects are those that this call added to the outbox, also in batches before a failure.
	// Each provider's are in the order in which they were enqueued.
	Effects []Effect
	// Interruptions counts the executions that [Options.Interrupt] cut short.
	Interruptions int
}

// Effect is an effect as its provider would get it. Nothing sends it.
type Effect struct {
	Provider    string
	Key         string
	OrderingKey string
	Body        []byte
}

// Run makes one attempt at job, without retries. It ends the test if job or options
// are not valid, or pool cannot be used. A failure of the job is in the result.
func Run(t testing.TB, pool *pgxpool.Pool, job jobs.Job, options Options) Result {
	t.Helper()
	n := openNamespace(t, pool)
	n.mu.Lock()
	defer n.mu.Unlock()

	key, work := options.Key, job.Work
	if key == "" && !options.Tick.IsZero() {
		key = engine.TickKey(options.Tick)
	}
	key = cmp.Or(key, rand.Text())
	if work != nil && !options.Tick.IsZero() {
		job.Work = func(ctx context.Context, run *jobs.Run) error {
			if run.Tick = options.Tick.In(run.Tick.Location()); options.Key == "" {
				run.Key = key
			}
			return work(ctx, run)
		}
	}
	if options.Checkpoint != nil {
		earlier := job
		earlier.Work = func(ctx context.Context, run *jobs.Run) error {
			return run.CommitBatch(ctx, options.Checkpoint, func(jobs.Tx) error { return nil })
		}
		if got, interrupted := n.prepare(earlier, options.Tenant, key, true)(); !interrupted {
			t.Fatalf("jobstest: store the checkpoint: %v", cmp.Or(got.Err, error(got.Reason)))
		}
	}

	execute := n.prepare(job, options.Tenant, key, options.Interrupt)
	for count := range maxInterruptions {
		if result, interrupted := execute(); !interrupted {
			result.Effects, result.Interruptions = n.newEffects(), count
			return result
		}
	}
	return Result{jobs.Failed, jobs.DomainFailure, errEndless, n.newEffects(), maxInterruptions}
}

// Confirm calls onReceipt as if effect's provider had applied it and answered with text. Its writes land in
// one transaction. As in a service, it is skipped once it has committed for the effect.
func Confirm(t testing.TB, pool *pgxpool.Pool, onReceipt func(context.Context, jobs.Tx, jobs.Receipt) error, effect Effect, text string) Result {
	t.Helper()
	return deliver(t, pool, "jobstest.receipt", effect, func(ctx context.Context, tx jobs.Tx, id string) error {
		return onReceipt(ctx, tx, jobs.Receipt{Provider: effect.Provider, Key: effect.Key, ID: id, Body: effect.Body, Text: text})
	})
}

// Decline is [Confirm] for an effect that its provider has declined. Confirm may follow, as it does after a resend.
func Decline(t testing.TB, pool *pgxpool.Pool, onDeclined func(context.Context, jobs.Tx, jobs.Decline) error, effect Effect, text string) Result {
	t.Helper()
	return deliver(t, pool, "jobstest.decline", effect, func(ctx context.Context, tx jobs.Tx, _ string) error {
		return onDeclined(ctx, tx, jobs.Decline{Provider: effect.Provider, Key: effect.Key, Body: effect.Body, Text: text})
	})
}

// deliver runs a callback as a job's commit, which lends the same transaction and also lands once.
func deliver(t testing.TB, pool *pgxpool.Pool, name string, effect Effect, callback func(ctx context.Context, tx jobs.Tx, id string) error) Result {
	t.Helper()
	id := string(engine.Effect{Namespace: openNamespace(t, pool).name, Provider: effect.Provider, Key: effect.Key}.ID())
	return Run(t, pool, jobs.Job{
		Name: name, Resource: "jobstest.callback", Timeout: engine.CallbackLimit,
		Work: func(ctx context.Context, run *jobs.Run) error {
			return run.Commit(ctx, func(tx jobs.Tx) error { return callback(ctx, tx, id) })
		},
	}, Options{Key: id})
}

var errEndless = fmt.Errorf("jobstest: the job is not done after %d interruptions; does it go on from its checkpoint?", maxInterruptions)
