// Package engine runs a job so that a worker that was paused, partitioned or
// replaced cannot overwrite newer work. It imports no driver, and it is not API.
//
// # Who decides what
//
// Redis decides who may try. PostgreSQL decides whose write lands. A provider
// decides whether an effect happened. None of them is asked another's question:
// in particular, holding a lease never proves that a write is current, because
// a worker can stop for any length of time between any two instructions.
//
// # One execution
//
//  1. Leader lease, by job and tenant. It keeps replicas from doing the same work
//     at once. Its owner is random and is never compared for order.
//  2. Resource lease, by conflict key, with a token from a counter that outlives
//     the lease. Different jobs that touch the same data meet here.
//  3. Claim. Before the job reads anything, PostgreSQL checks its authority and
//     stores (token, owner) on the resource, if the token is above the claimed one.
//  4. Work, outside any transaction, while both leases are renewed.
//  5. Commit. One transaction holds the job's statements, the authority recheck,
//     the conditional update of the fence, the tick's record and the outbox.
//  6. Release, in reverse order.
//  7. Effects. A [Relay] delivers them later, outside any transaction.
//
// # Why a claim as well as a fence
//
// The rule "incoming token > last accepted" orders writes but not reads. A (41)
// and B (42) can both read 0 and then commit in token order, and A's update is
// lost. B's claim shuts A out before B reads, so whatever B reads stays current
// for as long as B's own claim stands.
//
// # What became of a tick
//
// Each tick, trigger key or request has one record, with at most one outcome. The
// transaction that decides the outcome writes it: the commit, the last failure, or
// the advance of a [Cursor] past ticks that were missed. They all lock that record or
// its entry in the [TickQueue], so they cannot disagree, and a [Scheduler] needs no
// memory of its own. A replica that froze finds that its entry has moved on.
//
// # When something fails
//
//   - A worker freezes past its lease: a successor claims, and the commit is refused.
//   - Redis loses its counter: a claim is refused although the lease is held. The
//     worker raises the counter above PostgreSQL's floor and claims once more. A
//     token issued twice is harmless, because the commit compares the owner too.
//   - The reply to COMMIT is lost: the worker revokes its own claim, so that a
//     commit still on its way cannot land, and only then asks whether it did.
//   - A provider's reply is lost: the outcome is stored as unknown and looked up
//     under the same operation id. It is resent only where that cannot duplicate it.
//
// # Not promised
//
// Work may run more than once; only its commit is once. A worker whose lease has
// expired still commits if nobody has claimed since. Writes and calls made
// outside [Run.Commit] are not fenced. A provider that can neither deduplicate
// nor be asked cannot get exactly-once.
package engine
