package model

import (
	"slices"
	"time"
)

// The documented limits.
const (
	skipGrace     = time.Minute
	leastAttempts = 5
	requestLife   = 24 * time.Hour
)

// scheduled reports whether t was a tick of the lane at some time between from and to,
// and whether it was one throughout. They differ while the deciding release, or the tenant, changes.
func (j *judge) scheduled(lane Lane, t, from, to time.Time) (ever, always bool) {
	releases := j.lineup.during(from, to)
	always = len(releases) > 0
	for _, r := range releases {
		d, known := r.Jobs[lane.Job]
		has := known && d.PerTenant == (lane.Tenant != "") && d.Schedule.Has(t)
		ever, always = ever || has, always && has
	}
	if lane.Tenant == "" {
		return ever, always
	}
	return ever && wasEver(j.Tenants, lane.Tenant, true, from, to), always && !wasEver(j.Tenants, lane.Tenant, false, from, to)
}

// followers counts the ticks of the lane that may have fallen due after t, up to a time.
func (j *judge) followers(lane Lane, t, by time.Time) (n int) {
	for _, later := range Times(t, by) {
		if may, _ := j.scheduled(lane, later, later, later); may {
			n++
		}
	}
	return n
}

// judgeTicks compares the ticks that fell due with the stored outcomes.
func (j *judge) judgeTicks() {
	outcomes := j.outcomes()
	lanes := map[Lane]bool{}
	for job := range j.Policies {
		lanes[Lane{Job: job}] = true
		for _, s := range j.Tenants {
			lanes[Lane{job, s.Name}] = true
		}
	}
	for lane := range lanes {
		for _, t := range Times(j.Start, j.End) {
			u := Unit{lane, TickKey(t)}
			j.judgeTick(u, t, outcomes[u])
			delete(outcomes, u)
		}
	}
	for u := range outcomes {
		if !j.askedFor(u) {
			j.breach(OneOutcome, "%s has an outcome, and lies outside the service's life", u)
		}
	}
}

// outcomes lists the records that give each tick an outcome.
func (j *judge) outcomes() map[Unit][]Record {
	outcomes := map[Unit][]Record{}
	for _, r := range j.Records {
		if r.Outcome != "" && isTick(r.Key) {
			outcomes[r.Unit] = append(outcomes[r.Unit], r)
		}
		if r.Last.IsZero() {
			continue
		}
		covered, byHand := 0, 0
		for _, t := range Times(r.Tick.Add(-Grid), r.Last) {
			if u := (Unit{r.Lane, TickKey(t)}); r.Schedule.Has(t) {
				outcomes[u], covered = append(outcomes[u], r), covered+1
				if j.askedFor(u) {
					byHand++
				}
			}
		}
		if r.Count > covered || r.Count < covered-byHand {
			j.breach(TrueOutcome, "%s counts %d missed ticks, and covers %d", r.Unit, r.Count, covered)
		}
	}
	return outcomes
}

func (j *judge) judgeTick(u Unit, t time.Time, outcomes []Record) {
	may, must := j.scheduled(u.Lane, t, t, t)
	switch {
	case len(outcomes) == 0 && must:
		j.breach(OneOutcome, "%s fell due, and has no outcome", u)
	case len(outcomes) == 0:
	case j.askedFor(u): // a run by hand may add an outcome, or replace one
		j.Seen["ticks run by hand"]++
	case !may:
		j.breach(OneOutcome, "%s is %s, and never fell due", u, outcomes[0].Outcome)
	case len(outcomes) > 1:
		j.breach(OneOutcome, "%s is both %s and %s", u, outcomes[0].Outcome, outcomes[1].Outcome)
	case outcomes[0].Outcome != Committed && t.After(j.Calm):
		j.breach(Drains, "%s is %s, although nothing failed by then", u, outcomes[0].Outcome)
	case outcomes[0].Outcome == Missed && !j.mayMiss(u, t, outcomes[0].Finished):
		j.breach(NoLoss, "%s was marked as missed at %s, when it could still run", u, outcomes[0].Finished.Format(time.RFC3339))
	default:
		j.Seen["ticks "+outcomes[0].Outcome]++
	}
}

func (j *judge) mayMiss(u Unit, t, at time.Time) bool {
	_, stillScheduled := j.scheduled(u.Lane, t, t, at)
	catchUp := j.Policies[u.Job].CatchUp
	return len(j.landings[u]) == 0 &&
		(!stillScheduled || catchUp == 0 && at.Sub(t) > skipGrace || j.followers(u.Lane, t, at) >= max(catchUp, 1))
}

// judgeRecords compares each record with the business rows and with what the job did.
func (j *judge) judgeRecords() {
	for _, r := range j.Records {
		last, completed := j.completion(r.Unit, r.Finished)
		switch {
		case r.Outcome == Committed && !completed:
			j.breach(TrueOutcome, "%s is COMMITTED, and its last part has not landed", r.Unit)
		case r.Outcome == Committed && !r.Gone.IsZero() && r.Gone.Sub(last.At) < last.Keep:
			j.breach(KeysKept, "%s was to be kept for %s, and had gone after %s", r.Unit, last.Keep, r.Gone.Sub(last.At))
		case r.Outcome == GaveUp && !j.mayGiveUp(r):
			j.breach(NoLoss, "%s was given up at %s, with attempts or time left", r.Unit, r.Finished.Format(time.RFC3339))
		case r.Outcome == "" && r.Gone.IsZero() && !j.askedFor(r.Unit):
			j.breach(Drains, "%s has begun, and has no outcome", r.Unit)
		case r.Pruned:
			j.Seen["records pruned"]++
		}
	}
	for u := range j.landings {
		if j.completed(u) && !j.hasOutcome(u, Committed) {
			j.breach(TrueOutcome, "%s has landed whole, and is not COMMITTED", u)
		}
	}
	for _, c := range j.Calls {
		if c.Queued && !j.hasOutcome(c.Unit, Committed) && !j.hasOutcome(c.Unit, GaveUp) {
			j.breach(Drains, "%s was requested, and has no outcome", c.Unit)
		}
	}
}

func (j *judge) hasOutcome(u Unit, outcome string) bool {
	return slices.ContainsFunc(j.records[u], func(r Record) bool { return r.Outcome == outcome })
}

func (j *judge) mayGiveUp(r Record) bool {
	if r.Tenant != "" && wasEver(j.Tenants, r.Tenant, false, r.Tick, r.Finished) {
		return true
	}
	for _, release := range j.lineup.during(r.Tick, r.Finished) {
		if release.Jobs[r.Job].PerTenant != (r.Tenant != "") {
			return true
		}
	}
	part, failures := 0, 0 // each new checkpoint starts the count again
	for _, l := range j.landings[r.Unit] {
		if l.At.Before(r.Finished) {
			part = l.Part + 1
		}
	}
	for _, f := range j.Failures {
		if f.Unit == r.Unit && f.Permanent {
			return true
		}
		if f.Unit == r.Unit && (f.Overran || f.Part >= part%j.Policies[r.Job].Parts) {
			failures++
		}
	}
	switch limit := j.Policies[r.Job].MaxAttempts; {
	case limit > 0:
		return failures >= limit
	case !isTick(r.Key):
		return failures >= leastAttempts && r.Finished.Sub(r.Tick) >= requestLife
	default:
		return failures >= leastAttempts && j.followers(r.Lane, r.Tick, r.Finished) > 0
	}
}
