package explore

import (
	"slices"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// plan is a script with its order taken away.
type plan struct {
	scenario.Bounds
	actors  []string
	faults  []scenario.Move // each may be placed anywhere, or left out
	sequels []scenario.Move // retries and expired waits, which happen sooner or later
}

func newPlan(s *scenario.Scenario, bounds scenario.Bounds) plan {
	p := plan{Bounds: bounds}
	for i, actor := range s.Actors(scenario.RunTo) {
		if i < bounds.Workers || actor == scenario.RelayName {
			p.actors = append(p.actors, actor)
		}
	}
	for _, m := range s.Moves {
		switch m.Caption = ""; {
		case m.Verb == scenario.RunTo, m.Verb == scenario.Freeze, m.Verb == scenario.CheckProgress: // every schedule has its own
		case m.Actor != "" && !slices.Contains(p.actors, m.Actor):
		case m.Verb == scenario.Retry:
			p.sequels = append(p.sequels, scenario.Move{Verb: scenario.Retry, Actor: m.Actor, To: scenario.Leading})
		case m.Verb == scenario.ExpireEffects:
			p.sequels = append(p.sequels, m)
		default:
			p.faults = append(p.faults, m)
		}
	}
	return p
}

// schedule is one path through a plan, as far as it has been played.
type schedule struct {
	plan
	lab.Run
	now *lab.Position

	last          string // the actor whose turn it was
	switches, hit int
	unplayed      []scenario.Move // of the faults and sequels
}

func (p plan) begin(spec scenario.Spec) *schedule {
	run := lab.Run{Spec: spec, Steps: []lab.Step{{After: lab.Snapshot{Authority: spec.Scenario.StartingAuthority()}}}}
	return &schedule{plan: p, Run: run, now: run.Position(), unplayed: slices.Concat(p.sequels, p.faults)}
}

// options lists each move that is enabled now and stays within the bounds. None means the end.
func (s *schedule) options() []scenario.Move {
	if s.Last().Move.Verb == scenario.CheckProgress {
		return nil
	}
	var turns, faults []scenario.Move
	for _, actor := range s.actors {
		if m := s.now.Proceed(actor, scenario.WorkerPoints); s.now.Enabled(m) {
			turns = append(turns, m)
		}
	}
	for _, m := range s.unplayed {
		switch {
		case !s.now.Enabled(m), slices.Contains(turns, m), slices.Contains(faults, m):
		case slices.Contains(s.sequels, m):
			turns = append(turns, m)
		case s.hit < s.Faults:
			faults = append(faults, m)
		}
	}
	if turns == nil {
		turns = []scenario.Move{{Verb: scenario.CheckProgress}}
	}
	if s.switches >= s.Switches {
		turns = slices.DeleteFunc(turns, s.interrupts)
	}
	return append(turns, faults...)
}

// interrupts reports whether m takes the turn from an actor that is under way.
func (s *schedule) interrupts(m scenario.Move) bool {
	return (m.Verb == scenario.RunTo || m.Verb == scenario.Retry) && m.Actor != s.last && s.now.Underway(s.last)
}

func (s *schedule) record(m scenario.Move, trace lab.Evidence) {
	if s.interrupts(m) {
		s.switches++
	}
	if m.Verb == scenario.RunTo || m.Verb == scenario.Retry {
		s.last = m.Actor
	}
	if i := slices.Index(s.unplayed, m); i >= 0 {
		s.unplayed = slices.Delete(s.unplayed, i, i+1)
	}
	if slices.Contains(s.faults, m) {
		s.hit++
	}
	step := lab.Step{Number: len(s.Steps), Move: m, Evidence: trace}
	s.Steps, s.Moves = append(s.Steps, step), append(s.Moves, m)
	s.now.Advance(step)
}

// script is the first steps as a person would write them: each turn is one move.
func (s *schedule) script(steps int) []scenario.Move {
	var moves []scenario.Move
	for _, step := range s.Steps[1 : steps+1] {
		m, n := step.Move, len(moves)-1
		if (m.To == scenario.Behind || m.To == scenario.Raised) && step.Reached != m.To {
			m.To = scenario.Claimed
		}
		before := s.Steps[step.Number-1]
		if m.Verb == scenario.RunTo && n >= 0 && moves[n].To != "" && moves[n].Actor == m.Actor && before.Reached != scenario.Done {
			moves[n].To = m.To
		} else {
			moves = append(moves, m)
		}
	}
	return moves
}
