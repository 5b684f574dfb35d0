package model

import (
	"slices"
	"time"
)

// Change is what happened to a replica.
type Change int

// To the others, a replica that hangs looks like one that has died.
const (
	Started Change = iota
	Stopped
	Died
	Hung
	Woke
	Excluded // by the minimum writer
	Noticed  // of no one replica: nothing has changed for so many heartbeats that all must know how things stand
)

// ReplicaChange is a Change at a time.
type ReplicaChange struct {
	At      time.Time
	Change  Change
	Replica string
	Release *Release // of one that has started
}

// period is a time in which one of releases decides the schedules.
type period struct {
	from     time.Time
	releases []*Release
}

// Lineup follows which release decides the schedules: that of the running replica that started last. A start
// takes effect at once. Anything else does so only once a heartbeat finds it, so until then there are several candidates.
type Lineup struct {
	members []member // the newest first
	periods []period
}

type member struct {
	name             string
	release          *Release
	silent, expelled bool
	excluded         bool // that too is known only from its next heartbeat, or its silence
}

// Apply takes the changes in order.
func (l *Lineup) Apply(c ReplicaChange) {
	at := slices.IndexFunc(l.members, func(m member) bool { return m.name == c.Replica })
	candidates := slices.Clone(l.Candidates())
	switch {
	case c.Change == Started:
		l.members, candidates = slices.Insert(l.members, 0, member{name: c.Replica, release: c.Release}), nil
	case c.Change == Noticed && slices.ContainsFunc(l.members, func(m member) bool { return !m.silent }):
		for i, m := range l.members {
			l.members[i].expelled = m.silent
		}
		candidates = nil
	case at < 0:
	case c.Change == Excluded:
		l.members[at].silent, l.members[at].excluded = true, true
	case c.Change == Stopped:
		l.members = slices.Delete(l.members, at, at+1)
	case c.Change == Died, c.Change == Hung:
		l.members[at].silent = true
	case c.Change == Woke && !l.members[at].excluded:
		l.members[at].silent, l.members[at].expelled = false, false
	}
	for _, m := range l.members {
		if !m.expelled && !slices.Contains(candidates, m.release) {
			candidates = append(candidates, m.release)
		}
		// Until its first heartbeat, one that has woken may still count as gone.
		if !m.silent && (c.Change != Woke || m.name != c.Replica) {
			break
		}
	}
	l.periods = append(l.periods, period{c.At, candidates})
}

// Candidates are the releases that may be deciding now.
func (l *Lineup) Candidates() []*Release {
	if len(l.periods) == 0 {
		return nil
	}
	return l.periods[len(l.periods)-1].releases
}

// during returns the releases that may have been deciding at some time between from and to.
func (l *Lineup) during(from, to time.Time) (releases []*Release) {
	for i, p := range l.periods {
		if !p.from.After(to) && (i+1 == len(l.periods) || !l.periods[i+1].from.Before(from)) {
			releases = append(releases, p.releases...)
		}
	}
	return releases
}

// wasEver reports whether a switch, which begins off, was in a position at some time between from and to.
func wasEver(switches []Switch, name string, position bool, from, to time.Time) bool {
	on := false
	for _, s := range switches {
		switch {
		case s.Name != name || s.At.After(to):
		case s.At.Before(from):
			on = s.On
		case s.On == position:
			return true
		}
	}
	return on == position
}
