package checkrun

import (
	"context"
	"time"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/infra/harness/proxy"
)

// stop is why a worker's turn has ended.
type stop int

const (
	going stop = iota
	ended
	trapped
	polled
	blocked // PostgreSQL has it wait for the other worker
	silent
)

// glance is the time between two looks at whether a worker is waiting.
const glance = 3 * time.Millisecond

// turn says what ends a worker's turn, beside its own end and its trap.
type turn struct {
	// other is the stalled worker for which this one may be waiting, or nil.
	other   *worker
	silence time.Duration
	polls   bool
}

// advance lets a worker run until its turn ends, and leaves it stalled or finished.
func (w *worker) advance(ctx context.Context, t turn) (stop, error) {
	if w.turns++; w.turns == 1 {
		w.rig.record(ctx, check.Event{Kind: check.Started, Worker: w.name, Text: w.tick})
	}
	began := time.Now()
	defer func() { w.spent += time.Since(began) }()
	w.recordLate(ctx)
	if why := w.resume(t.polls); why != going { // its very first request has sprung the trap
		return why, nil
	}
	overdue := time.NewTimer(w.limit - w.spent)
	defer overdue.Stop()
	var look <-chan time.Time
	for {
		if t.other != nil {
			look = time.After(max(glance, min(time.Since(began)/10, 10*glance)))
		}
		select {
		case <-ctx.Done():
			return going, ctx.Err()
		case <-w.gone:
			w.recordLate(ctx)
			return ended, w.finish(ctx)
		case <-overdue.C:
			w.timedOut = true
			return ended, w.finish(ctx)
		case <-w.stopped:
			if why := w.takeStop(); why != going {
				w.recordLate(ctx)
				return why, nil
			}
		case <-look:
			why, err := w.waiting(ctx, t, began)
			if err != nil {
				return going, err
			}
			if why != going {
				w.mu.Lock()
				w.stall(why)
				w.mu.Unlock()
			}
		}
	}
}

// resume opens the valve, unless the worker has been stopped for a reason that is still to be dealt with.
func (w *worker) resume(watchPolls bool) stop {
	w.mu.Lock()
	defer w.mu.Unlock()
	why := w.stop
	if w.stop, w.watchPolls = going, watchPolls; why == going {
		w.stalled = false
		w.valve.Open()
	}
	return why
}

func (w *worker) takeStop() (why stop) {
	w.mu.Lock()
	defer w.mu.Unlock()
	why, w.stop = w.stop, going
	return why
}

func (w *worker) recordLate(ctx context.Context) {
	w.mu.Lock()
	late := w.late
	w.late = nil
	w.mu.Unlock()
	for _, e := range late {
		w.rig.record(ctx, e)
	}
}

// waiting asks PostgreSQL whether the worker waits for the other one. Failing that, it goes by silence.
func (w *worker) waiting(ctx context.Context, t turn, turnBegan time.Time) (stop, error) {
	w.mu.Lock()
	var asking []uint32
	for e := range w.pending {
		if e.Protocol == proxy.Postgres {
			asking = append(asking, e.Backend)
		}
	}
	quiet := min(time.Since(turnBegan), time.Since(w.lastSeen))
	if w.firstSeen.IsZero() {
		quiet = time.Since(w.started) - 3*w.rig.pace.Startup
	}
	w.mu.Unlock()

	if holders := t.other.sessions(); asking != nil && holders != nil && quiet >= glance/2 {
		if waits, err := w.rig.database.blocked(ctx, asking, holders); err != nil || waits {
			return blocked, err
		}
	}
	if quiet > t.silence {
		return silent, nil
	}
	return going, nil
}

func (r *rig) runAlone(ctx context.Context, l launch) (check.Exit, error) {
	w, err := r.start(ctx, l)
	if err != nil {
		return check.Exit{}, err
	}
	if _, err := w.advance(ctx, turn{}); err != nil {
		_ = w.close(ctx) // the first error says more
		return check.Exit{}, err
	}
	return w.exit(), nil
}
