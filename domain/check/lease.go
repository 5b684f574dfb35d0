package check

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// leastJump is what a jump takes from each Redis TTL, unless the job's lock lives longer.
	leastJump = 5 * time.Minute
	// ttlMargin is added to a TTL, which is read some time after it was set.
	ttlMargin = 10 * time.Second
)

// leases is what a clean run shows of the places in which the job may keep a lease.
type leases struct {
	// jump ends every lock in Redis. It spares a marker that outlives the locks, as expiring every key would not.
	jump time.Duration
	// tables may hold a lease, which no jump ends without the file's help.
	tables []string
	// clockKeys are the families of Redis keys that hold a time in place of a TTL.
	clockKeys []string
}

// findLeases reads the recording of a clean run.
func findLeases(clean []Event, now time.Time) leases {
	found := leases{jump: leastJump}
	start, end := clean[0].Stored, clean[len(clean)-1].Stored
	tables := map[string]bool{}
	for _, e := range clean {
		for name, key := range e.Stored.Keys {
			last, kept := end.Keys[name]
			if _, given := start.Keys[name]; !given && (!kept || last.TTL > 0 && last.TTL < key.TTL/2) {
				found.jump = max(found.jump, (key.TTL + ttlMargin).Truncate(time.Second))
				if key.TTL == 0 && withoutTimes(key.Value, now) != key.Value {
					found.clockKeys = append(found.clockKeys, keyFamily(name))
				}
			}
		}
		for table, rows := range e.Stored.Tables {
			if tables[table] {
				continue
			}
			written := without(rows, start.Tables[table])
			takenAndReleased := len(without(written, end.Tables[table])) > 0
			tables[table] = takenAndReleased || slices.ContainsFunc(written, func(row string) bool { return holdsFutureTime(row, now) }) ||
				e.Request.comparesWithClock() && e.Request.mentions(table) && !slices.Equal(start.Tables[table], end.Tables[table])
		}
	}
	maps.DeleteFunc(tables, func(_ string, suspect bool) bool { return !suspect })
	found.tables = slices.Sorted(maps.Keys(tables))
	return found
}

// unreleasedLock is the TTL of a Redis key at which the second tick was turned away, or zero. Such a
// key is a lock that is left to run out. A marker of one tick would not stop another.
func unreleasedLock(both cleanRun) (ttl time.Duration) {
	first, second := both.exits[0].Requests, both.exits[1].Requests
	if len(second) == 0 || len(second) >= len(first) || second[len(second)-1].Server != Redis {
		return 0
	}
	afterFirst := both.events[slices.IndexFunc(both.events, func(e Event) bool { return e.Kind == Succeeded })].Stored
	for name, key := range afterFirst.Keys {
		if _, given := both.events[0].Stored.Keys[name]; !given && key.TTL > 0 && slices.Contains(strings.Fields(second[len(second)-1].Text), name) {
			ttl = max(ttl, key.TTL+both.exits[0].Active+ttlMargin)
		}
	}
	return ttl.Truncate(time.Second)
}

// without lists the rows that are not among the others.
func without(rows, others []string) []string {
	return slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return slices.Contains(others, row) })
}

func holdsFutureTime(row string, now time.Time) bool {
	for _, value := range columnsOf(row) {
		if at, err := time.Parse(time.RFC3339, value); err == nil && at.After(now) {
			return true
		}
		if at, err := time.Parse("2006-01-02T15:04:05", value); err == nil && at.After(now) {
			return true
		}
		if unixTime.FindString(value) == value && value != "" && withoutTimes(value, now) == masked {
			if seconds, _ := strconv.ParseInt(value[:10], 10, 64); seconds > now.Unix() {
				return true
			}
		}
	}
	return false
}

// columnsOf reads a row of [Stored].
func columnsOf(row string) map[string]string {
	var members map[string]json.RawMessage
	_ = json.Unmarshal([]byte(row), &members) // one that was cut short has no columns
	columns := map[string]string{}
	for name, raw := range members {
		columns[name] = jsonText(raw)
	}
	return columns
}

// abandonedTables lists those in which a worker that did not finish left a row that no worker has touched since.
// Of a table that a clean run shows no lease in, it counts only a row with a time to come, such as that of the next attempt.
func (l leases) abandonedTables(fault Fault, events []Event, now time.Time) (tables []string) {
	for _, table := range slices.Sorted(maps.Keys(events[len(events)-1].Stored.Tables)) {
		var left []string
		for i, e := range events {
			switch rows := e.Stored.Tables[table]; {
			case e.Kind == Failed || e.Kind == Killed || e.Kind == Succeeded && e.Worker == A && fault.interrupts():
				left = without(rows, events[0].Stored.Tables[table])
			case e.Kind == Jumped && len(left) > 0: // expire may change a row and still not clear it
				left = append(left, without(rows, events[i-1].Stored.Tables[table])...)
			default:
				left = without(left, without(left, rows))
			}
		}
		if slices.ContainsFunc(left, func(row string) bool { return slices.Contains(l.tables, table) || holdsFutureTime(row, now) }) {
			tables = append(tables, table)
		}
	}
	return tables
}

// abandonedKey is a lock that holds a time and is still there, or "".
func (l leases) abandonedKey(end Stored) string {
	for _, name := range slices.Sorted(maps.Keys(end.Keys)) {
		if end.Keys[name].TTL == 0 && slices.Contains(l.clockKeys, keyFamily(name)) {
			return name
		}
	}
	return ""
}

// asksProvider reports whether a worker read from a path of the provider that it also writes to.
func asksProvider(events []Event) bool {
	path := func(r Request) string { return strings.TrimRight(r.ID.Name[strings.IndexByte(r.ID.Name, ' ')+1:], "/") }
	for _, read := range events {
		if read.Request.Server == Provider && !read.Request.Writes && slices.ContainsFunc(events, func(write Event) bool {
			return write.Request.Server == Provider && write.Request.Writes && strings.HasPrefix(path(read.Request)+"/", path(write.Request)+"/")
		}) {
			return true
		}
	}
	return false
}
