package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// keptSearches bounds the results that an Explorer remembers.
const keptSearches = 16

// Explorer plays every ordering of a scenario, one search at a time.
type Explorer struct {
	worlds Worlds
	gate   Gate

	mu       sync.Mutex
	searches []startedSearch // oldest first
	closed   bool
	running  sync.WaitGroup

	matrix matrixCache
}

type startedSearch struct {
	*search
	key    sessionKey
	cancel context.CancelFunc
}

// NewExplorer returns an Explorer that runs only what gate admits. The caller must Close it.
func NewExplorer(worlds Worlds, gate Gate) *Explorer { return &Explorer{worlds: worlds, gate: gate} }

// Start begins a search in the background, in place of any earlier one of spec. Its channel closes at the end.
func (e *Explorer) Start(ctx context.Context, spec Spec, bounds Bounds) (<-chan struct{}, error) {
	if err := e.gate.Admit(spec.Mode()); err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, errors.New("the lab is shutting down")
	}
	if n := len(e.searches) - 1; n >= 0 && e.searches[n].state().Running {
		return nil, fmt.Errorf("%w: %s is being explored; wait for it, or cancel it on its page, to which every explorer page links", ErrTooManyRuns, e.searches[n].key.scenario)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	started := startedSearch{newSearch(e.worlds, spec, bounds), searchKey(spec), cancel}
	e.searches = slices.DeleteFunc(e.searches, func(s startedSearch) bool { return s.key == started.key })
	e.searches = append(e.searches[max(0, len(e.searches)+1-keptSearches):], started)

	ended := make(chan struct{})
	e.running.Go(func() {
		defer close(ended)
		defer cancel()
		started.run(ctx)
	})
	return ended, nil
}

// Latest is the state of the last search of spec, if there was one.
func (e *Explorer) Latest(spec Spec) (Exploration, bool) {
	if s := e.find(spec); s.search != nil {
		return s.state(), true
	}
	return Exploration{}, false
}

// Cancel stops the search of spec, which keeps what it has found.
func (e *Explorer) Cancel(spec Spec) {
	if s := e.find(spec); s.search != nil {
		s.cancel()
	}
}

func (e *Explorer) find(spec Spec) startedSearch {
	e.mu.Lock()
	defer e.mu.Unlock()
	return find(e.searches, func(s startedSearch) bool { return s.key == searchKey(spec) })
}

// Close stops the search that is running, and waits for it.
func (e *Explorer) Close() {
	e.mu.Lock()
	e.closed = true
	for _, s := range e.searches {
		s.cancel()
	}
	e.mu.Unlock()
	e.running.Wait()
}

// searchKey tells searches apart by their moves too, since free play's faults are its own.
func searchKey(spec Spec) sessionKey { return keyOf(Visitor(JoinMoves(spec.Moves)), spec) }

// Busy returns the spec that is being searched, if any.
func (e *Explorer) Busy() (Spec, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.searches) == 0 {
		return Spec{}, false
	}
	latest := e.searches[len(e.searches)-1].state()
	return latest.Spec, latest.Running
}
