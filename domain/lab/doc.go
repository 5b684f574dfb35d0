// Package lab records a run of a scenario on the real engine, and judges it. It is not API.
//
// A [World] plays one move at a time and reports [Evidence], which a [Run]
// collects. The verdict is a function of that evidence alone.
//
// Below this package, scenario defines the scripts. Above it, narrate puts a run
// into words, stepper keeps visitors' runs alive between requests, and explore
// plays the other orderings of a script.
package lab
