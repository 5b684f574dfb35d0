package peers

import (
	"context"
	"strings"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// dbosApp launches DBOS with one workflow, whose only step is a transaction that updates the row which lend gives it.
// The system database is the job's own, so DBOS records the step in that same transaction.
func (r *rig) dbosApp(lend func(int, func(row int) error) error) (dbos.Context, dbos.Workflow[int, bool]) {
	app := must(dbos.NewContext(context.WithoutCancel(r.tb.Context()), dbos.Config{
		AppName: "peers", SystemDBPool: r.pool, DatabaseSchema: strings.ToLower(r.name) + "_dbos", Logger: quiet,
	}))(r.tb)
	source := must(dbos.NewDataSource(app, r.pool))(r.tb)
	workflow := func(ctx dbos.Context, input int) (bool, error) {
		return true, lend(input, func(row int) error {
			_, err := dbos.RunAsTransaction(ctx, source, func(ctx context.Context, tx dbos.Tx) (bool, error) {
				_, err := tx.Exec(ctx, r.update, row)
				return true, err
			})
			return err
		})
	}
	dbos.RegisterWorkflow(app, workflow, dbos.WithWorkflowName("update"))
	check(r.tb, dbos.Launch(app))
	r.tb.Cleanup(func() { check(r.tb, dbos.Shutdown(app, time.Minute)) })
	return app, workflow
}

// durableWorkflow is DBOS running a workflow in its caller, as Trigger runs a job.
func durableWorkflow(r *rig, workers int) heat {
	app, workflow := r.dbosApp(func(row int, step func(int) error) error { return step(row) })
	return r.inLoops(workers, func(_ context.Context, row int) error {
		handle, err := dbos.RunWorkflow(app, workflow, row)
		if err == nil {
			_, err = handle.GetResult()
		}
		return err
	})
}
