package lab

import "slices"

// plan is a script with its order taken away.
type plan struct {
	Bounds
	actors  []string
	faults  []Move // each may be placed anywhere, or left out
	sequels []Move // retries and expired waits, which happen sooner or later
}

func newPlan(s *Scenario, bounds Bounds) plan {
	p := plan{Bounds: bounds}
	for i, actor := range s.actors(RunTo) {
		if i < bounds.Workers || actor == RelayName {
			p.actors = append(p.actors, actor)
		}
	}
	for _, m := range s.Moves {
		switch m.Caption = ""; {
		case m.Verb == RunTo, m.Verb == Freeze, m.Verb == CheckProgress: // every schedule has its own
		case m.Actor != "" && !slices.Contains(p.actors, m.Actor):
		case m.Verb == Retry:
			p.sequels = append(p.sequels, Move{Verb: Retry, Actor: m.Actor, To: Leading})
		case m.Verb == ExpireEffects:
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
	Run
	now *position

	last          string // the actor whose turn it was
	switches, hit int
	unplayed      []Move // of the faults and sequels
}

func (p plan) begin(spec Spec) *schedule {
	run := Run{Spec: spec, Steps: []Step{{After: Snapshot{Authority: spec.Scenario.StartingAuthority()}}}}
	return &schedule{plan: p, Run: run, now: run.position(), unplayed: slices.Concat(p.sequels, p.faults)}
}

// options lists each move that is enabled now and stays within the bounds. None means the end.
func (s *schedule) options() []Move {
	if s.Last().Move.Verb == CheckProgress {
		return nil
	}
	var turns, faults []Move
	for _, actor := range s.actors {
		if m := s.now.proceed(actor, workerPoints); s.now.enabled(m) {
			turns = append(turns, m)
		}
	}
	for _, m := range s.unplayed {
		switch {
		case !s.now.enabled(m), slices.Contains(turns, m), slices.Contains(faults, m):
		case slices.Contains(s.sequels, m):
			turns = append(turns, m)
		case s.hit < s.Faults:
			faults = append(faults, m)
		}
	}
	if turns == nil {
		turns = []Move{{Verb: CheckProgress}}
	}
	if s.switches >= s.Switches {
		turns = slices.DeleteFunc(turns, s.interrupts)
	}
	return append(turns, faults...)
}

// interrupts reports whether m takes the turn from an actor that is under way.
func (s *schedule) interrupts(m Move) bool {
	return (m.Verb == RunTo || m.Verb == Retry) && m.Actor != s.last && s.now.underway(s.last)
}

func (s *schedule) record(m Move, trace Trace) {
	if s.interrupts(m) {
		s.switches++
	}
	if m.Verb == RunTo || m.Verb == Retry {
		s.last = m.Actor
	}
	if i := slices.Index(s.unplayed, m); i >= 0 {
		s.unplayed = slices.Delete(s.unplayed, i, i+1)
	}
	if slices.Contains(s.faults, m) {
		s.hit++
	}
	step := Step{Number: len(s.Steps), Move: m, Trace: trace}
	s.Steps, s.Moves = append(s.Steps, step), append(s.Moves, m)
	s.now.advance(step)
}

// script is the first steps as a person would write them: each turn is one move.
func (s *schedule) script(steps int) []Move {
	var moves []Move
	for _, step := range s.Steps[1 : steps+1] {
		m, n := step.Move, len(moves)-1
		if (m.To == Behind || m.To == Raised) && step.Reached != m.To {
			m.To = Claimed
		}
		before := s.Steps[step.Number-1]
		if m.Verb == RunTo && n >= 0 && moves[n].To != "" && moves[n].Actor == m.Actor && before.Reached != Done {
			moves[n].To = m.To
		} else {
			moves = append(moves, m)
		}
	}
	return moves
}
