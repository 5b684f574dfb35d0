package sandbox

import (
	"context"
	"errors"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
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

	owner                    engine.Owner
	wrote                    int64  // what the job means to store
	enqueued                 string // and the key of the effect that goes with it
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
	select {
	case a.wake <- struct{}{}:
		<-a.parked
	case <-a.life.Done():
	}
}

// crash ends the actor where it is parked. It unwinds without reaching a server, so its leases stay.
func (a *actor) crash() {
	a.kill()
	<-a.parked
	a.committed = false // whatever it knew died with it
	a.world.note(lab.Event{Kind: lab.CrashEvent, Actor: a.name, Owner: a.owner})
}

// pause is the actor's side: it is about to make the call that follows point.
func (a *actor) pause(point scenario.Point) error {
	if a.life.Err() == nil && !point.Before(a.until) {
		a.at = point
		a.parked <- struct{}{}
		select {
		case <-a.wake:
		case <-a.life.Done():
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

func (w *world) note(event lab.Event) { w.trace.Events = append(w.trace.Events, event) }
