package frozen

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/jobsafety/jobsafety/infra/jobs"
)

var fencedJob = &contender{name: "jobsafety", open: openJobs, migrate: jobs.Migrate, limitsTransactions: true}

func openJobs(_ context.Context, w *worker) (try, error) {
	config := jobs.Config{Namespace: w.World, LeaseTTL: w.Lease, CommitTimeout: w.transactionLimit(), Logger: slog.New(slog.DiscardHandler)}
	name := func(t task) string { return fmt.Sprint("add-", t) }
	for _, t := range w.Tasks {
		config.Jobs = append(config.Jobs, jobs.Job{Name: name(t), Resource: "counter", Work: func(ctx context.Context, run *jobs.Run) error {
			return workFencedJob(w.context(ctx), w, run, &change{task: t})
		}})
	}
	client, err := jobs.New(w.pool, w.redis, config)
	return func(ctx context.Context, t task) bool {
		result, err := client.Trigger(ctx, name(t), "once")
		if reason, ok := errors.AsType[jobs.Reason](err); ok {
			w.ended("`" + string(reason) + "`")
		} else {
			w.ended(describe(err))
		}
		return result.State == jobs.Committed || result.Reason == jobs.AlreadyDone
	}, err
}

func workFencedJob(ctx context.Context, w *worker, run *jobs.Run, c *change) error {
	if w.guards.has(writeOutside) {
		if err := w.apply(ctx, c); err != nil {
			return err
		}
		return run.Commit(ctx, func(jobs.Tx) error { return nil })
	}
	if err := w.read(ctx, w.pool, c); err != nil {
		return err
	}
	return run.Commit(ctx, func(tx jobs.Tx) error {
		err := w.write(ctx, tx, c)
		w.reach(ctx, beforeCommit)
		return err
	})
}
