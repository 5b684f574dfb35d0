// Package lab plays scripts against the real engine and judges what the servers did.
// It is not API.
//
// A [Scenario] is a starting world and a list of moves; it holds no outcome. A
// [Spec] adds the safeguards to leave out, and is all that a link needs to carry.
// A [World] plays one move at a time and reports evidence, which a [Run] collects.
// Summaries, verdicts and the step of divergence are functions of that evidence.
// The [Stepper] keeps visitors' worlds alive between requests, within limits.
package lab
