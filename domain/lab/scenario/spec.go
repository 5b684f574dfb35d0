package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/input"
)

// Spec is everything that determines a run. Any server can rebuild the run from it.
type Spec struct {
	Scenario   *Scenario
	Without    []Safeguard
	FirstToken engine.Token
	Moves      []Move
	Free       bool // the moves are a visitor's, who may add more
	Brief      bool // only what judging needs is recorded: no traffic, comparisons or code
}

// Spec is the scenario's own script in a mode. A firstToken of 0 keeps the scenario's.
func (s *Scenario) Spec(mode gate.Mode, firstToken engine.Token) Spec {
	spec := Spec{Scenario: s, FirstToken: cmp.Or(firstToken, s.FirstToken), Moves: s.Moves}
	if mode == gate.Unsafe {
		spec.Without = s.Without
	}
	return spec
}

// Mode is Unsafe if any safeguard is left out.
func (s Spec) Mode() gate.Mode {
	if len(s.Without) > 0 {
		return gate.Unsafe
	}
	return gate.Safe
}

// Safe is the same run with every safeguard on.
func (s Spec) Safe() Spec {
	s.Without = nil
	return s
}

// Safeguarding says in a few words what the run leaves out.
func (s Spec) Safeguarding() string {
	switch len(s.Without) {
	case 0:
		return "every safeguard on"
	case 1:
		return s.Without[0].Describe().Naive
	}
	clauses := []string{"without " + input.Join(s.Without, ", ")}
	for _, safeguard := range s.Without {
		if other := safeguard.OverriddenBy(s.Without); other != "" {
			clauses = append(clauses, fmt.Sprintf("%s makes no difference once %s is off", safeguard, other))
		}
	}
	return strings.Join(clauses, "; ")
}

// Fork is free play from a step. It ends there until a move is added.
func (s Spec) Fork(step int, more ...Move) Spec {
	s.Free, s.Moves = true, append(s.Moves[:step:step], more...)
	return s
}

// Undo is free play without the move of one step. Later moves stay, except
// those that would raise the minimum writer above the checkpoint schema.
func (s Spec) Undo(step int) Spec {
	var kept []Move
	markers := rollout{schema: 1, writer: 1}
	for i, move := range s.Moves {
		if i+1 != step && markers.apply(move) == nil {
			kept = append(kept, move)
		}
	}
	return s.Fork(0, kept...)
}

// AsScenario is the spec as a script of its own, fit to be saved.
func (s Spec) AsScenario() *Scenario {
	saved := *s.Scenario
	saved.FirstToken, saved.Moves = s.FirstToken, s.Moves
	if len(s.Without) > 0 {
		saved.Without = s.Without
	}
	if s.Free {
		saved.Name, saved.Title, saved.Story = saved.Name[:min(len(saved.Name), 50)]+"_VARIANT", "", ""
	}
	return &saved
}

// WorkerNames lists the scenario's workers, and the fresh one if a move starts it.
func (s Spec) WorkerNames() []string {
	var names []string
	for _, w := range s.Scenario.Workers {
		names = append(names, w.Name)
	}
	if slices.ContainsFunc(s.Moves, func(m Move) bool { return m.Verb == CheckProgress }) {
		names = append(names, FreshName)
	}
	return names
}

// Key is the same for two specs that start from the same world with the same safeguards.
type Key struct {
	Scenario, Packed string
	Free             bool
	Without          string
	FirstToken       engine.Token
}

// Key leaves out the moves.
func (s Spec) Key() Key {
	return Key{s.Scenario.Name, s.Scenario.Packed, s.Free, JoinSafeguards(s.Without), s.FirstToken}
}
