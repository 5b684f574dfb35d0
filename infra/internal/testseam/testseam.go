// Package testseam is how jobstest gets a client that needs no Redis, without adding to the API of package jobs.
package testseam

import (
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// NoRedis is passed to jobs.New in place of a Redis client. The client that
// it gives can trigger its jobs, and lets them enqueue for any provider.
type NoRedis struct {
	redis.UniversalClient // nil
	// Adapt is called before the first execution, and must replace the leases.
	Adapt func(*engine.Coordinator[*postgres.Tx])
}
