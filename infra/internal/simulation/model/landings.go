package model

import (
	"slices"
	"strings"
	"time"
)

// judgeLandings looks at the business rows alone.
func (j *judge) judgeLandings() {
	added := map[string]int{}
	for _, l := range j.Landings {
		added[l.Account]++
		j.judgePermission(l)
	}
	for account, want := range added {
		if got := j.Balances[account]; got != want {
			j.breach(NoLostUpdate, "%d commits added 1 to %s, and it holds %d", want, account, got)
		}
	}
	for _, landings := range j.landings {
		j.judgeOrder(landings)
	}
	for _, c := range j.Calls {
		if c.Committed && !j.completed(c.Unit) {
			j.breach(TrueOutcome, "the caller was told that %s had committed, and it has not", c.Unit)
		}
	}
}

// judgeOrder takes the landings of one unit.
func (j *judge) judgeOrder(landings []Landing) {
	before := Landing{Part: -1}
	for _, l := range landings {
		switch {
		case before.Part >= 0 && l.Part == 0 && !isTick(l.Key) && l.At.Sub(before.At) >= before.Keep:
			j.Seen["keys that acted again after KeepKeys"]++
		case l.Part != before.Part+1:
			j.breach(OnceOnly, "part %d of %s landed after part %d", l.Part, l.Unit, before.Part)
		case l.Part > 0 && !l.Tick.Equal(before.Tick):
			j.breach(TrueOutcome, "the parts of %s ran for different times", l.Unit)
		case l.Version < before.Version:
			j.breach(Permitted, "version %d resumed %s from a checkpoint of version %d", l.Version, l.Unit, before.Version)
		}
		before = l
	}
}

func (j *judge) judgePermission(l Landing) {
	if l.Tenant != "" && !wasEver(j.Tenants, l.Tenant, true, l.At, l.At) {
		j.breach(Permitted, "%s landed while its tenant was off", l.Unit)
	}
	if isTick(l.Key) && !j.askedFor(l.Unit) && !wasEver(j.Pauses, l.Job, false, l.Tick, l.At) {
		j.breach(Permitted, "%s fell due and landed within one pause", l.Unit)
	}
	for _, floor := range j.Floors {
		if l.At.After(floor.At) && l.Version != 0 && l.Version < floor.Version {
			j.breach(Permitted, "version %d wrote %s after the minimum writer became %d", l.Version, l.Unit, floor.Version)
		}
	}
}

func isTick(key string) bool { return strings.HasPrefix(key, "tick:") }

// completed reports whether the unit's last part has landed.
func (j *judge) completed(u Unit) bool {
	_, found := j.completion(u, j.End)
	return found
}

// completion is the latest landing of the unit's last part, up to a time.
func (j *judge) completion(u Unit, by time.Time) (Landing, bool) {
	for _, l := range slices.Backward(j.landings[u]) {
		if l.Part == j.Policies[u.Job].Parts-1 && !l.At.After(by) {
			return l, true
		}
	}
	return Landing{}, false
}

func (j *judge) askedFor(u Unit) bool {
	return slices.ContainsFunc(j.Calls, func(c Call) bool { return c.Unit == u })
}
