package frozen

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
)

var errOtherAttempt = errors.New("not its attempt")

var riverQueue = &contender{
	name: "River",
	open: openRiver,
	migrate: func(ctx context.Context, pool *pgxpool.Pool) error {
		migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			return err
		}
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		return err
	},
	// The rescuer runs when a leader is elected and then every 30 s, which no public
	// setting changes. A successor that starts late needs only the first pass.
	overdue: func(t *testing.T, pool *pgxpool.Pool) bool {
		return holds(t, pool, `SELECT attempted_at < now() - `+holderLeaseSQL+` FROM river_job`)
	},
	// A failure is recorded after Work returns. The first error is the rescuer's.
	settled: func(t *testing.T, pool *pgxpool.Pool) bool {
		return holds(t, pool, `SELECT state = 'completed' OR cardinality(errors) > 1 FROM river_job ORDER BY id LIMIT 1`)
	},
}

type addArgs struct{ Task task }

func (addArgs) Kind() string { return "add" }

func openRiver(ctx context.Context, w *worker) (try, error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[addArgs]) error {
		return workRiverJob(w.context(ctx), w, job)
	}))
	client, err := river.NewClient(riverpgxv5.New(w.pool), &river.Config{
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1}},
		Workers: workers,
		Logger:  slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),

		JobTimeout:           holderLease * 9 / 10,
		RescueStuckJobsAfter: holderLease,
		// A frozen leader would only add the wait for its term to end.
		LeaderElectionDisabled: w.Lease == holderLease,

		// River runs this after it has fetched the job and before it starts the timeout.
		Hooks: []rivertype.Hook{river.HookWorkBeginFunc(func(ctx context.Context, _ *rivertype.JobRow) error {
			w.reach(ctx, beforeWork)
			return nil
		})},
	})
	if err != nil {
		return nil, err
	}
	return awaitRiverJob(client), client.Start(ctx)
}

// awaitRiverJob inserts each task once, as every replica does: uniqueness makes one job of that.
func awaitRiverJob(client *river.Client[pgx.Tx]) try {
	ids := map[task]int64{}
	return func(ctx context.Context, t task) bool {
		if ids[t] == 0 {
			inserted, err := client.Insert(ctx, addArgs{t}, &river.InsertOpts{UniqueOpts: river.UniqueOpts{ByArgs: true}})
			if err != nil {
				return false
			}
			ids[t] = inserted.Job.ID
		}
		job, err := client.JobGet(ctx, ids[t])
		return err == nil && job.State == rivertype.JobStateCompleted
	}
}

func workRiverJob(ctx context.Context, w *worker, job *river.Job[addArgs]) error {
	var after *river.Job[addArgs]
	err := w.apply(ctx, &change{task: job.Args.Task, afterWrite: func(tx pgx.Tx) (err error) {
		if after, err = river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job); err != nil {
			return err
		}
		if w.guards.has(attemptCheck) && (after.Attempt != job.Attempt || after.State != rivertype.JobStateCompleted) {
			return errOtherAttempt
		}
		return nil
	}})
	how := describe(err)
	if err == nil {
		how += fmt.Sprintf("; attempt %d is %s", after.Attempt, after.State)
	}
	w.ended(how)
	return err
}
