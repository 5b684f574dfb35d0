// Package frozen puts redsync, River, plain PostgreSQL and infra/jobs through one
// case: a process that holds a job is stopped past its lease, another takes over,
// and the first goes on. It has only tests; docs/library/comparison.md shows what they print.
package frozen
