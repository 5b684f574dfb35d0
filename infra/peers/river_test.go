package peers

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type updateArgs struct{}

func (updateArgs) Kind() string { return "update" }

// queued is River working a backlog. Inserting the backlog, starting and stopping are not measured.
func queued(r *rig, workers int) heat {
	tb, driver := r.tb, riverpgxv5.New(r.pool)
	migrator := must(rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet}))(tb)
	must(migrator.Migrate(tb.Context(), rivermigrate.DirectionUp, nil))(tb)

	work, registry := r.newBacklog(workers), river.NewWorkers()
	river.AddWorker(registry, river.WorkFunc(func(ctx context.Context, job *river.Job[updateArgs]) error {
		return work.work(func(row int) error {
			return pgx.BeginFunc(ctx, r.pool, func(tx pgx.Tx) error {
				if _, err := tx.Exec(ctx, r.update, row); err != nil {
					return err
				}
				_, err := river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job)
				return err
			})
		})
	}))
	return func(n int) result {
		client := must(river.NewClient(driver, &river.Config{
			Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: workers}}, Workers: registry, Logger: quiet,
			FetchCooldown: river.FetchCooldownMin, // at the default, 100 ms, this would measure the cooldown
		}))(tb)
		must(client.InsertManyFast(tb.Context(), slices.Repeat([]river.InsertManyParams{{Args: updateArgs{}}}, n)))(tb)
		check(tb, client.Start(tb.Context()))
		defer func() { check(tb, client.Stop(tb.Context())) }()
		return work.drain(n)
	}
}
