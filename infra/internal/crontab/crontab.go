// Package crontab turns cron expressions into the engine's schedules.
//
// The parser sees only a wall clock without transitions. Daylight saving is
// decided here, so that a new release of the parser cannot move a tick.
package crontab

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/netresearch/go-cron"

	"github.com/jobsafety/jobsafety/domain/engine"
)

const (
	// As in Vixie cron, either day field may match, unless one begins with *. Then both must.
	syntax = cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor |
		cron.DowOrDom | cron.StepWildcard | cron.StrictDays | cron.LenientSteps | cron.Extended

	// searchYears covers a 29 February that must fall on one weekday.
	searchYears = 50
	allHours    = 1<<24 - 1
)

// Parse reads five fields, a descriptor such as @daily, or @every and a duration.
func Parse(expression string, zone *time.Location) (engine.Schedule, error) {
	expression = strings.TrimSpace(expression)
	if text, ok := strings.CutPrefix(expression, "@every "); ok {
		period, err := time.ParseDuration(strings.TrimSpace(text))
		if err != nil || period < time.Second || period%time.Second != 0 {
			return nil, errors.New("@every needs a whole number of seconds, such as 30s or 1h30m")
		}
		return every(period / time.Second), nil
	}
	if strings.Contains(expression, "TZ=") {
		return nil, errors.New("give the time zone in TimeZone")
	}
	parsed, err := cron.MustNewParser(syntax).WithMaxSearchYears(searchYears).Parse(expression)
	if err != nil {
		return nil, fmt.Errorf("want five fields, a descriptor such as @daily, or @every: %w", err)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New("this descriptor is not supported")
	}
	if err := checkSteps(expression); err != nil {
		return nil, err
	}
	spec.Location = time.UTC
	if spec.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, errors.New("no date matches it")
	}
	return calendar{spec, zone, spec.Hour&allHours != allHours}, nil
}

var step = regexp.MustCompile(`/(\+?\d+)`)

// checkSteps refuses a step that is longer than its field. Cron runs */90 minutes every hour, which nobody means.
func checkSteps(expression string) error {
	values := [...]int{60, 24, 31, 12, 7}
	for i, field := range strings.Fields(expression) {
		for _, found := range step.FindAllStringSubmatch(field, -1) {
			if n, _ := strconv.Atoi(found[1]); n > values[i] {
				return fmt.Errorf("the step in %s is longer than its field, which has %d values; for a fixed interval use @every", field, values[i])
			}
		}
	}
	return nil
}

// every counts seconds from the Unix epoch, so replicas agree whenever they started.
type every int64

func (e every) Next(after time.Time) time.Time {
	return time.Unix((after.Unix()/int64(e)+1)*int64(e), 0).UTC()
}

type calendar struct {
	wall *cron.SpecSchedule
	zone *time.Location
	// fixed schedules name their hours. A time that a transition skips runs when the gap
	// ends, and one that it repeats runs the first time. The others follow elapsed time.
	fixed bool
}

// Next walks the zone's periods, in each of which the wall clock is a constant offset.
func (c calendar) Next(after time.Time) time.Time {
	for within := after.In(c.zone); ; {
		start, end := within.ZoneBounds()
		if !end.IsZero() && !end.After(within) { // as it can be on the last day of a leap year
			end = within.Add(time.Hour)
		}
		shift := offset(within)
		tick := c.wall.Next(after.UTC().Add(shift)).Add(-shift)
		switch {
		case c.fixed && !start.IsZero() && tick.Before(start.Add(offset(start.Add(-time.Second))-shift)):
			after = tick
		case end.IsZero() || tick.Before(end):
			return tick
		case c.fixed && tick.Before(end.Add(offset(end)-shift)):
			return end.UTC()
		default:
			within, after = end, end.Add(-time.Second)
		}
	}
}

func offset(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}
