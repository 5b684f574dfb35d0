// Package scenario defines what the lab can be asked to play. It is not API.
//
// A [Scenario] is a starting world and a list of moves, read from a YAML file.
// It holds no outcome. A [Spec] adds the safeguards to leave out, and is all
// that a link needs to carry.
package scenario
