package explore

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// Matrix is each scenario's script without each safeguard in turn.
type Matrix struct {
	Rows          [][]Cell // by scenario, then by safeguard
	Played, Total int      // of the cells
	Running       bool
	Err           error     // why it stopped before its end
	Computed      time.Time // when the latest cell was played
}

// Cell is one run, and its result once it has been played.
type Cell struct {
	Spec       scenario.Spec
	Played     bool
	Violations []invariant.Violation
}

// Matrix answers "what breaks if I leave this out?" for a catalog that does not
// change. It returns the cells played so far, and plays the others in the background.
// A failure is reported once, and the next call goes on from where it stopped.
func (e *Explorer) Matrix(ctx context.Context, catalog scenario.Catalog) (Matrix, error) {
	if err := e.gate.Admit(gate.Unsafe); err != nil {
		return Matrix{}, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	m := &e.matrix
	if m.Rows == nil {
		*m = emptyMatrix(catalog)
	}
	if !m.Running && m.Played < m.Total && m.Err == nil && !e.closed {
		ctx, e.stopMatrix = context.WithCancel(context.WithoutCancel(ctx))
		m.Running = true
		e.running.Go(func() { e.fillMatrix(ctx) })
	}
	shown := *m
	shown.Rows = make([][]Cell, len(m.Rows))
	for i, row := range m.Rows {
		shown.Rows[i] = slices.Clone(row)
	}
	m.Err = nil
	return shown, nil
}

func emptyMatrix(catalog scenario.Catalog) (m Matrix) {
	for _, script := range catalog {
		var row []Cell
		for _, safeguard := range scenario.Safeguards() {
			spec := script.Spec(gate.Unsafe, 0)
			spec.Without = []scenario.Safeguard{safeguard}
			row = append(row, Cell{Spec: spec})
		}
		m.Rows, m.Total = append(m.Rows, row), m.Total+len(row)
	}
	return m
}

// fillMatrix is the only writer of the cells, so it reads them without the lock.
func (e *Explorer) fillMatrix(ctx context.Context) {
	runs, ctx := errgroup.WithContext(ctx)
	runs.SetLimit(searchers)
	for _, row := range e.matrix.Rows {
		for i := range row {
			if !row[i].Played {
				runs.Go(func() error { return e.playCell(ctx, &row[i]) })
			}
		}
	}
	err := runs.Wait()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.matrix.Running, e.matrix.Err = false, err
}

func (e *Explorer) playCell(ctx context.Context, cell *Cell) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	run, err := playWhole(context.WithoutCancel(ctx), e.worlds, cell.Spec)
	if err != nil {
		return err
	}
	violations := run.Judge().Violations
	e.mu.Lock()
	defer e.mu.Unlock()
	cell.Played, cell.Violations = true, violations
	e.matrix.Played, e.matrix.Computed = e.matrix.Played+1, time.Now()
	return nil
}
