package check

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// advice is the smallest fix for what was seen, and a design that has that fix and holds.
type advice struct {
	text   string
	design DesignID
}

// AdvisedDesigns lists the designs that advice can name. A test checks that each of them holds.
func AdvisedDesigns() []DesignID {
	return []DesignID{UniqueInsert, VersionCheck, RowLock, AdvisoryLock, StableKey}
}

func (c *checker) advise(s Schedule, p play) advice {
	a := c.fix(s, p)
	if s.Fault == Freeze && c.file.Lease == 0 {
		a.text += " (If the write is already guarded by a clock, set lease in the check file: clocks do not jump, so the check has to wait.)"
	}
	return a
}

func (c *checker) fix(s Schedule, p play) advice {
	standard := c.standards[s.Mode]
	surplus, end := standard.surplus(p.got), p.events[len(p.events)-1].Stored
	stuck := c.stuckLock(end)
	switch {
	case slices.Contains(surplus, ledger):
		return advice{keyAdvice(p.events, c.doubledCall(s.Mode, p.events)), StableKey}
	case s.Fault == Disconnect && outlivedAdvisoryLock(p.events):
		return advice{"The advisory lock ended with its session, and the job wrote through another. Take the lock on the connection that writes, " +
			"best with pg_advisory_xact_lock in the writing transaction.", AdvisoryLock}
	case surplus != nil:
		return advice{c.uniqueAdvice(end, surplus), UniqueInsert}
	case stuck != "":
		return advice{fmt.Sprintf("The Redis key %s has no TTL, so a worker that dies keeps it for ever. Set both in one command, SET key value NX PX ttl, "+
			"and guard the write with a version check, since the lock can then run out.", stuck), VersionCheck}
	case s.Fault == RedisLoss && len(p.events[0].Stored.Keys) > 0 && slices.ContainsFunc(standard.partial, p.got.equal):
		return advice{"The job relies on data that only Redis had, such as a counter. Keep that in PostgreSQL, and read it with SELECT … FOR UPDATE " +
			"in the writing transaction.", RowLock}
	case standard.callsLost(p.got) && s.Fault.interrupts():
		return advice{"The job records the work as done before it calls the provider, so a retry skips the call. Call first, with an Idempotency-Key " +
			"made of the tick and the item, and record it afterwards. If losing a call is intended, add accept: [lost].", StableKey}
	case s.Fault.interrupts() && c.skipsWork(s.Mode, p):
		return advice{"The job counts as done before all its writes have committed, so a retry skips the rest. Record the tick in PostgreSQL, in the one " +
			"transaction that has those writes. If losing a tick is intended, add accept: [lost].", RowLock}
	case s.Fault == Repeat || s.Fault == Crash || s.Fault == LostReply || s.Fault == Disconnect && p.A.Failed() || s.Mode == Same:
		return advice{"The tick's work was applied twice. In the transaction that writes, first INSERT the tick into a table where it is the primary key, " +
			"with ON CONFLICT DO NOTHING, and stop if no row was inserted.", UniqueInsert}
	}
	return advice{"A write rests on a read that was no longer true. Make it conditional: UPDATE … SET …, version = version + 1 WHERE version = the one " +
		"that was read, and roll back and fail if no row was updated. Or read with SELECT … FOR UPDATE in the writing transaction.", VersionCheck}
}

func keyAdvice(events []Event, doubled int) string {
	const fix = `an Idempotency-Key that is the same in every attempt, such as "job:tick:customer".`
	if doubled < 0 {
		return "No lock can make a call to another system happen once. Send " + fix
	}
	call := events[doubled].Request
	method, target, _ := strings.Cut(call.Text, " ")
	if target, _, _ = strings.Cut(target, " "); call.Key != "" {
		return fmt.Sprintf("Each attempt sent %s %s under another key, so the provider could not tell that they were one. Send %s", method, Shorten(target, 100), fix)
	}
	return fmt.Sprintf("No lock can make a call to another system happen once. With %s %s, send %s", method, Shorten(target, 100), fix)
}

// stuckLock is a Redis key without a TTL that a clean run would have released, or "".
func (c *checker) stuckLock(end Stored) string {
	clean := c.recordings[Different]
	for _, name := range slices.Sorted(maps.Keys(end.Keys)) {
		_, stays := clean[len(clean)-1].Stored.Keys[name]
		taken := slices.ContainsFunc(clean, func(e Event) bool { _, there := e.Stored.Keys[name]; return there })
		if end.Keys[name].TTL == 0 && taken && !stays {
			return name
		}
	}
	return ""
}

var insertedColumns = regexp.MustCompile(`(?i)\binsert into [\w."]+ ?\(([^)]*)\)`)

// uniqueAdvice names the table that got too many rows and, if the clean run shows one, a key for it.
func (c *checker) uniqueAdvice(end Stored, sources []string) string {
	const rest = "and insert with ON CONFLICT DO NOTHING. If the job writes more, do that in the same transaction, and only if the row was inserted."
	clean := c.recordings[Different]
	right := clean[len(clean)-1].Stored
	for _, table := range slices.Sorted(maps.Keys(end.Tables)) {
		if !slices.Contains(sources, table) {
			continue
		}
		if key := c.uniqueKey(table, right.Tables[table]); key != nil {
			return fmt.Sprintf("Let PostgreSQL refuse the second row: ALTER TABLE %s ADD UNIQUE (%s), %s", table, strings.Join(key, ", "), rest)
		}
		return fmt.Sprintf("Let PostgreSQL refuse the second row: give %s a unique key that names the tick and the item, %s", table, rest)
	}
	return "Let PostgreSQL refuse the second row: add a unique key that names the tick and the item, " + rest
}

// uniqueKey is the column that holds the tick, after the first other one of the INSERT that names an item.
func (c *checker) uniqueKey(table string, rows []string) []string {
	var columns []string
	for _, step := range c.steps {
		if match := insertedColumns.FindStringSubmatch(step.Text); match != nil && (Request{Server: Postgres, Text: match[0]}).mentions(table) {
			columns = strings.FieldsFunc(match[1], func(r rune) bool { return r == ',' || r == ' ' })
		}
	}
	values := func(names ...string) map[string]bool {
		distinct := map[string]bool{}
		for _, row := range rows {
			all, key := columnsOf(row), ""
			for _, name := range names {
				key += all[strings.Trim(name, `"`)] + Null
			}
			distinct[key] = true
		}
		return distinct
	}
	at := slices.IndexFunc(columns, func(name string) bool { return values(name)[c.file.Ticks[0]+Null] })
	if at < 0 {
		return nil
	}
	for _, other := range columns {
		// An amount names no item. A value that is new in every row, such as a random id, would let the second row in.
		_, notNumber := strconv.ParseFloat(columnsOf(rows[0])[strings.Trim(other, `"`)], 64)
		names := notNumber != nil || strings.HasSuffix(strings.ToLower(strings.Trim(other, `"`)), "id")
		if other != columns[at] && names && len(values(other, columns[at])) == len(rows) && len(values(other)) < len(rows) {
			return []string{other, columns[at]}
		}
	}
	if len(values(columns[at])) == len(rows) {
		return columns[at : at+1]
	}
	return nil
}
