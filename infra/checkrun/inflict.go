package checkrun

import (
	"context"
	"slices"
	"time"

	"github.com/jobsafety/jobsafety/domain/check"
)

// B is started together with A, and waits at its first request, so that a slow start does not use
// up A's lease. After these times its client may have given up on that request, so it starts anew.
// The longer one is for schedules in which no time should pass.
const (
	briefWait = 250 * time.Millisecond
	longWait  = time.Second
)

// duel is one schedule being played.
type duel struct {
	*rig
	check.Schedule
	a, b    *worker
	attempt check.Attempt
	// spareJump is set while a worker that polls with nobody left to wait for may still have time pass.
	spareJump bool
}

func (r *rig) Inflict(ctx context.Context, s check.Schedule) (_ check.Attempt, err error) {
	d := &duel{rig: r, Schedule: s, spareJump: s.Fault != check.Repeat}
	defer func() {
		for _, w := range []*worker{d.a, d.b} {
			if w != nil && !w.ended {
				_ = w.close(ctx) // it has no part in the result
			}
		}
	}()
	expirations, err := r.keyspace.expirations(ctx)
	if err != nil {
		return d.attempt, err
	}
	if err := d.play(ctx); err != nil || !d.attempt.Reached {
		r.startLate = true
		return d.attempt, err
	}
	d.attempt.A, d.attempt.B = d.a.exit(), d.b.exit()
	d.attempt.ReachedB, d.attempt.Elapsed = d.b.sprung != nil, d.a.lastStep.Sub(d.a.firstStep)
	after, err := r.keyspace.expirations(ctx)
	d.attempt.Expired = after != expirations
	return d.attempt, err
}

func (d *duel) play(ctx context.Context) (err error) {
	tick, _ := d.Mode.Of(d.job.File.Ticks)
	a := d.launchOf(check.A, tick)
	switch a.trap.step = d.Step.ID; {
	case d.Fault.Holds():
		a.trap.action = hold
	case d.Fault == check.Crash:
		a.trap.action = stopAfter
	case d.Fault == check.LostReply:
		a.trap.action = loseReply
	}
	if d.a, err = d.start(ctx, a); err != nil {
		return err
	}
	// B must not have read a file or a clock before A has ended, if it is to be a repeat.
	if wait := d.waitOfB(); !d.startLate && d.Fault != check.Repeat && d.pace.Active < longWait && (!d.Fault.Jumps() || d.job.File.Lease < wait) {
		if err := d.startB(ctx); err != nil {
			return err
		}
	}
	if err := d.untilFault(ctx); err != nil || !d.attempt.Reached {
		return err
	}
	if err := d.inflict(ctx); err != nil {
		return err
	}
	if err := d.startB(ctx); err != nil {
		return err
	}
	return d.takeTurns(ctx)
}

func (d *duel) waitOfB() time.Duration {
	if d.Fault.Jumps() {
		return briefWait
	}
	return longWait
}

// startB starts B, unless it is waiting at its first request and has not waited long.
func (d *duel) startB(ctx context.Context) (err error) {
	if d.b != nil {
		d.b.mu.Lock()
		fresh := d.b.firstSeen.IsZero() || time.Since(d.b.firstSeen) < d.waitOfB()
		d.b.mu.Unlock()
		select {
		case <-d.b.gone: // something other than a server has turned it away
		default:
			if fresh {
				return nil
			}
		}
		if err := d.b.close(ctx); err != nil {
			return err
		}
	}
	_, tick := d.Mode.Of(d.job.File.Ticks)
	b := d.launchOf(check.B, tick)
	if d.HoldB != nil {
		b.trap = trap{d.HoldB.ID, hold}
	}
	d.b, err = d.start(ctx, b)
	return err
}

// untilFault runs A until it is held at the step, or else to its end.
func (d *duel) untilFault(ctx context.Context) error {
	for {
		why, err := d.a.advance(ctx, turn{polls: d.Fault == check.LostReply && d.spareJump})
		if err != nil {
			return err
		}
		d.a.mu.Lock()
		sprung := d.a.sprung != nil
		d.a.mu.Unlock()
		if why != polled {
			d.attempt.Reached = sprung || d.Fault == check.Repeat
			return nil
		}
		if sprung { // it may be waiting for the very lock whose reply it lost
			if err := d.jumpForPoller(ctx); err != nil {
				return err
			}
		}
	}
}

func (d *duel) jumpForPoller(ctx context.Context) error {
	d.spareJump = false
	return d.Jump(ctx)
}

// inflict does what the fault does between A's stop and B's start.
func (d *duel) inflict(ctx context.Context) (err error) {
	if d.Fault.Holds() {
		d.record(ctx, check.Event{Kind: check.Held, Worker: check.A, Request: *d.a.sprung})
	}
	switch d.Fault {
	case check.Crash:
		if !d.a.ended {
			d.a.kill()
			err = d.a.finish(ctx)
		}
	case check.Disconnect:
		sessions, text := d.a.sessions(), "its PostgreSQL sessions"
		if d.SpareHeld {
			sessions, text = slices.DeleteFunc(sessions, func(pid uint32) bool { return pid == d.a.sprungOn }), "its other PostgreSQL sessions"
		}
		err = d.database.endSessions(ctx, sessions)
		d.record(ctx, check.Event{Kind: check.Disconnected, Worker: check.A, Text: text})
	case check.RedisLoss:
		err = d.keyspace.flush(ctx)
		d.record(ctx, check.Event{Kind: check.Flushed})
	default:
	}
	if err != nil || !d.Fault.Jumps() {
		return err
	}
	return d.Jump(ctx)
}

var waitingTexts = map[stop]string{blocked: "waits for a lock in PostgreSQL", polled: "keeps asking", silent: "is silent"}

// takeTurns runs one worker at a time, beginning with B, until both have ended.
func (d *duel) takeTurns(ctx context.Context) error {
	w, other := d.b, d.a
	for first := true; !w.ended; first = false {
		t := turn{other: other, silence: d.silence(), polls: true}
		if other.ended {
			// A worker that failed may have left its lock behind.
			t = turn{polls: d.spareJump && other.exit().Failed()}
		}
		if w.turns > 0 {
			d.record(ctx, check.Event{Kind: check.Resumed, Worker: w.name})
		}
		why, err := w.advance(ctx, t)
		if err != nil {
			return err
		}
		if first {
			w.mu.Lock()
			d.attempt.WhileHeld = len(w.requests)
			w.mu.Unlock()
		}
		if why == silent {
			d.attempt.Silences++
		}
		if why == trapped {
			d.record(ctx, check.Event{Kind: check.Held, Worker: w.name, Request: *w.sprung})
		} else if why != ended {
			d.record(ctx, check.Event{Kind: check.Waiting, Worker: w.name, Text: waitingTexts[why]})
		}
		if !other.ended {
			w, other = other, w
		} else if why == polled {
			if err := d.jumpForPoller(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// silence is how long a worker must send nothing to count as waiting. Judging that too soon only
// gives another interleaving, and never a false result.
func (d *duel) silence() time.Duration {
	silence := time.Second + 2*d.pace.Gap
	if lease := d.job.File.Lease; lease > 0 && !d.Fault.Jumps() {
		return min(silence, max(lease/3, 2*d.pace.Gap))
	}
	return silence
}
