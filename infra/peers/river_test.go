package peers

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

type updateArgs struct{}

func (updateArgs) Kind() string { return "update" }

// queued is River working a backlog. Inserting the backlog, starting and stopping are not measured.
func queued(r *rig, workers int) heat {
	tb, driver := r.tb, riverpgxv5.New(r.pool)
	migrator := must(rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet}))(tb)
	must(migrator.Migrate(tb.Context(), rivermigrate.DirectionUp, nil))(tb)

	rows := make(chan int, workers) // so that no two jobs wait for one row
	for row := range workers {
		rows <- row
	}
	return func(n int) result {
		type ending struct {
			took time.Duration
			err  error
		}
		ended, registry := make(chan ending, n), river.NewWorkers()
		river.AddWorker(registry, river.WorkFunc(func(ctx context.Context, job *river.Job[updateArgs]) error {
			row, began := <-rows, time.Now()
			err := pgx.BeginFunc(ctx, r.pool, func(tx pgx.Tx) error {
				if _, err := tx.Exec(ctx, r.update, row); err != nil {
					return err
				}
				_, err := river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job)
				return err
			})
			rows <- row
			ended <- ending{time.Since(began), err}
			return err
		}))
		client := must(river.NewClient(driver, &river.Config{
			Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: workers}}, Workers: registry, Logger: quiet,
			FetchCooldown: river.FetchCooldownMin, // at the default, 100 ms, this would measure the cooldown
		}))(tb)
		must(client.InsertManyFast(tb.Context(), slices.Repeat([]river.InsertManyParams{{Args: updateArgs{}}}, n)))(tb)
		check(tb, client.Start(tb.Context()))
		defer func() { check(tb, client.Stop(tb.Context())) }()

		return r.measure(func() (timings servertest.Timings) {
			for range n {
				select {
				case job := <-ended:
					check(tb, job.err)
					timings = append(timings, job.took)
				case <-time.After(time.Minute):
					tb.Fatalf("River stalled after %d of %d jobs", len(timings), n)
				}
			}
			return timings
		})
	}
}
