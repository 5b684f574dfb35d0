package drillrun

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/infra/drillrun/internal/wire"
)

const (
	// settleLimit bounds each wait that healthy workers should end: to start, to commit again, to rest, to drain.
	settleLimit = 30 * time.Second
	gatherLimit = 2 * time.Minute
	pollEvery   = 10 * time.Millisecond
	watchEvery  = 200 * time.Millisecond
)

var errStoppedEarly = errors.New("the drill was stopped before it began")

// run is one drill.
type run struct {
	servers
	options  drill.Options
	progress io.Writer

	ctx     context.Context // ends if the drill is abandoned or fails
	abort   context.CancelCauseFunc
	hurting context.Context // ends with the phase Running
	enough  context.CancelFunc
	faults  sync.WaitGroup // added to only in the phase Running
	server  sync.Mutex     // held by a fault of a server, and by a change of authority
	done    chan struct{}

	mu sync.Mutex
	journal
	workers []*worker
	traps   map[int]chan catch
	trapID  int
	version int          // of the workers; changing it needs the lock server too
	aimedAt map[int]bool // counters
}

func begin(options drill.Options, progress io.Writer) *run {
	r := &run{
		options: options, progress: progress, done: make(chan struct{}),
		journal: newJournal(), version: 1, traps: map[int]chan catch{}, aimedAt: map[int]bool{},
	}
	r.ctx, r.abort = context.WithCancelCause(context.Background())
	r.hurting, r.enough = context.WithCancel(r.ctx)
	go func() {
		defer close(r.done)
		report, err := r.carryOut()
		if cause := context.Cause(r.ctx); err != nil && cause != nil {
			err = cause
		}
		r.abort(nil)
		r.dismiss()
		if failure := r.close(); failure != nil {
			fmt.Fprintln(progress, "Stopping the drill's servers:", failure)
		}
		r.locked(func() { r.end(report, err) })
	}()
	return r
}

// carryOut is the whole drill.
func (r *run) carryOut() (*drill.Report, error) {
	if err := r.open(r.ctx, r.progress); err != nil {
		return nil, err
	}
	if err := r.hire(); err != nil {
		return nil, err
	}
	watching, stopWatching := context.WithCancel(r.ctx)
	defer stopWatching()
	go r.watch(watching)

	r.hurt()
	r.heal()
	r.drain()
	r.enter(drill.Judging)
	r.dismiss()

	ctx, done := context.WithTimeout(r.ctx, gatherLimit)
	defer done()
	var evidence drill.Evidence
	r.locked(func() { evidence = r.testimony() })
	if err := r.gather(ctx, &evidence); err != nil {
		return nil, fmt.Errorf("reading the drill's rows: %w", err)
	}
	r.locked(func() { r.observe(evidence.Counters) })
	report := drill.Judge(r.options, evidence)
	return &report, nil
}

func (r *run) hurt() {
	r.enter(drill.Running)
	defer time.AfterFunc(r.options.Duration, r.enough).Stop()
	if !r.options.ByHand {
		r.followPlan()
	}
	<-r.hurting.Done()
}

// heal lets the faults run their course, and then sees whether any has left a counter locked out.
func (r *run) heal() {
	r.enter(drill.Healing)
	r.faults.Wait()
	r.locked(func() { clear(r.committedTo) })
	if !r.await(r.ctx, settleLimit, func() bool { return len(r.committedTo) == drill.Counters && len(r.vacancies) == 0 }) {
		r.doubt("Not every counter took a commit within %s of the last fault.", settleLimit)
	}
}

func (r *run) drain() {
	r.enter(drill.Draining)
	r.locked(func() {
		for _, w := range r.workers {
			w.process.send(wire.Order{Rest: true})
		}
	})
	busy := func(w *worker) bool { return !w.process.resting }
	if !r.await(r.ctx, settleLimit, func() bool { return !slices.ContainsFunc(r.workers, busy) }) {
		r.doubt("A worker was still in an attempt %s after it was told to rest.", settleLimit)
	}
	ctx, done := context.WithTimeout(r.ctx, settleLimit)
	defer done()
	for !r.drained(ctx) {
		if !pause(ctx, watchEvery) {
			return // the judge counts what is left
		}
	}
}

// watch keeps the counters on show current.
func (r *run) watch(ctx context.Context) {
	for ok := true; ok; ok = pause(ctx, watchEvery) {
		if counters, err := r.counters(ctx); err == nil {
			r.locked(func() { r.observe(counters) })
		}
	}
}

func (r *run) stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.phase == drill.Starting {
		r.abort(errStoppedEarly)
	}
	if r.hurting.Err() == nil {
		r.evidence.StoppedEarly = true
	}
	r.enough()
}

func (r *run) status() drill.Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := r.summary()
	status.Options = r.options
	for _, w := range r.workers {
		status.Workers = append(status.Workers, w.Worker)
		status.Commits += w.Commits
	}
	return status
}

func (r *run) enter(phase drill.Phase) { r.locked(func() { r.advance(phase) }) }

func (r *run) doubt(format string, args ...any) {
	r.locked(func() { r.evidence.Doubts = append(r.evidence.Doubts, fmt.Sprintf(format, args...)) })
}

func (r *run) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

// await calls holds under the lock until it is true, and reports whether that came within limit.
func (r *run) await(ctx context.Context, limit time.Duration, holds func() bool) (held bool) {
	ctx, done := context.WithTimeout(ctx, limit)
	defer done()
	for {
		if r.locked(func() { held = holds() }); held || !pause(ctx, pollEvery) {
			return held
		}
	}
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
