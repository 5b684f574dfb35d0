// Package glossary defines the terms of the pages, and explains each where a page first uses it.
package glossary

import (
	"strings"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Term is a word that a newcomer cannot be expected to know.
type Term struct {
	Name     string
	Meaning  string // one short sentence, for the note on a page
	Detail   string // what the glossary adds
	Scenario string // the built-in scenario that shows it, or ""
	Synonym  string // another name that pages use, or ""
}

// Group is a part of the glossary.
type Group struct {
	Title string
	Terms []Term
}

// Anchor is the id of a name's entry in the glossary.
func Anchor(name string) string {
	return strings.NewReplacer(" ", "-", "_", "-").Replace(strings.ToLower(name))
}

// Groups are in the order of reading: as far as possible, a term needs only those before it.
var Groups = []Group{
	{"Jobs", []Term{
		{Name: "replica", Meaning: "One of several running copies of your service."},
		{Name: "worker", Meaning: "A copy of your service while it runs a job.", Detail: "The scenarios call them A and B."},
		{Name: "tick", Meaning: "One scheduled time of a job, such as today at 02:00.", Scenario: "DUPLICATE_TICK",
			Detail: "PostgreSQL keeps one record for each tick, and the commit marks it done. That is why a tick commits only once."},
		{Name: "trigger", Meaning: "A request to run a job now, outside its schedule.", Scenario: "LOST_COMMIT_REPLY",
			Detail: "The caller gives it a key. A key commits only once, so a trigger can be repeated safely."},
		{Name: "execution", Meaning: "One worker's attempt at one run of a job.", Detail: "It commits, or it ends with a reason code."},
		{Name: "resource", Meaning: "The data that a job changes, such as one month's summary.", Scenario: "CROSS_JOB_COLLISION"},
		{Name: "conflict key", Meaning: "The name of the data that a job changes. Jobs with the same key take turns.", Scenario: "CROSS_JOB_COLLISION"},
		{Name: "batch", Meaning: "One of several commits of a long job.", Detail: "Each batch is fenced like a whole commit."},
		{Name: "checkpoint", Meaning: "The stored note of how far a run has come, and whether it is done.", Detail: "It is part of the tick's record."},
	}},
	{"Taking turns", []Term{
		{Name: "leader election", Meaning: "A way for copies of a service to agree on the one that may run a job.", Scenario: "LEASE_OVERRUN"},
		{Name: "lease", Meaning: "A lock in Redis that expires unless its holder renews it.", Scenario: "LEASE_OVERRUN",
			Detail: "Expiry lets another worker take over from one that has died. It does not stop one that was only slow."},
		{Name: "leader lease", Meaning: "The expiring lock on a job. Taking it is the election.", Scenario: "DUPLICATE_TICK",
			Detail: "It keeps replicas from running a job at the same time, but not from running it one after the other."},
		{Name: "resource lease", Meaning: "The expiring lock on the data that a job changes.", Scenario: "CROSS_JOB_COLLISION", Detail: "Each one comes with a new token."},
		{Name: "owner", Meaning: "The random value that says who holds a lock.", Scenario: "OWNER_TOKEN_AS_FENCE", Detail: "It tells workers apart, and does not say which came first."},
		{Name: "fencing token", Synonym: "token", Meaning: "A number that Redis hands out with the lock. Each later holder gets a higher one.", Scenario: "LEASE_OVERRUN",
			Detail: "A worker sends it with its write, so that the database can tell an old holder from a new one."},
		{Name: "fence", Meaning: "The last token that PostgreSQL accepted a write with. A lower one is refused.", Scenario: "LEASE_OVERRUN",
			Detail: "A write that has to pass this comparison is called fenced."},
		{Name: "claim", Meaning: "A worker's token, stored in PostgreSQL before the job reads. It shuts out older workers.", Scenario: "STALE_READ",
			Detail: "A relay also claims an effect, which reserves it for one attempt."},
		{Name: "floor", Meaning: "The highest token that PostgreSQL has seen for some data.", Scenario: "COUNTER_LOSS",
			Detail: "If Redis has lost its counter, the next lease holder raises it above the floor. That is called healing."},
	}},
	{"Who may write", []Term{
		{Name: "authority", Meaning: "The stored rules on who may write: tenant, region, version and epoch.", Scenario: "DYNAMIC_TENANT",
			Detail: "PostgreSQL checks them at the claim, and again inside the commit."},
		{Name: "tenant", Meaning: "A customer for whom a job runs separately.", Scenario: "DYNAMIC_TENANT"},
		{Name: "membership", Meaning: "Whether a customer is active, with a revision that counts its changes.", Scenario: "DYNAMIC_TENANT"},
		{Name: "write home", Meaning: "The one region whose workers may write.", Scenario: "REGION_PARTITION"},
		{Name: "minimum writer", Meaning: "The oldest version of your code that may still write.", Scenario: "MIXED_VERSION_ROLLOUT"},
		{Name: "namespace", Meaning: "A name that keeps one set of jobs and their records apart from all others."},
		{Name: "epoch", Meaning: "A stored number that an operator raises to refuse all work that began before.", Scenario: "COUNTER_LOSS",
			Detail: "The namespace has one, and so has the write home."},
	}},
	{"Calling other services", []Term{
		{Name: "provider", Meaning: "An outside service that a job calls, such as a payment API.", Scenario: "NON_FENCEABLE_EFFECT"},
		{Name: "effect", Meaning: "One call that a job wants made to an outside service, such as a charge.", Scenario: "EFFECT_IN_WORK", Detail: "No rollback can take it back."},
		{Name: "outbox", Meaning: "A table of calls still to be made, written in the same transaction as the job's data.", Scenario: "DUAL_WRITE"},
		{Name: "relay", Meaning: "The loop that makes the stored calls, after the commit.", Scenario: "NON_FENCEABLE_EFFECT"},
		{Name: "operation id", Synonym: "idempotency key", Meaning: "The id that a call keeps through every retry, so that the receiver can recognise a repeat.", Scenario: "NON_FENCEABLE_EFFECT",
			Detail: "Many APIs call it an idempotency key."},
		{Name: "receipt", Meaning: "An outside service's confirmation of a call, as stored in PostgreSQL.", Scenario: "NON_FENCEABLE_EFFECT"},
		{Name: "ledger", Meaning: "The lab provider's own list of the calls that it has applied.", Scenario: "BLIND_PROVIDER", Detail: "The lab reads it to count charges. The engine cannot."},
	}},
	{"The lab", []Term{
		{Name: "safeguard", Meaning: "One protection that the lab can remove.", Detail: "SAFE has them all. UNSAFE has naive code in place of at least one."},
		{Name: "stepper", Meaning: "The page that plays a scenario one move at a time, on real servers.", Scenario: "LEASE_OVERRUN",
			Detail: "A move is one action in a script, and a step is its numbered result."},
		{Name: "explorer", Meaning: "The search that plays a scenario's moves in other orders."},
		{Name: "invariant", Meaning: "A rule that must hold after every step.", Detail: "A run is VIOLATED if one is broken, and HELD otherwise."},
		{Name: "sandbox", Meaning: "The rows and Redis keys of one run, apart from all others."},
		{Name: "profile", Meaning: "What a server offers: lab, lab-unsafe or prod.", Detail: "It is set with --profile. Under prod the lab is off."},
		{Name: "gate", Meaning: "The two settings that a server needs before it runs anything UNSAFE.", Detail: "They are --profile lab-unsafe and --unsafe-enabled."},
	}},
	{"The states of an execution", []Term{
		{Name: string(engine.Requested), Meaning: "The worker has not taken a lease yet."},
		{Name: string(engine.LeaderAcquired), Meaning: "The worker has won the election."},
		{Name: string(engine.FenceAcquired), Meaning: "The worker holds both leases and a token, and has not claimed yet."},
		{Name: string(engine.Running), Meaning: "PostgreSQL has accepted the worker's claim, and the job is at work."},
		{Name: string(engine.Skipped), Meaning: "Another worker has the turn, or has done the work."},
		{Name: string(engine.Failed), Meaning: "A server or the job gave an error, or the worker lost its lease."},
		{Name: string(engine.Rejected), Meaning: "PostgreSQL found the worker out of date, and refused it."},
		{Name: string(engine.Committed), Meaning: "The job's write has landed."},
		{Name: string(engine.EffectPending), Meaning: "The job has committed, and a call that it stored is still to be made."},
		{Name: string(engine.ReconciliationRequired), Meaning: "The job has committed, and a call that it stored got no answer."},
		{Name: string(engine.Completed), Meaning: "The job has committed, and each call that it stored has ended."},
	}},
	{"The states of an effect", []Term{
		{Name: string(engine.EffectQueued), Meaning: "The call is stored, and waits to be sent."},
		{Name: string(engine.EffectInFlight), Meaning: "A relay is making the call."},
		{Name: string(engine.EffectUnknown), Meaning: "The call got no answer, so it may have been applied."},
		{Name: string(engine.EffectConfirmed), Meaning: "The provider has applied the call."},
		{Name: string(engine.EffectDeclined), Meaning: "The provider has refused the call."},
		{Name: string(engine.EffectInReview), Meaning: "The engine cannot settle the call safely, so it waits for a person."},
	}},
	{"Why an execution did not commit", reasonTerms()},
}

func reasonTerms() (terms []Term) {
	for _, r := range []struct {
		reason   engine.Reason
		scenario string
	}{
		{engine.LeaderContended, ""}, {engine.FenceContended, "CROSS_JOB_COLLISION"}, {engine.AlreadyDone, "DUPLICATE_TICK"},
		{engine.StaleFence, "LEASE_OVERRUN"}, {engine.StaleMembership, "DYNAMIC_TENANT"}, {engine.WrongRegion, "REGION_PARTITION"},
		{engine.IncompatibleVersion, "MIXED_VERSION_ROLLOUT"}, {engine.StaleNamespace, "COUNTER_LOSS"},
		{engine.FenceBackendFailure, ""}, {engine.DomainFailure, ""},
	} {
		terms = append(terms, Term{
			Name: string(r.reason), Meaning: ReasonInWords(r.reason), Detail: "The execution ends as " + string(r.reason.State()) + ".", Scenario: r.scenario,
		})
	}
	return terms
}

// widerReasons are the codes that cover more than their error's text says.
var widerReasons = map[engine.Reason]string{
	engine.StaleFence:          "The worker's token is too low: a newer worker has claimed the resource, or Redis has lost its counter.",
	engine.FenceBackendFailure: "Redis or PostgreSQL failed, or the worker lost its lease.",
}

// ReasonInWords is a reason code as a sentence.
func ReasonInWords(reason engine.Reason) string {
	if words, found := widerReasons[reason]; found {
		return words
	}
	_, words, _ := strings.Cut(reason.Error(), ": ")
	return strings.ToUpper(words[:1]) + words[1:] + "."
}
