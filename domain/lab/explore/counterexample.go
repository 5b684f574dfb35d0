package explore

import (
	"cmp"
	"slices"

	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// Counterexample is the violating schedule that takes the fewest calls, cut off at its violation.
type Counterexample struct {
	Spec      scenario.Spec
	Invariant invariant.Name
}

// counterexample searches the graph breadth first. Among paths with equally many calls
// it takes the one with the fewest moves, and then the first by its text, so that every search finds the same.
func (g *graph) counterexample() *Counterexample {
	type arrival struct {
		*node
		running string // the actor whose move the next call would continue
	}
	seen := map[*node]bool{}
	for layer := (map[arrival][]scenario.Move{{node: g.root}: nil}); len(layer) > 0; {
		var best *Counterexample
		for at, script := range layer {
			if seen[at.node] = true; at.breaks != "" && (best == nil || simpler(script, best.Spec.Moves)) {
				best = &Counterexample{g.run.Fork(0, script...), at.breaks}
			}
		}
		if best != nil {
			return best
		}
		next := map[arrival][]scenario.Move{}
		for at, script := range layer {
			for i, e := range at.edges {
				if e.to == nil || seen[e.to] || at.repeatsTwoCalls(i) {
					continue
				}
				longer, running := g.extend(script, at.running, e)
				if other, found := next[arrival{e.to, running}]; !found || simpler(longer, other) {
					next[arrival{e.to, running}] = longer
				}
			}
		}
		layer = next
	}
	return nil
}

func simpler(a, b []scenario.Move) bool {
	if len(a) != len(b) {
		return len(a) < len(b)
	}
	return cmp.Less(scenario.JoinMoves(a), scenario.JoinMoves(b))
}

// extend adds a call to a script as a person would write it: an actor's calls in a row are one move.
func (g *graph) extend(script []scenario.Move, running string, e edge) (longer []scenario.Move, stillRunning string) {
	move := e.move
	if move.To == "" {
		return append(slices.Clip(script), move), ""
	}
	actor := g.known.snapshot(e.to.state).Actor(move.Actor)
	if (move.To == scenario.Behind || move.To == scenario.Raised) && actor.At != move.To {
		move.To = scenario.Claimed
	}
	if last := len(script) - 1; move.Verb == scenario.RunTo && move.Actor == running {
		move.Verb, script = script[last].Verb, script[:last]
	}
	if actor.Underway() {
		stillRunning = move.Actor
	}
	return append(slices.Clip(script), move), stillRunning
}
