package topologytest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
	"github.com/jobsafety/jobsafety/infra/servertest/topology"
)

func onOneServer(t *testing.T, site *topology.Site, config ...string) (*service, *topology.Node) {
	node := site.Start(config...)
	return newService(t, newDatabase(t), func() redis.UniversalClient {
		return redis.NewClient(&redis.Options{Addr: node.Addr, Password: site.Password})
	}), node
}

// takeOverWithTheSameToken commits job after Redis has lost the lease and the counter of its only execution.
func (s *service) takeOverWithTheSameToken(job jobs.Job, stale *holder) {
	s.t.Helper()
	successor := s.newReplica(forever, job)
	result := successor.commit(job, "successor")
	et.Want(s.t, "the token issued after the loss", successor.wire.issued.Load(), stale.wire.issued.Load())
	et.Want(s.t, "the healed token", result.Token, stale.wire.issued.Load()+1)
	stale.wantRefused()
}

func TestValkeyLosesItsData(t *testing.T) {
	t.Parallel()
	s, node := onOneServer(t, topology.Valkey(t))
	et.Want(t, "the server", node.Info("Server", "server_name"), "valkey")
	load := s.startLoad()
	s.overrun()

	job := jobs.Job{Name: "flushed", Resource: "flushed"}
	stale := s.freeze(job, "stale", forever, beforeCommit)
	node.Do("FLUSHALL")
	s.takeOverWithTheSameToken(job, stale)
	load.awaitProgress()
	load.end()
}

func TestRedisEvictsALeaseAndItsCounter(t *testing.T) {
	t.Parallel()
	s, node := onOneServer(t, topology.Redis(t), "maxmemory 8mb", "maxmemory-policy allkeys-random")
	job := jobs.Job{Name: "evicted", Resource: "evicted"}
	stale := s.freeze(job, "stale", forever, beforeCommit)

	keys, filler, n := append(s.leaseKeys(job), s.keys().CounterKey(job.Resource)), strings.Repeat("x", 256<<10), 0
	servertest.Eventually(t, "the keys to be evicted", func() bool {
		n++
		node.Do("SET", fmt.Sprint("cached:", n), filler)
		left, err := node.Admin.Exists(t.Context(), keys...).Result()
		return err == nil && left == 0
	})
	node.Do("CONFIG", "SET", "maxmemory", 0) // the successor's keys are to stay
	s.takeOverWithTheSameToken(job, stale)
	s.audit()
}
