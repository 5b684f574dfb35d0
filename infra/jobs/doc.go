// Package jobs runs scheduled work on any number of replicas, so that each tick
// commits at most once and a replica that was frozen or cut off cannot overwrite
// newer work.
//
// Call [Migrate] once, build a [Client] with [New], and call [Client.Run] on every
// replica. A [Job] reads and computes in its Work, then writes in [Run.Commit].
// Calls to other systems go through [Tx.Enqueue], and a [Provider] makes them
// after the commit has landed.
//
// # Not promised
//
// Work may run more than once for a tick; only its commit is once. Nothing that it
// does outside the commit is fenced. A provider that can neither deduplicate nor be
// asked cannot get exactly-once: an effect whose reply is lost waits for an operator.
package jobs
