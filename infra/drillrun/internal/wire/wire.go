// Package wire is what the drill and a worker say to each other: lines of JSON on a Unix socket.
package wire

import "time"

// Setup is the first order.
type Setup struct {
	Name         string // of this process; its replacement has another
	LeaseOnly    bool
	Workers      int
	Counters     int // the last is left to ticks
	BatchCounter int
	Tenants      map[int]string // by their counters
	Version      int
	LeaseTTL     time.Duration

	// The Unix sockets of this worker's proxies. It can reach nothing else.
	PostgresSocket, RedisSocket, CarefulSocket, BlindSocket string
	DatabaseURL                                             string
}

// AttemptPrefix begins the id of each attempt. It reaches PostgreSQL only in
// the attempt's write, which is how a proxy tells that transaction's commit from others.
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
	Setup   *Setup `json:",omitempty"`
	Upgrade int    `json:",omitempty"` // the version to become
	Set     *Trap  `json:",omitempty"`
	Release int    `json:",omitempty"` // the trap to remove, sprung or not
	Rest    bool   `json:",omitempty"` // begin no more attempts, but go on delivering effects
}

// News is the subject of a [Report].
type News string

// Every attempt that calls Commit ends in one of the last six, unless its process is killed first.
const (
	Ready   News = "ready"
	Caught  News = "caught"
	Resting News = "resting"

	Committed News = "committed"
	Refused   News = "refused"  // by the fence in PostgreSQL
	CutOff    News = "cut off"  // its transaction failed before the fence, and a successor had claimed
	Excluded  News = "excluded" // by a change of its tenant, or of the minimum writer
	Failed    News = "failed"   // it did not commit, for another reason
	Unknown   News = "unknown"  // it may have committed
)

// Report is a line from a worker.
type Report struct {
	News    News
	PID     int    `json:",omitempty"`
	Trap    int    `json:",omitempty"`
	Attempt string `json:",omitempty"`
	Counter int    `json:",omitempty"`
	Read    int    `json:",omitempty"` // the counter's version
	Token   int64  `json:",omitempty"`
}
