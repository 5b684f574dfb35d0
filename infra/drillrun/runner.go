// Package drillrun runs real worker processes against servers of its own, hurts
// both, and gathers the evidence for domain/drill to judge. It is not API.
//
// It takes no address, so it cannot reach a server that someone has configured,
// and it signals only through the supervisors that have started its workers.
package drillrun

import (
	"context"
	"io"
	"sync"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/gate"
)

// Runner implements [drill.Runner]. Its workers are this program again; see [WorkIfAsked].
type Runner struct {
	gate     gate.Gate
	progress io.Writer

	mu     sync.Mutex
	latest *run
	closed bool
}

var _ drill.Runner = (*Runner)(nil)

// NewRunner sends progress the start of the servers, and anything that a worker prints.
func NewRunner(gate gate.Gate, progress io.Writer) *Runner {
	return &Runner{gate: gate, progress: progress}
}

// Start implements [drill.Runner].
func (r *Runner) Start(options drill.Options) error {
	if err := r.gate.Admit(options.Mode); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.closed:
		return context.Canceled
	case r.latest != nil && r.latest.status().Active():
		return drill.ErrRunning
	}
	r.latest = begin(options, r.progress)
	return nil
}

// Status implements [drill.Runner].
func (r *Runner) Status() drill.Status {
	if latest := r.current(); latest != nil {
		return latest.status()
	}
	return drill.Status{}
}

// Stop implements [drill.Runner].
func (r *Runner) Stop() {
	if latest := r.current(); latest != nil {
		latest.stop()
	}
}

// Act implements [drill.Runner].
func (r *Runner) Act(ctx context.Context, worker int, action drill.Action) error {
	if latest := r.current(); latest != nil {
		return latest.act(ctx, worker, action)
	}
	return drill.ErrNotRunning
}

// Done is closed when the drill that has been started has ended, and its processes and files are gone.
func (r *Runner) Done() <-chan struct{} { return r.current().done }

// Close abandons a drill unjudged, and waits until it is gone.
func (r *Runner) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	if latest := r.current(); latest != nil {
		latest.abort(context.Canceled)
		<-latest.done
	}
}

func (r *Runner) current() *run {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.latest
}
