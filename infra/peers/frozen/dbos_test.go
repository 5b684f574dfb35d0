package frozen

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

var dbosWorkflow = &contender{name: "DBOS", open: openDBOS}

func openDBOS(ctx context.Context, w *worker) (try, error) {
	// At its launch a process recovers the unfinished workflows of its executor id, so the id decides whether it takes A over.
	executor := fmt.Sprint("first-task-", w.Tasks[0])
	app, err := dbos.NewContext(ctx, dbos.Config{
		AppName: "frozen", ExecutorID: executor, SystemDBPool: w.pool, DatabaseSchema: w.World + "_dbos", Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return nil, err
	}
	source, err := dbos.NewDataSource(app, w.pool)
	if err != nil {
		return nil, err
	}
	add := func(ctx dbos.Context, t task) (bool, error) { return workDBOS(ctx, w, source, t) }
	dbos.RegisterWorkflow(app, add, dbos.WithWorkflowName("add"))
	return func(_ context.Context, t task) bool {
		handle, err := dbos.RunWorkflow(app, add, t, dbos.WithWorkflowID(fmt.Sprint("add-", t)))
		if err != nil {
			return false
		}
		committed, _ := handle.GetResult()
		return committed
	}, dbos.Launch(app)
}

func workDBOS(ctx dbos.Context, w *worker, source *dbos.DataSource, t task) (bool, error) {
	isolation := dbos.IsoLevelReadCommitted
	if w.guards.has(repeatableRead) {
		isolation = dbos.IsoLevelRepeatableRead
	}
	committed, err := dbos.RunAsTransaction(ctx, source, func(ctx context.Context, tx dbos.Tx) (bool, error) {
		c := &change{task: t}
		err := w.read(ctx, dbosTx{tx}, c)
		if err == nil {
			err = w.write(ctx, dbosTx{tx}, c)
		}
		w.reach(ctx, beforeCommit)
		return err == nil, err
	}, dbos.WithTxIsolation(isolation))
	if errors.Is(err, dbos.ErrConflictingWorkflowID) {
		w.ended("conflicting workflow id")
	}
	w.ended(describe(err))
	return committed, err
}

// dbosTx gives DBOS's transaction the methods of pgx's.
type dbosTx struct{ tx dbos.Tx }

func (d dbosTx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return d.tx.QueryRow(ctx, sql, args...)
}

func (d dbosTx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	result, err := d.tx.Exec(ctx, sql, args...)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	rows, err := result.RowsAffected()
	return pgconn.NewCommandTag(fmt.Sprint("UPDATE ", rows)), err
}
