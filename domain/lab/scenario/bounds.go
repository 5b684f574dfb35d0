package scenario

import (
	"strconv"
	"time"

	"github.com/jobsafety/jobsafety/domain/input"
)

// Bounds is the part of a scenario's schedules that an exploration covers.
type Bounds struct {
	Workers int `json:"workers"` // the first so many take part
	Faults  int `json:"faults"`  // of the script's, in any one schedule
	// Switches counts turns taken from an actor that could have gone on. Most
	// races need one or two, and each further one multiplies the schedules.
	Switches int `json:"switches"`
	Seconds  int `json:"seconds"` // after which the search stops, incomplete
}

// Unbounded is as many faults or switches as a schedule has room for.
const Unbounded = MaxMoves

const maxSeconds = 3600

var defaultBounds = Bounds{Workers: MaxWorkers, Faults: Unbounded, Switches: 2, Seconds: 30}

// BoundNames lists what With takes.
func BoundNames() []string { return []string{"workers", "faults", "switches", "seconds"} }

// With replaces one bound by a person's text. Empty text keeps it.
func (b Bounds) With(name, text string) (Bounds, error) {
	name, err := input.Choose("bound", name, BoundNames())
	if err != nil || text == "" {
		return b, err
	}
	field, least, most := b.field(name)
	if input.Fold(text) == "any" {
		*field = int(most)
		return b, nil
	}
	n, err := input.ParseNumber(name, text, least, most)
	if err != nil {
		err = input.Errorf("%v; or write any", err)
	}
	*field = int(n)
	return b, err
}

// Text is a bound as With reads it.
func (b Bounds) Text(name string) string {
	field, _, most := b.field(name)
	if *field == int(most) && name != "seconds" {
		return "any"
	}
	return strconv.Itoa(*field)
}

func (b *Bounds) field(name string) (field *int, least, most int64) {
	switch name {
	case "workers":
		return &b.Workers, 1, MaxWorkers
	case "faults":
		return &b.Faults, 0, Unbounded
	case "switches":
		return &b.Switches, 0, Unbounded
	default:
		return &b.Seconds, 1, maxSeconds
	}
}

// Limit is the time after which a search stops.
func (b Bounds) Limit() time.Duration { return time.Duration(b.Seconds) * time.Second }
