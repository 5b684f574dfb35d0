package console

import (
	"fmt"
	"time"
)

// ListedReplicas is how many replicas are read. Those that have not left come first.
const ListedReplicas = 500

// Replica is one call of Run, as its heartbeat describes it.
type Replica struct {
	ID, Name       string
	Build, Release string
	Version        int
	Region         string
	StartedAt      time.Time
	SeenAt         time.Time
	BeatInterval   time.Duration
	Alive          bool   // its heartbeat is recent enough for the engine
	Gone           string // why it no longer counts; "" while it does
	Lost           bool   // its heartbeat stopped, and it did not say goodbye

	Jobs     string // the first few names
	JobCount int
	Outvoted string // the first few of its jobs for which another release's definition wins
	Running  []Claim
}

// StandsBy says why the replica may run no job under these markers, or is "".
func (r Replica) StandsBy(m Markers) string {
	switch {
	case r.Region != "" && m.HomeRegion == "":
		return fmt.Sprintf("it names the region “%s”, and no write home is set", r.Region)
	case r.Region != "" && r.Region != m.HomeRegion:
		return fmt.Sprintf("its region is “%s”, and the write home is “%s”", r.Region, m.HomeRegion)
	case r.Version != 0 && r.Version < m.MinWriter:
		return fmt.Sprintf("its version is %d, and the minimum writer is %d", r.Version, m.MinWriter)
	case r.Version > m.CheckpointSchema:
		return fmt.Sprintf("its version is %d, and the checkpoint schema is %d", r.Version, m.CheckpointSchema)
	}
	return ""
}

// Quiet reports whether a replica that still counts has skipped a heartbeat.
func (r Replica) Quiet(now time.Time) bool { return r.Alive && now.Sub(r.SeenAt) > 2*r.BeatInterval }

// Fleet is a namespace's replicas, and the markers that decide which of them run jobs.
type Fleet struct {
	Replicas []Replica
	Markers  Markers
}

// Running counts the replicas that are alive and may run jobs.
func (f Fleet) Running() int {
	return f.count(func(r Replica) bool { return r.Alive && r.StandsBy(f.Markers) == "" })
}

// StandingBy counts the replicas that are alive and may not.
func (f Fleet) StandingBy() int {
	return f.count(func(r Replica) bool { return r.Alive && r.StandsBy(f.Markers) != "" })
}

// lostFor is how long the first page reports a replica that went silent.
const lostFor = time.Hour

// Silent lists the replicas that have lately stopped beating without saying so, unless one of the same name runs again.
func (f Fleet) Silent(now time.Time) (silent []Replica) {
	accounted := map[string]bool{}
	for _, r := range f.Replicas {
		accounted[r.Name] = accounted[r.Name] || r.Alive && !r.Quiet(now)
	}
	for _, r := range f.Replicas {
		if (r.Lost || r.Quiet(now)) && now.Sub(r.SeenAt) < lostFor && !accounted[r.Name] {
			silent, accounted[r.Name] = append(silent, r), true
		}
	}
	return silent
}

func (f Fleet) count(is func(Replica) bool) (n int) {
	for _, r := range f.Replicas {
		if is(r) {
			n++
		}
	}
	return n
}
