package peers

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/infra/jobs"
)

// contender is one way to run a job that updates a row. Each worker has a row to itself.
type contender struct {
	name  string
	enter func(r *rig, workers int) heat
}

var contenders = []contender{
	{"bare", bare},
	{"redsync", locked},
	{"dbos", durableWorkflow},
	{"jobsafety", fenced(func(ctx context.Context, tx jobs.Tx, update string, row int) error {
		_, err := tx.Exec(ctx, update, row)
		return err
	})},
	{"jobsafety-batch", fenced(atCommit)},
}

func atCommit(_ context.Context, tx jobs.Tx, update string, row int) error {
	return tx.ExecAtCommit(update, row)
}

func (r *rig) transaction(ctx context.Context, row int) error {
	return pgx.BeginFunc(ctx, r.pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, r.update, row)
		return err
	})
}

func bare(r *rig, workers int) heat { return r.inLoops(workers, r.transaction) }

func locked(r *rig, workers int) heat {
	locks := redsync.New(goredis.NewPool(r.redis))
	return r.inLoops(workers, func(ctx context.Context, row int) error {
		mutex := locks.NewMutex(r.name + strconv.Itoa(row))
		if err := mutex.LockContext(ctx); err != nil {
			return err
		}
		err := r.transaction(ctx, row)
		_, unlocked := mutex.UnlockContext(ctx)
		return errors.Join(err, unlocked)
	})
}

type write func(ctx context.Context, tx jobs.Tx, update string, row int) error

func fenced(write write) func(*rig, int) heat {
	return func(r *rig, workers int) heat {
		client := r.client(jobs.Config{Jobs: r.jobs(workers, "", write)})
		var keys atomic.Int64
		return r.inLoops(workers, func(ctx context.Context, row int) error {
			_, err := client.Trigger(ctx, jobName(row), strconv.FormatInt(keys.Add(1), 10))
			return err
		})
	}
}

func jobName(row int) string { return "job-" + strconv.Itoa(row) }

// jobs defines a job for each of the first n rows.
func (r *rig) jobs(n int, cron string, write write) []jobs.Job {
	defined := make([]jobs.Job, n)
	for row := range defined {
		defined[row] = jobs.Job{Name: jobName(row), Resource: jobName(row), Cron: cron, Work: func(ctx context.Context, run *jobs.Run) error {
			return run.Commit(ctx, func(tx jobs.Tx) error { return write(ctx, tx, r.update, row) })
		}}
	}
	return defined
}
