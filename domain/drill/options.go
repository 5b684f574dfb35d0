// Package drill describes a run of real worker processes under faults: what to
// inflict, what to show meanwhile, and how to judge what the servers hold afterwards.
// It does no I/O; infra/drillrun carries it out. It is not API.
package drill

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/input"
)

// Limits and defaults. MaxWorkers keeps the pools within PostgreSQL's 100
// connections, and MaxDuration keeps the history within memory.
const (
	MinWorkers      = 2
	DefaultWorkers  = 6
	MaxWorkers      = 12
	MinDuration     = time.Second
	DefaultDuration = 20 * time.Second
	MaxDuration     = 15 * time.Minute
	MaxSeed         = math.MaxUint32
)

const (
	// LeaseTTL is the shortest that the engine allows. It is the commit timeout too.
	LeaseTTL = time.Second
	// Counters are numbered from 1. Triggers and ticks write all but the last.
	Counters = 7
	// BatchCounter is written in batches, three to a key.
	BatchCounter = Counters - 1
	// TickCounter is written by ticks alone, so it shows how soon the scheduler takes over.
	TickCounter = Counters
)

// Tenants are the tenants of the jobs that are per tenant, by their counters.
func Tenants() map[int]string { return map[int]string{4: "acme", 5: "globex"} }

// Options is everything that a person chooses.
type Options struct {
	Mode     gate.Mode
	Workers  int
	Duration time.Duration
	Seed     int64
	ByHand   bool // no fault is inflicted unless a person asks for it
}

// Request is Options as typed. An empty field takes its default, and an empty seed is drawn at random.
type Request struct{ Mode, Workers, Duration, Seed string }

// Parse reports every mistake at once, as a [input.Error].
func (r Request) Parse() (Options, error) {
	or := func(text, fallback string) string { return cmp.Or(strings.TrimSpace(text), fallback) }
	drawn := 1 + rand.IntN(999_999) //nolint:gosec // a seed is no secret

	mode, modeErr := input.Choose("mode", or(r.Mode, string(gate.Safe)), []gate.Mode{gate.Safe, gate.Unsafe})
	workers, workersErr := input.ParseNumber("workers", or(r.Workers, strconv.Itoa(DefaultWorkers)), MinWorkers, MaxWorkers)
	duration, durationErr := parseDuration(or(r.Duration, DefaultDuration.String()))
	seed, seedErr := input.ParseNumber("the seed", or(r.Seed, strconv.Itoa(drawn)), 0, MaxSeed)
	if err := errors.Join(modeErr, workersErr, durationErr, seedErr); err != nil {
		return Options{}, input.Error(strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return Options{Mode: mode, Workers: int(workers), Duration: duration, Seed: seed}, nil
}

var longUnits = strings.NewReplacer(" ", "", "minutes", "m", "minute", "m", "min", "m", "seconds", "s", "second", "s", "sec", "s")

// parseDuration takes a bare number for seconds.
func parseDuration(text string) (time.Duration, error) {
	short := longUnits.Replace(strings.ToLower(text))
	if _, err := strconv.ParseFloat(short, 64); err == nil {
		short += "s"
	}
	duration, err := time.ParseDuration(short)
	if err != nil || duration < MinDuration || duration > MaxDuration {
		return 0, fmt.Errorf("the duration must be from %s to %s, such as 30s or 2m, not %s",
			DurationText(MinDuration), DurationText(MaxDuration), input.Quote(text))
	}
	return duration, nil
}

// DurationText is a duration as a person would type it: 2m, not 2m0s.
func DurationText(d time.Duration) string { return strings.Replace(d.String(), "m0s", "m", 1) }
