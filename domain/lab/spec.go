package lab

import (
	"cmp"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Mode says whether every safeguard is on.
type Mode string

// The modes.
const (
	Safe   Mode = "SAFE"
	Unsafe Mode = "UNSAFE"
)

// Spec is everything that determines a run. Any server can rebuild the run from it.
type Spec struct {
	Scenario   *Scenario
	Without    []Safeguard
	FirstToken engine.Token
	Moves      []Move
}

// Spec is the scenario's own script in a mode. A firstToken of 0 keeps the scenario's.
func (s *Scenario) Spec(mode Mode, firstToken engine.Token) Spec {
	spec := Spec{Scenario: s, FirstToken: cmp.Or(firstToken, s.FirstToken), Moves: s.Moves}
	if mode == Unsafe {
		spec.Without = []Safeguard{s.Safeguard}
	}
	return spec
}

// Mode is Unsafe if any safeguard is left out.
func (s Spec) Mode() Mode {
	if len(s.Without) > 0 {
		return Unsafe
	}
	return Safe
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
	return "without " + join(s.Without, ", ")
}
