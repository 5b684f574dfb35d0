package explore

import (
	"crypto/sha256"
	"math"
	"slices"

	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// maxStates bounds a search's memory. One that reaches it stops, incomplete.
const maxStates = 500_000

// graph has a node for each situation that the schedules pass through, so a
// schedule is a path from the root to a node without edges. Schedules that differ
// only in the order of independent calls share their nodes. It is not for concurrent use.
type graph struct {
	plan  plan
	moves lab.Moves
	known *knowledge
	run   lab.Run // Steps[0] is the starting world, and the rest is scratch space

	root  *node
	nodes map[situation]*node
	walks int32

	broken     bool // some node is
	faultFired bool
}

// situation is all that decides which moves can follow, what they do, and how they are judged.
type situation struct {
	state    state
	position position
	history  [16]byte // a digest of its invariant.History.Signature
}

type node struct {
	situation
	parent *node // on the first path that reached it
	via    *transition
	edges  []edge
	breaks invariant.Name // the first rule that is broken here, or ""

	walk     int32 // the latest that visited it
	complete bool  // every path from here is known to its end
	tally    tally
}

type edge struct {
	*option
	via *transition // nil, as is to, until the move is known
	to  *node
}

// tally counts the paths from a node to the ends.
type tally struct{ schedules, violating int }

func newGraph(p plan, moves lab.Moves, spec scenario.Spec, start lab.Snapshot) *graph {
	g := &graph{plan: p, moves: moves, known: newKnowledge(p.actors), nodes: map[situation]*node{}}
	g.run = lab.Run{Spec: spec, Steps: []lab.Step{{After: start}}}
	g.root = &node{situation: situation{state: g.known.stateOf(observe(start, p.actors), state{}, "", nil)}}
	g.addEdges(g.root, start)
	return g
}

func (g *graph) addEdges(n *node, now lab.Snapshot) {
	options := g.plan.options(g.moves, now, n.position)
	n.edges = make([]edge, len(options))
	for i := range options {
		n.edges[i].option = &options[i]
	}
}

// follow gives e its target if its move is known in n's state, and reports whether it is.
func (g *graph) follow(n *node, e *edge) bool {
	if e.to != nil {
		return true
	}
	if e.via = g.known.recall(n.state, e.move); e.via == nil {
		return false
	}
	next := situation{state: n.state.with(e.via.parts, e.via.after), position: e.next}
	now := g.known.snapshot(next.state)
	if last := next.position.last; last > 0 && !now.Actors[last-1].Underway() {
		next.position.last = 0
	}
	history := g.historyOf(n, e.via, now)
	digest := sha256.Sum256(history.Signature())
	next.history = [16]byte(digest[:])
	g.faultFired = g.faultFired || !e.next.ended && slices.ContainsFunc(e.via.events, lab.Event.IsFault)

	if e.to = g.nodes[next]; e.to == nil {
		e.to = &node{situation: next, parent: n, via: e.via}
		if violations := invariant.Check(history); len(violations) > 0 {
			e.to.breaks, g.broken = violations[0].Invariant, true
		}
		g.addEdges(e.to, now)
		g.nodes[next] = e.to
	}
	return true
}

// historyOf is the history of the first path to n, and one more transition.
func (g *graph) historyOf(n *node, last *transition, now lab.Snapshot) invariant.History {
	steps := 1
	for at := n; at.parent != nil; at = at.parent {
		steps++
	}
	g.run.Steps = slices.Grow(g.run.Steps[:1], steps)[:1+steps]
	for i, via := steps, last; i > 0; i, via, n = i-1, n.via, n.parent {
		step := &g.run.Steps[i]
		step.Number, step.Move.Verb, step.Events = i, via.move.Verb, via.events
	}
	g.run.Steps[steps].After = now
	return g.run.History()
}

// hop is one edge of a path.
type hop struct {
	from *node
	edge *edge
}

// pathToUnknown returns a path from n whose last move is not known yet and
// satisfies wanted, or nil. It gives up when interrupted says so.
func (g *graph) pathToUnknown(n *node, wanted func(hop) bool, interrupted func() bool) []hop {
	g.walks++
	var walk func(*node) []hop
	walk = func(n *node) []hop {
		if n.complete || n.walk == g.walks || interrupted() {
			return nil
		}
		n.walk = g.walks
		for i := range n.edges {
			if h := (hop{n, &n.edges[i]}); !g.follow(n, h.edge) && wanted(h) {
				return []hop{h}
			}
		}
		complete := true
		for i := range n.edges {
			e := &n.edges[i]
			if e.to != nil {
				if path := walk(e.to); path != nil {
					return append(path, hop{n, e})
				}
			}
			complete = complete && e.to != nil && e.to.complete
		}
		if n.complete = complete; complete {
			n.count()
		}
		return nil
	}
	path := walk(n)
	slices.Reverse(path)
	return path
}

// covered counts the schedules that are known to their ends.
func (g *graph) covered() tally {
	g.walks++
	var walk func(*node)
	walk = func(n *node) {
		if n == nil || n.complete || n.walk == g.walks {
			return
		}
		n.walk = g.walks
		for _, e := range n.edges {
			walk(e.to)
		}
		n.count()
	}
	walk(g.root)
	return g.root.tally
}

// count adds up the tallies of n's successors.
func (n *node) count() {
	add := func(a, b int) int { return min(a, math.MaxInt-b) + b }
	n.tally = tally{}
	if len(n.edges) == 0 {
		n.tally.schedules = 1
	}
	for i, e := range n.edges {
		if e.to != nil && (!e.wholeAcquire || n.complete && !n.repeatsTwoCalls(i)) {
			n.tally = tally{add(n.tally.schedules, e.to.tally.schedules), add(n.tally.violating, e.to.tally.violating)}
		}
	}
	if n.breaks != "" {
		n.tally.violating = n.tally.schedules
	}
}

// repeatsTwoCalls reports whether an edge is a whole Acquire that led where the separate calls lead.
func (n *node) repeatsTwoCalls(i int) bool {
	if !n.edges[i].wholeAcquire {
		return false
	}
	target, afterLead := n.edges[i].to, n.edges[i-1].to
	return afterLead == nil || afterLead == target || slices.ContainsFunc(afterLead.edges, func(e edge) bool { return e.to == target })
}
