package scenario

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/invariant"
)

// Tenant is the one tenant of every scenario.
const Tenant = "tenant-a"

// Scenario is a script, and the world in which it starts.
type Scenario struct {
	Name, Title, Story string
	Without            []Safeguard // what its UNSAFE side leaves out
	FirstToken         engine.Token
	Seed               int64 // of the owners

	Resource    string // the one whose summary is reported
	Revision    int64  // of the tenant's membership
	Home        string
	RegionEpoch int64
	Provider    ProviderKind

	Workers []Worker
	Moves   []Move
	Bounds  Bounds // of its exploration

	// Packed is the whole file in a form that fits a link. It is set only for a scenario that is in no catalog.
	Packed string
}

// ProviderKind is what the lab's provider is able to do.
type ProviderKind string

// A careful provider deduplicates and can be asked. A blind one does neither.
const (
	CarefulProvider ProviderKind = "careful"
	BlindProvider   ProviderKind = "blind"
)

// Worker is a replica with one request to carry out.
type Worker struct {
	Name     string
	Job      string
	Key      string // its tick or trigger
	Resource string
	Region   string
	Version  int
	Write    Write
	Effect   string // the business key of the effect that it asks for, if any
}

// Request names what the worker was asked to do, however often it tries. Two
// workers have the same one only if they have the same job and the same key.
func (w Worker) Request() string {
	if strings.Contains(w.Job+w.Key, " ") {
		return fmt.Sprintf("%q %q", w.Job, w.Key)
	}
	return w.Job + " " + w.Key
}

// Write is what a job makes of the value that it read. The zero Write keeps it.
type Write struct {
	Kind   WriteKind
	Amount int64
}

// WriteKind is the arithmetic of a Write.
type WriteKind string

// The kinds of write.
const (
	Add      WriteKind = "add"
	Set      WriteKind = "set"
	SetToken WriteKind = "token"
)

// Apply returns the value to store.
func (w Write) Apply(read int64, token engine.Token) int64 {
	switch w.Kind {
	case Set:
		return w.Amount
	case SetToken:
		return int64(token)
	default:
		return read + w.Amount
	}
}

// Worker finds a worker by its name in any letter case.
func (s *Scenario) Worker(name string) (Worker, bool) {
	if name == FreshName {
		return Worker{Name: FreshName, Job: s.Workers[0].Job, Resource: s.Resource}, true
	}
	i := slices.IndexFunc(s.Workers, func(w Worker) bool { return strings.EqualFold(w.Name, name) })
	if i < 0 {
		return Worker{}, false
	}
	return s.Workers[i], true
}

// RequestOf is what the engine is asked on the worker's behalf. A worker reads the region epoch when it starts.
func (s *Scenario) RequestOf(w Worker, regionEpoch int64) engine.Request {
	return engine.Request{Job: w.Job, Key: w.Key, Resource: w.Resource, Authority: engine.Authority{
		Tenant: Tenant, Revision: s.Revision, Region: w.Region, RegionEpoch: regionEpoch, Version: w.Version,
	}}
}

// HasEffects reports whether any worker asks for an effect.
func (s *Scenario) HasEffects() bool {
	return slices.ContainsFunc(s.Workers, func(w Worker) bool { return w.Effect != "" })
}

// CountsEffects reports whether the summary is the number of applied effects,
// as it is when the workers ask for effects and change no value.
func (s *Scenario) CountsEffects() bool {
	return s.HasEffects() && !slices.ContainsFunc(s.Workers, func(w Worker) bool { return w.Write != Write{} })
}

// SummaryName says what the summary is a figure of.
func (s *Scenario) SummaryName() string {
	if s.CountsEffects() {
		return "Applied"
	}
	return "Stored"
}

// StartingAuthority is what a world's authority tables are seeded with.
func (s *Scenario) StartingAuthority() invariant.Authority {
	return invariant.Authority{Active: true, Revision: s.Revision, Home: s.Home, RegionEpoch: s.RegionEpoch, MinWriter: 1, CheckpointSchema: 1, Epoch: 1}
}

// CurrentAuthority is what a worker that starts now would be given.
func CurrentAuthority(now invariant.Authority) engine.Authority {
	return engine.Authority{Tenant: Tenant, Revision: now.Revision, Region: now.Home, RegionEpoch: now.RegionEpoch, Version: now.MinWriter}
}
