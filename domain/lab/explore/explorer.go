// Package explore plays the other orderings of a script, and each script without
// each safeguard. It is not API.
package explore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// keptSearches bounds the results that an Explorer remembers.
const keptSearches = 16

// playLimit bounds the time that one path or script may take.
const playLimit = 30 * time.Second

// ErrBusy means that a search of something else is running.
var ErrBusy = errors.New("one search runs at a time")

// Explorer plays every ordering of a scenario, one search at a time.
type Explorer struct {
	worlds lab.Worlds
	gate   gate.Gate

	mu       sync.Mutex
	searches []startedSearch // oldest first
	closed   bool
	running  sync.WaitGroup

	matrix     Matrix
	stopMatrix context.CancelFunc // nil until the matrix is first asked for
}

type startedSearch struct {
	*search
	key    searchKey
	cancel context.CancelFunc
	ended  chan struct{}
}

// New returns an Explorer that runs only what gate admits. The caller must Close it.
func New(worlds lab.Worlds, gate gate.Gate) *Explorer { return &Explorer{worlds: worlds, gate: gate} }

// Start begins a search in the background, in place of any earlier one of spec, which it stops. Its channel closes at the end.
func (e *Explorer) Start(ctx context.Context, spec scenario.Spec, bounds scenario.Bounds) (<-chan struct{}, error) {
	if err := e.gate.Admit(spec.Mode()); err != nil {
		return nil, err
	}
	e.Cancel(spec)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, errors.New("the lab is shutting down")
	}
	if n := len(e.searches) - 1; n >= 0 && e.searches[n].state().Running {
		return nil, fmt.Errorf("%w: %s is being explored; wait for it, or cancel it on its page, to which every explorer page links", ErrBusy, e.searches[n].key.Scenario)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	started := startedSearch{newSearch(e.worlds, spec, bounds), keyOf(spec), cancel, make(chan struct{})}
	e.searches = slices.DeleteFunc(e.searches, func(s startedSearch) bool { return s.key == started.key })
	e.searches = append(e.searches[max(0, len(e.searches)+1-keptSearches):], started)

	e.running.Go(func() {
		defer close(started.ended)
		defer cancel()
		started.run(ctx)
		started.graph = nil // the result is kept, and the graph may be large
	})
	return started.ended, nil
}

// Latest is the state of the last search of spec, if there was one.
func (e *Explorer) Latest(spec scenario.Spec) (Exploration, bool) {
	if s := e.find(spec); s.search != nil {
		return s.state(), true
	}
	return Exploration{}, false
}

// Cancel stops the search of spec, which keeps what it has found. It returns when the search has ended.
func (e *Explorer) Cancel(spec scenario.Spec) {
	if s := e.find(spec); s.search != nil {
		s.cancel()
		<-s.ended
	}
}

func (e *Explorer) find(spec scenario.Spec) startedSearch {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, s := range e.searches {
		if s.key == keyOf(spec) {
			return s
		}
	}
	return startedSearch{}
}

// Close stops the search and the matrix, and waits for them.
func (e *Explorer) Close() {
	e.mu.Lock()
	e.closed = true
	for _, s := range e.searches {
		s.cancel()
	}
	if e.stopMatrix != nil {
		e.stopMatrix()
	}
	e.mu.Unlock()
	e.running.Wait()
}

// searchKey tells searches apart by their moves too, since free play's faults are its own.
type searchKey struct {
	scenario.Key
	moves string
}

func keyOf(spec scenario.Spec) searchKey {
	return searchKey{spec.Key(), scenario.JoinMoves(spec.Moves)}
}

// Busy returns the spec that is being searched, if any.
func (e *Explorer) Busy() (scenario.Spec, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.searches) == 0 {
		return scenario.Spec{}, false
	}
	latest := e.searches[len(e.searches)-1].state()
	return latest.Spec, latest.Running
}
