// Package check decides whether a job is safe, from what the job does under faults. It is not API.
//
// The job is any program that runs one tick and exits. A [Rig] runs it as two workers behind
// proxies, and records what they send and store. This package says what to run, and judges:
//
//  1. Clean runs give the right result, the fields to mask, and the job's steps.
//  2. Each [Schedule] puts one fault at one step. Recovery follows, as a scheduler's retries would.
//  3. A wrong result becomes a [Finding] only if it replays, and a clean run is still right afterwards.
//
// A false alarm is worse than a miss. Whatever could be the check's own doing is a doubt, which
// makes the verdict INCONCLUSIVE and says what to change. docs/lab/check.md has the rules.
package check
