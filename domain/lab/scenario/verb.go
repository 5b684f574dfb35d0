package scenario

import (
	"slices"

	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/trace"
)

// Verb is the kind of a move. The table below defines each verb for the domain,
// and a table in the sandbox says when it is possible and what it does.
type Verb string

// The verbs. Time passes only through Expire, ExpireEffects and CheckProgress.
const (
	RunTo           Verb = "run"
	Retry           Verb = "retry"
	Freeze          Verb = "freeze"
	Crash           Verb = "crash"
	Expire          Verb = "expire"
	LoseCounter     Verb = "lose-counter"
	DropReply       Verb = "drop-reply"
	DropCommitReply Verb = "drop-commit-reply"
	ExpireEffects   Verb = "expire-effects"
	RemoveTenant    Verb = "remove-tenant"
	MoveRegion      Verb = "move-region"
	RaiseSchema     Verb = "raise-schema"
	RaiseWriter     Verb = "raise-writer"
	AdvanceEpoch    Verb = "advance-epoch"
	CheckProgress   Verb = "check-progress"
)

// Class says how a search treats a script's move.
type Class string

// The classes.
const (
	Ordering Class = "ordering"  // it only orders calls, and a search makes its own orders
	FollowUp Class = "follow-up" // it happens in every schedule in which it becomes possible
	Fault    Class = "fault"     // it may happen at any point, or never
)

// operand is what follows a verb.
type operand string

const (
	nothing      operand = ""
	aWorker      operand = " WORKER"
	aDestination operand = " WORKER [to POINT]"
	aRegion      operand = " REGION"
	aVersion     operand = " VERSION"
)

type verbDefinition struct {
	verb    Verb
	operand operand
	relay   bool // the relay can be its subject too
	class   Class
	role    trace.Role
	caption string // the default; %s is the operand
	// offer gives the operand with which free play offers the verb, if it needs more than an actor.
	offer func(invariant.Authority) Move
}

var verbs = []verbDefinition{
	{RunTo, aDestination, true, Ordering, trace.Coordination, "%s runs", nil},
	{Retry, aDestination, false, FollowUp, trace.Coordination, "%s retries",
		func(invariant.Authority) Move { return Move{To: Leased} }},
	{Freeze, aWorker, true, Ordering, trace.Coordination, "%s freezes", nil},
	{Expire, aWorker, false, Fault, trace.Coordination, "%s's leases expire", nil},
	{Crash, aWorker, true, Fault, trace.Coordination, "%s crashes", nil},
	{LoseCounter, nothing, false, Fault, trace.Coordination, "Redis loses its counters and leases", nil},
	{DropCommitReply, nothing, false, Fault, trace.Database, "The reply to the next COMMIT will be lost", nil},
	{DropReply, nothing, false, Fault, trace.Provider, "The provider's next reply will be lost", nil},
	{ExpireEffects, nothing, false, FollowUp, trace.Provider, "The outbox's waits run out", nil},
	{RemoveTenant, nothing, false, Fault, trace.Database, "The tenant is removed", nil},
	{MoveRegion, aRegion, false, Fault, trace.Database, "The write home moves to %s",
		func(now invariant.Authority) Move { return Move{Region: otherRegion(now.Home)} }},
	{RaiseSchema, aVersion, false, Fault, trace.Database, "The checkpoint schema goes to %s",
		func(now invariant.Authority) Move { return Move{Version: now.CheckpointSchema + 1} }},
	{RaiseWriter, aVersion, false, Fault, trace.Database, "The minimum writer goes to %s",
		func(now invariant.Authority) Move { return Move{Version: now.MinWriter + 1} }},
	{AdvanceEpoch, nothing, false, Fault, trace.Database, "The namespace epoch is advanced", nil},
	{CheckProgress, nothing, false, Fault, trace.Database, "All leases expire, and a fresh worker tries", nil},
}

func otherRegion(home string) string {
	if home == "region-b" {
		return defaultHome
	}
	return "region-b"
}

// Verbs lists all of them.
func Verbs() []Verb {
	all := make([]Verb, len(verbs))
	for i, d := range verbs {
		all[i] = d.verb
	}
	return all
}

func (v Verb) definition() verbDefinition {
	return verbs[slices.IndexFunc(verbs, func(d verbDefinition) bool { return d.verb == v })]
}

// Role is the server that a move of this kind is mainly about.
func (v Verb) Role() trace.Role { return v.definition().role }

// Class says how a search treats a move of this kind.
func (v Verb) Class() Class { return v.definition().class }

// MoveUsages shows how each kind of move is written.
func MoveUsages() []string {
	usages := make([]string, len(verbs))
	for i, d := range verbs {
		usages[i] = string(d.verb) + string(d.operand)
	}
	return usages
}

// Actors lists who can be the subject of verb.
func (s *Scenario) Actors(verb Verb) []string {
	var names []string
	for _, w := range s.Workers {
		names = append(names, w.Name)
	}
	if s.HasEffects() && verb.definition().relay {
		names = append(names, RelayName)
	}
	return names
}

// Candidates lists one move of each kind for each subject, possible or not: first
// each actor's, then those without an actor. at says where an actor is parked.
func (s *Scenario) Candidates(now invariant.Authority, at func(actor string) Point) []Move {
	var moves []Move
	for _, actor := range append(s.Actors(RunTo), "") {
		for _, d := range verbs {
			subjects := []string{""}
			if d.operand == aWorker || d.operand == aDestination {
				subjects = s.Actors(d.verb)
			}
			if !slices.Contains(subjects, actor) || d.role == trace.Provider && !s.HasEffects() {
				continue
			}
			var move Move
			if d.offer != nil {
				move = d.offer(now)
			}
			if move.Verb, move.Actor = d.verb, actor; d.verb == RunTo {
				move = Proceed(actor, at(actor), MainPoints)
			}
			moves = append(moves, move)
		}
	}
	return moves
}

// Proceed is the move that takes an actor to the next of a worker's points. The relay has points of its own.
func Proceed(actor string, at Point, points []Point) Move {
	if actor == RelayName {
		points = RelayPoints
	}
	return Move{Verb: RunTo, Actor: actor, To: at.Next(points)}
}
