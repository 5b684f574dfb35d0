package load

import "github.com/jobsafety/jobsafety/infra/drillrun/internal/wire"

type trap struct {
	wire.Trap
	sprung   bool
	released chan struct{}
}

func (w *Worker) set(t wire.Trap) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.traps[t.ID] = &trap{Trap: t, released: make(chan struct{})}
}

func (w *Worker) release(id int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := w.traps[id]; t != nil {
		close(t.released)
		delete(w.traps, id)
	}
}

// pass waits at a point if a trap is set there.
func (a Attempt) pass(point wire.Point) {
	if t := a.worker.spring(point, a.Counter); t != nil {
		report := a.about(wire.Caught)
		report.Trap = t.ID
		a.worker.report(report)
		<-t.released
	}
}

func (w *Worker) spring(point wire.Point, counter int) *trap {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.traps {
		if !t.sprung && t.Point == point && (t.Counter == 0 || t.Counter == counter) {
			t.sprung = true
			return t
		}
	}
	return nil
}
