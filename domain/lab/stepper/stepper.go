// Package stepper plays runs one move at a time for the visitors of the dashboard. It is not API.
package stepper

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/health"
	"github.com/jobsafety/jobsafety/domain/input"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/narrate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// advanceLimit bounds one request's share of a run, a replay included.
const advanceLimit = 30 * time.Second

// Visitor tells apart people who follow the same link.
type Visitor string

// Stepper plays runs one move at a time, and keeps them between requests.
//
// Steps are asked for by number, never as "the next one". So a double click or a
// second tab finds the step already recorded, and a run that was reaped, evicted
// or lost with its server is rebuilt by playing its moves again.
type Stepper struct {
	worlds   lab.Worlds
	archive  Archive
	gate     gate.Gate
	log      *slog.Logger
	sessions *sessions
}

// New returns a Stepper that runs only what gate admits. The caller must Close it.
func New(worlds lab.Worlds, archive Archive, gate gate.Gate, limits Limits, log *slog.Logger) *Stepper {
	return &Stepper{worlds, archive, gate, log, newSessions(limits)}
}

// Close ends every run.
func (s *Stepper) Close() { s.sessions.close() }

// Live is the number of runs that are kept.
func (s *Stepper) Live() int { return s.sessions.count() }

// At returns the visitor's run as of a step, and executes the moves that it has not reached yet.
func (s *Stepper) At(ctx context.Context, visitor Visitor, spec scenario.Spec, step int) (lab.Run, error) {
	if err := s.gate.Admit(spec.Mode()); err != nil {
		return lab.Run{}, err
	}
	if step < 0 || step > len(spec.Moves) {
		return lab.Run{}, input.Errorf("the step must be from 0 to %d, not %d", len(spec.Moves), step)
	}
	session, err := s.sessions.enter(ctx, keyOf(visitor, spec))
	if err != nil {
		return lab.Run{}, err
	}
	defer s.sessions.leave(ctx, session)

	// A visitor who hangs up must not leave a move half played.
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), advanceLimit)
	defer done()

	err = s.advance(ctx, session, spec, step)
	if _, down := errors.AsType[health.DownError](err); err != nil && !down && ctx.Err() == nil {
		s.log.InfoContext(ctx, "replaying a run", "scenario", spec.Scenario.Name, "cause", err)
		err = s.advance(ctx, session, spec, step)
	}
	if err != nil {
		return lab.Run{}, err
	}
	return lab.Run{Spec: spec, Steps: session.run.Steps}.Until(step), nil
}

func (s *Stepper) advance(ctx context.Context, session *session, spec scenario.Spec, step int) (err error) {
	if !session.run.Follows(spec.Moves, step) { // the visitor undid a move and chose another
		session.reset(ctx)
	}
	if step < len(session.run.Steps) {
		return nil
	}
	defer func() {
		if err != nil {
			session.reset(ctx)
		}
	}()
	session.run.Spec = spec
	if session.world == nil {
		if session.world, err = s.worlds.Open(ctx, spec); err != nil {
			return err
		}
	}
	for step >= len(session.run.Steps) {
		if err := session.run.PlayNext(ctx, session.world); err != nil {
			return err
		}
	}
	if session.run.Finished() {
		session.closeWorld(ctx)
		s.keep(ctx, session.run)
	}
	return nil
}

// keep lists a run among the recent ones, if its scenario's name is enough to reopen it.
func (s *Stepper) keep(ctx context.Context, run lab.Run) {
	if run.Scenario.Packed != "" {
		return
	}
	if err := s.archive.Keep(ctx, recentRun(run)); err != nil {
		s.log.WarnContext(ctx, "a finished run is missing from the recent ones", "cause", err)
	}
}

// DiffAt is At for spec and its SAFE counterpart.
func (s *Stepper) DiffAt(ctx context.Context, visitor Visitor, spec scenario.Spec, step int) (diff narrate.Diff, err error) {
	if err := s.gate.Admit(gate.Unsafe); err != nil {
		return narrate.Diff{}, err
	}
	var sides errgroup.Group
	sides.Go(func() (err error) { diff.Safe, err = s.At(ctx, visitor, spec.Safe(), step); return err })
	sides.Go(func() (err error) { diff.Unsafe, err = s.At(ctx, visitor, spec, step); return err })
	err = sides.Wait()
	return diff, err
}

// Diverge steps both sides until they differ, or to the end if they never do.
func (s *Stepper) Diverge(ctx context.Context, visitor Visitor, spec scenario.Spec) (narrate.Diff, error) {
	for step := 0; ; step++ {
		diff, err := s.DiffAt(ctx, visitor, spec, step)
		if err != nil || step == len(spec.Moves) || diff.DivergesAt() != 0 {
			return diff, err
		}
	}
}

// Restart forgets the visitor's runs of spec, in both modes.
func (s *Stepper) Restart(ctx context.Context, visitor Visitor, spec scenario.Spec) {
	s.sessions.forget(ctx, keyOf(visitor, spec), keyOf(visitor, spec.Safe()))
}

// Run plays a whole script and keeps nothing alive.
func (s *Stepper) Run(ctx context.Context, spec scenario.Spec) (lab.Run, error) {
	visitor := Visitor(rand.Text())
	defer s.Restart(ctx, visitor, spec)
	return s.At(ctx, visitor, spec, len(spec.Moves))
}

// Diff is Run for spec and its SAFE counterpart.
func (s *Stepper) Diff(ctx context.Context, spec scenario.Spec) (narrate.Diff, error) {
	visitor := Visitor(rand.Text())
	defer s.Restart(ctx, visitor, spec)
	return s.DiffAt(ctx, visitor, spec, len(spec.Moves))
}
