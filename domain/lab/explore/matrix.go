package explore

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// matrixAge is how long a matrix is shown before its runs are made again.
const matrixAge = 10 * time.Minute

// Matrix is each scenario's script without each safeguard in turn.
type Matrix struct {
	Rows     [][]Cell // by scenario, then by safeguard
	Computed time.Time
}

// Cell is one run's result.
type Cell struct {
	Spec       scenario.Spec
	Violations []invariant.Violation
}

type matrixCache struct {
	mu sync.Mutex // held while it is computed, so that visitors share the work
	Matrix
}

// Matrix answers "what breaks if I leave this out?" for a catalog that does not change.
func (e *Explorer) Matrix(ctx context.Context, catalog scenario.Catalog) (Matrix, error) {
	if err := e.gate.Admit(gate.Unsafe); err != nil {
		return Matrix{}, err
	}
	e.matrix.mu.Lock()
	defer e.matrix.mu.Unlock()
	if time.Since(e.matrix.Computed) < matrixAge {
		return e.matrix.Matrix, nil
	}
	ctx, done := context.WithTimeout(ctx, 2*playLimit)
	defer done()
	runs, ctx := errgroup.WithContext(ctx)
	runs.SetLimit(searchers)

	rows := make([][]Cell, len(catalog))
	for i, script := range catalog {
		rows[i] = make([]Cell, len(scenario.Safeguards()))
		for j, safeguard := range scenario.Safeguards() {
			cell := &rows[i][j]
			cell.Spec = script.Spec(gate.Unsafe, 0)
			cell.Spec.Without = []scenario.Safeguard{safeguard}
			runs.Go(func() (err error) { cell.Violations, err = e.judge(ctx, cell.Spec); return err })
		}
	}
	if err := runs.Wait(); err != nil {
		return Matrix{}, err
	}
	e.matrix.Matrix = Matrix{rows, time.Now()}
	return e.matrix.Matrix, nil
}

// judge plays a script for its verdict alone.
func (e *Explorer) judge(ctx context.Context, spec scenario.Spec) ([]invariant.Violation, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	spec.Brief = true
	world, err := e.worlds.Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer world.Close(context.WithoutCancel(ctx))
	run := lab.Run{Spec: spec}
	for !run.Finished() {
		if err := run.PlayNext(ctx, world); err != nil {
			return nil, err
		}
	}
	return run.Judge().Violations, nil
}
