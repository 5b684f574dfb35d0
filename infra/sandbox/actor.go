package sandbox

import (
	"context"
	"errors"
	"slices"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/naive"
)

// actor is one execution, or one attempt of the relay: a goroutine that sleeps until a move wakes it.
type actor struct {
	name  string
	world *world
	life  context.Context
	kill  context.CancelFunc

	at, until scenario.Point
	wake      chan struct{}
	parked    chan struct{}
	hasTurn   bool // it was woken by the world's end, and not by a move

	owner                    engine.Owner
	commit                   lab.Event                 // what the job means to store, and the effect that goes with it
	memory                   string                    // see lab.ActorState
	skipped                  map[engine.Check][]func() // see naive.Ports
	retrying, raised, landed bool
	committed                bool // as far as the worker knows
}

// spawn starts body, which parks before its first call.
func (w *world) spawn(name string, body func(*actor)) *actor {
	a := &actor{name: name, world: w, retrying: w.actors[name] != nil, until: scenario.Start, wake: make(chan struct{}), parked: make(chan struct{}, 1)}
	a.life, a.kill = context.WithCancel(w.life)
	w.actors[name] = a
	w.host.background.Go(func() {
		defer a.kill()
		body(a)
		a.at = scenario.Done
		close(a.parked)
		if a.hasTurn {
			w.turn.Unlock()
		}
	})
	<-a.parked
	return a
}

// runTo is the mover's side. It does nothing if the actor has passed the point.
func (a *actor) runTo(point scenario.Point) {
	if !a.at.Before(point) {
		return
	}
	a.until = point
	a.resume()
}

// resume lends the mover's turn to the actor, until it parks again or ends.
func (a *actor) resume() {
	select {
	case a.wake <- struct{}{}:
		<-a.parked
	case <-a.world.life.Done():
	}
}

// underway reports whether there is such an actor, and it has not ended.
func (a *actor) underway() bool { return a != nil && a.at != scenario.Done }

// passes reports whether the current move lets the actor go on beyond point.
func (a *actor) passes(point scenario.Point) bool { return point.Before(a.until) }

// pause is the actor's side: it is about to make the call that follows point.
func (a *actor) pause(point scenario.Point) error {
	if a.life.Err() == nil && !a.passes(point) {
		a.at = point
		a.parked <- struct{}{}
		select {
		case <-a.wake:
		case <-a.world.life.Done():
			a.world.turn.Lock() // a move that was abandoned may still be running
			a.hasTurn = true
			a.kill()
		}
	}
	return a.life.Err()
}

// record notes a call's answer and passes its error on. An error that is no
// answer fails the move, so that an outage never passes for a result.
func (a *actor) record(event lab.Event, err error) error {
	event.Actor, event.Owner, event.Reason = a.name, a.owner, engine.ReasonOf(err)
	event.Missed = event.Missed || errors.Is(err, engine.ErrLeaseLost)
	if err != nil && event.Reason == "" && !event.Missed {
		return a.check(err)
	}
	a.world.note(event)
	return err
}

// check is record for a call that has no event.
func (a *actor) check(err error) error {
	if err != nil && a.life.Err() == nil {
		a.world.fault = err
		a.world.end()
	}
	return err
}

// note adds an event to the move's evidence, with the code that led to it.
func (w *world) note(event lab.Event) {
	w.evidence.Events = append(w.evidence.Events, event)
	w.recorder.Callers()
}

// noteNaive records that the code in place of a safeguard has behaved differently from the real code.
func (w *world) noteNaive(safeguard scenario.Safeguard, variant naive.Variant) {
	if !slices.Contains(w.evidence.Naive, safeguard) {
		w.evidence.Naive = append(w.evidence.Naive, safeguard)
	}
	w.recorder.Function(variant)
	w.recorder.Callers()
}
