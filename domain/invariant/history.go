// Package invariant judges a recorded history. It is pure: it knows neither
// the servers nor which safeguards were on. It is not API.
package invariant

import (
	"fmt"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// History is what happened, and what the servers hold afterwards.
type History struct {
	Executions []Execution
	Effects    []Effect
}

// Moment places an event in the history. The zero Moment is "never".
type Moment struct {
	Order int // among all events, from 1
	Step  int
}

// Happened reports whether there was such an event.
func (m Moment) Happened() bool { return m.Order > 0 }

// Before reports whether both happened, and m first.
func (m Moment) Before(other Moment) bool { return m.Happened() && m.Order < other.Order }

// Execution is one worker's attempt.
type Execution struct {
	Worker   string
	Request  string // what the worker was asked to do; its retries share it
	Resource string // the business data, whatever key was locked
	Token    engine.Token
	Fresh    bool // it began with current authority, after every lease had expired

	Began, Acquired, Claimed, Read, Committed, Refused, Ended Moment

	Reason    engine.Reason // of the refusal, by Redis or PostgreSQL
	LeaseHeld bool          // at the refusal

	Believed engine.Authority
	Epoch    int64     // read at the claim
	Current  Authority // at the commit or refusal

	Stored Stored
}

// Stored says which parts of an execution's commit are in PostgreSQL.
type Stored struct {
	Business, Checkpoint, Execution bool
	EffectsAsked, EffectsStored     int
}

// Authority is the content of the authority tables.
type Authority struct {
	Active           bool
	Revision         int64
	Home             string
	RegionEpoch      int64
	MinWriter        int
	CheckpointSchema int
	Epoch            int64
}

// Lapse says what authority the execution lacked when it ended, or "".
func (e Execution) Lapse() string {
	was, now := e.Believed, e.Current
	switch {
	case was.Tenant != "" && !now.Active:
		return fmt.Sprintf("%s had been removed (revision %d, not %d)", was.Tenant, now.Revision, was.Revision)
	case was.Tenant != "" && was.Revision != now.Revision:
		return fmt.Sprintf("the membership of %s was at revision %d, not %d", was.Tenant, now.Revision, was.Revision)
	case was.Region != "" && (was.Region != now.Home || was.RegionEpoch != now.RegionEpoch):
		return fmt.Sprintf("the write home was %s at epoch %d, not %s at epoch %d", now.Home, now.RegionEpoch, was.Region, was.RegionEpoch)
	case was.Version != 0 && was.Version < now.MinWriter:
		return fmt.Sprintf("the minimum writer was v%d, above its v%d", now.MinWriter, was.Version)
	case was.Version > now.CheckpointSchema:
		return fmt.Sprintf("the checkpoint schema was v%d, below its v%d", now.CheckpointSchema, was.Version)
	case e.Claimed.Happened() && e.Epoch != now.Epoch:
		return fmt.Sprintf("the namespace epoch was %d, not %d", now.Epoch, e.Epoch)
	}
	return ""
}

// Effect is one business operation, under however many ids it was sent.
type Effect struct {
	Key       string
	Committed Moment             // of the first commit that asked for it
	Applied   []Moment           // from the provider's ledger
	State     engine.EffectState // "" if it is not in the outbox
	Answered  Moment             // when a relay last stored an outcome
	InMemory  bool               // a live worker has yet to send it by itself
	Lost      Moment             // when the last such worker ended
	Drained   Moment             // when every wait last ran out, and a relay worked until nothing was due
}
