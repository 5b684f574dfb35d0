// Package peers puts the engine beside redsync, River and DBOS: for speed in its
// benchmarks, and with a frozen holder in its tests. It is a module of its own,
// so that users of infra/jobs inherit none of them. It is not API.
package peers
