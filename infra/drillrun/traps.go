package drillrun

import (
	"context"
	"time"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/infra/drillrun/internal/wire"
)

// aimLimit is how long a fault waits for its chance. One that gets none is not counted.
const aimLimit = 3 * time.Second

// catch is an attempt that waits in a trap.
type catch struct {
	worker  *worker
	holder  *workerProcess
	attempt wire.Report
}

func (c catch) release() { c.holder.send(wire.Order{Release: c.attempt.Trap}) }

// caught passes a catch to the fault that waits for it. It needs the lock.
func (r *run) caught(c catch) {
	if waiting, open := r.traps[c.attempt.Trap]; open {
		waiting <- c // it has room for one from each worker
	}
}

// trap sets a trap in some workers, and returns the first catch that accept takes. It
// lets all others go. Both functions are called under the lock.
func (r *run) trap(trap wire.Trap, in, accept func(*worker) bool) (taken catch, ok bool) {
	catches := make(chan catch, drill.MaxWorkers)
	var armed []*workerProcess
	r.locked(func() {
		r.trapID++
		trap.ID, r.traps[r.trapID] = r.trapID, catches
		for _, w := range r.workers {
			if in(w) {
				armed = append(armed, w.process)
				w.process.send(wire.Order{Set: &trap})
			}
		}
	})
	defer func() {
		r.locked(func() { delete(r.traps, trap.ID) })
		for _, p := range armed {
			if !ok || p != taken.holder {
				p.send(wire.Order{Release: trap.ID})
			}
		}
	}()

	ctx, done := context.WithTimeout(r.hurting, aimLimit)
	defer done()
	for {
		select {
		case <-ctx.Done():
			return catch{}, false
		case c := <-catches:
			if r.locked(func() { ok = c.holder == c.worker.process && accept(c.worker) }); ok {
				return c, true
			}
			c.release()
		}
	}
}

// free reports whether the plan may take the worker.
func (w *worker) free() bool { return !w.taken && w.wanted == 0 && w.State == drill.Working }

func (w *worker) take() bool {
	if !w.free() {
		return false
	}
	w.taken = true
	return true
}

// leave ends a fault's hold on a worker.
func (r *run) leave(w *worker) { r.locked(func() { w.taken, w.Fault, w.Holding = false, "", 0 }) }

// pick returns the first number from first on, of 1 to count and going round, that take accepts.
func (r *run) pick(first, count int, take func(int) bool) (number int, ok bool) {
	ok = r.await(r.hurting, aimLimit, func() bool {
		for i := range count {
			if number = 1 + (first-1+i)%count; take(number) {
				return true
			}
		}
		return false
	})
	return number, ok
}
