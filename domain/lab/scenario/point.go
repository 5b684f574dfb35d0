package scenario

import "slices"

// Point is a place between two calls, where an actor can be parked.
type Point string

// The points, in the order in which they are passed.
const (
	Start     Point = "start"
	Leading   Point = "leader"
	Leased    Point = "leased"
	Behind    Point = "behind" // only if its token was too low, as is Raised
	Raised    Point = "raised"
	Claimed   Point = "claimed"
	Read      Point = "read"
	Called    Point = "called"
	Committed Point = "committed"
	Released  Point = "released" // the resource lease, but not yet the leader's
	Done      Point = "done"
)

var allPoints = []Point{Start, Leading, Leased, Behind, Raised, Claimed, Read, Called, Committed, Released, Done}

// The points that a move can name. Free play offers a worker the main ones.
var (
	WorkerPoints = []Point{Leading, Leased, Behind, Raised, Claimed, Read, Committed, Released, Done}
	MainPoints   = []Point{Leased, Claimed, Read, Committed, Done}
	RelayPoints  = []Point{Claimed, Called, Done}
)

// destinations complete a move's default caption.
var destinations = map[Point]string{
	Leading: " and asks for the leader lease", Leased: " and asks for its leases", Behind: " until its token is refused",
	Raised: " until it has a new token", Claimed: " and asks for its claim", Read: " and reads",
	Called: " and calls the provider", Committed: " and tries to commit", Released: " until the resource is free", Done: " to the end",
}

// Before reports whether p is passed earlier than other.
func (p Point) Before(other Point) bool {
	return slices.Index(allPoints, p) < slices.Index(allPoints, other)
}

// Next is the first of points that lies ahead of p, or Done.
func (p Point) Next(points []Point) Point {
	if i := slices.IndexFunc(points, p.Before); i >= 0 {
		return points[i]
	}
	return Done
}
