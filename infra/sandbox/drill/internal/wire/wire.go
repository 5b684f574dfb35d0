// Package wire is what the drill and a worker say to each other: lines of JSON on the worker's standard input and output.
package wire

import "time"

// Setup is the first line that a worker reads. The rest are [Order]s.
type Setup struct {
	Name      string // of this process; its replacement has another
	LeaseOnly bool
	Workers   int
	Counters  int // the last is left to ticks
	LeaseTTL  time.Duration

	// The Unix sockets of this worker's proxies. It can reach nothing else.
	PostgresSocket, RedisSocket, ProviderSocket string
	DatabaseURL, CarefulURL, BlindURL           string
}

// AttemptPrefix begins the id of each attempt. It reaches PostgreSQL only in
// the last statement before a commit, which is how a proxy tells that commit from others.
const AttemptPrefix = "attempt-"

// Point is a place in a job at which a worker can be caught.
type Point string

// The points.
const (
	Holding       Point = "holding"        // it has read, and has not begun to commit
	InTransaction Point = "in transaction" // it has written, and holds the row's lock
)

// Trap makes the next attempt that passes Point report and wait. All else in the
// worker goes on, the renewal of that attempt's lease included, until a signal arrives.
type Trap struct {
	ID      int
	Point   Point
	Counter int // 0 is any
}

// Order has one field set.
type Order struct {
	Set     *Trap `json:",omitempty"`
	Release int   `json:",omitempty"` // the trap to remove, sprung or not
	Rest    bool  `json:",omitempty"` // begin no more attempts, but go on delivering effects
}

// News is the subject of a [Report].
type News string

// Every attempt that calls Commit ends in one of the last five, unless its process is killed first.
const (
	Ready   News = "ready"
	Caught  News = "caught"
	Resting News = "resting"

	Committed News = "committed"
	Refused   News = "refused" // by the fence in PostgreSQL
	CutOff    News = "cut off" // its transaction failed before the fence, and a successor had claimed
	Failed    News = "failed"  // it did not commit, for another reason
	Unknown   News = "unknown" // it may have committed
)

// Report is a line from a worker.
type Report struct {
	News    News
	Trap    int    `json:",omitempty"`
	Attempt string `json:",omitempty"`
	Counter int    `json:",omitempty"`
	Read    int    `json:",omitempty"` // the counter's version
	Token   int64  `json:",omitempty"`
}
