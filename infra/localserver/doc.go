// Package localserver finds or installs real PostgreSQL and Redis and runs
// them privately, so that the lab and the tests need only Go.
//
// It is not API: it serves this module's command and tests, and may change in
// any release. It runs on Linux and macOS.
//
// The servers open no TCP port. Each listens on a Unix socket in a directory
// that other users cannot enter, and each has a watchdog that ends it when
// this process ends, however that happens. docs/lab/local-servers.md has the
// search order and the files that are kept.
package localserver
