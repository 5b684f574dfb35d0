// Package clienttest finds the clients in other languages that tests run through the proxies. It
// is for this module's tests only.
package clienttest

import (
	"os"
	"testing"
)

// Env is the variables under which psql, redis-cli, java, python3 and node find their libraries.
// The test is skipped unless JOBSAFETY_TEST_CLIENTS names a folder with psql and redis-cli.
// NODE_PATH must then have pg and ioredis. The other libraries are Debian's; .ci/run lists them.
func Env(t testing.TB) []string {
	bin := os.Getenv("JOBSAFETY_TEST_CLIENTS")
	if bin == "" {
		t.Skip("set JOBSAFETY_TEST_CLIENTS to run clients in other languages")
	}
	// Debian's Python comes before any other, since only it has Debian's libraries.
	return []string{"PATH=" + bin + ":/usr/bin:" + os.Getenv("PATH"), "NODE_PATH=" + os.Getenv("NODE_PATH")}
}
