// Package narrate puts a run's evidence into words: a trace to draw, the stored
// facts, the point at which two runs diverge, and the JSON reports. It is pure. It is not API.
package narrate
