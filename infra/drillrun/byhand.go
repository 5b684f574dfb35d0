package drillrun

import (
	"context"
	"fmt"
	"time"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/input"
	"github.com/jobsafety/jobsafety/infra/drillrun/internal/wire"
)

// handLimit outlasts any one fault of the plan's, and the aim that follows it.
const handLimit = 10 * time.Second

// killByHand leaves the worker down for long enough to be seen.
func killByHand(kind drill.Kind) drill.Fault {
	return drill.Fault{Kind: kind, For: 2 * drill.LeaseTTL, ByHand: true}
}

// act passes the action to the freeze that has the worker, or waits its turn and begins a fault of its own.
func (r *run) act(ctx context.Context, number int, action drill.Action) error {
	w, err := r.want(number, action)
	if err != nil {
		return err
	}
	defer r.locked(func() {
		if w.wanted--; w.wanted == 0 {
			w.Asked = ""
		}
	})

	handed := false
	done := r.await(ctx, handLimit, func() bool {
		switch {
		case r.phase != drill.Running:
			err = drill.ErrNotRunning
		case action == drill.Thaw && w.State != drill.Frozen, w.State == drill.Down: // its replacement was not meant
			return true
		case handed:
			return action == drill.Freeze && w.State == drill.Frozen
		case w.State == drill.Frozen:
			select {
			case w.hand <- action:
				handed = true
			default:
			}
		case !w.taken && w.State == drill.Working:
			w.taken, handed = true, true
			r.faults.Go(func() { r.byHand(w, action) })
		}
		return err != nil
	})
	if !done {
		return drill.ErrBusy
	}
	return err
}

func (r *run) want(number int, action drill.Action) (*worker, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.phase != drill.Running:
		return nil, drill.ErrNotRunning
	case number < 1 || number > len(r.workers):
		return nil, input.Error(fmt.Sprintf("this drill has workers 1 to %d, and no worker %d", len(r.workers), number))
	}
	w := r.workers[number-1]
	w.wanted, w.Asked = w.wanted+1, action
	return w, nil
}

// byHand strikes while the worker holds a lease, or wherever it is if it takes none in time.
func (r *run) byHand(w *worker, action drill.Action) {
	defer r.leave(w)
	only := func(other *worker) bool { return other == w }
	switch c, holding := r.trap(wire.Trap{Point: wire.Holding}, only, only); {
	case action == drill.Kill && holding:
		r.kill(w, killByHand(drill.KillHolding), &c)
	case action == drill.Kill:
		r.kill(w, killByHand(drill.KillAnywhere), nil)
	case holding:
		r.freeze(w, drill.Fault{Kind: drill.FreezeHolding, For: untilThawed, ByHand: true}, &c)
	default:
		r.freeze(w, drill.Fault{Kind: drill.FreezeAnywhere, For: untilThawed, ByHand: true}, nil)
	}
}
