package drillrun

import (
	"fmt"
	"syscall"
	"time"

	"github.com/jobsafety/jobsafety/domain/drill"
)

// untilThawed is the length of a freeze that a person has asked for.
const untilThawed = 0

// freeze stops a process, and returns when it runs again or has been replaced. c is nil if it was not aimed.
func (r *run) freeze(w *worker, fault drill.Fault, c *catch) {
	if !r.signal(w, syscall.SIGSTOP, drill.Frozen, fault, c) {
		return
	}
	action, byHand := r.holdFrozen(w, fault.For)
	if action == drill.Kill {
		r.kill(w, killByHand(drill.KillAnywhere), nil)
		return
	}
	r.locked(func() {
		if w.State == drill.Frozen {
			w.process.Signal(syscall.SIGCONT)
			w.State = drill.Working
			r.thawed(w, byHand)
		}
	})
	if c != nil {
		c.release()
	}
}

// holdFrozen waits out a freeze, which a person may end or prolong, and says how to end it and whether a person had a say.
func (r *run) holdFrozen(w *worker, length time.Duration) (_ drill.Action, byHand bool) {
	over, elapsed := r.ctx.Done(), time.After(length)
	for {
		if length == untilThawed {
			over, elapsed = r.hurting.Done(), nil
		}
		select {
		case <-over:
			return drill.Thaw, length == untilThawed
		case <-elapsed:
			return drill.Thaw, false
		case action := <-w.hand:
			if action != drill.Freeze {
				return action, true
			}
			length = untilThawed
		}
	}
}

// kill ends a process, and returns when its replacement is at work.
func (r *run) kill(w *worker, fault drill.Fault, c *catch) {
	if !r.signal(w, syscall.SIGKILL, drill.Down, fault, c) {
		return
	}
	<-w.process.ended
	if !pause(r.ctx, fault.For) {
		return
	}
	if err := r.spawn(w); err != nil {
		r.abort(err)
	} else if !r.await(r.ctx, settleLimit, func() bool { return w.State == drill.Working }) {
		r.abort(fmt.Errorf("the replacement of worker %d did not start within %s", w.Number, settleLimit))
	}
}

// signal counts the fault if the process was there to receive it.
func (r *run) signal(w *worker, signal syscall.Signal, state drill.WorkerState, fault drill.Fault, c *catch) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w.State == drill.Down {
		return false
	}
	w.process.Signal(signal)
	kind, who := fault.Kind, fmt.Sprint("Worker ", w.Number)
	if fault.ByHand {
		who += ", by hand"
	}
	w.State, w.Fault, w.Holding, w.process.doomed = state, kind, 0, signal == syscall.SIGKILL
	if c == nil {
		r.fired(fault, "%s: %s.", who, kind.Phrase())
		return true
	}
	w.Holding = c.attempt.Counter
	r.vacate(fault, *c)
	token := ""
	if c.attempt.Token != 0 {
		token = fmt.Sprintf(" with token %d", c.attempt.Token)
	}
	r.fired(fault, "%s: %s, holding counter %d%s.", who, kind.Phrase(), w.Holding, token)
	return true
}
