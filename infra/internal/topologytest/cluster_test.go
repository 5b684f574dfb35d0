package topologytest

import (
	"testing"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest/topology"
)

func TestClusterOfThreeIsResharded(t *testing.T) {
	t.Parallel()
	cluster := topology.Redis(t).StartCluster()
	s := newService(t, newDatabase(t), cluster.NewClient)
	load := s.startLoad()
	holders := map[*topology.Node]bool{}
	for _, job := range loadJobs() {
		holders[cluster.Holder(s.keys().CounterKey(job.Resource))] = true
	}
	for _, n := range cluster.Nodes {
		et.Want(t, "a counter on "+n.Addr, holders[n], true)
	}
	s.overrun()

	// A held lease moves with its slot, and is released where it has gone, by a script that is not cached there.
	job := jobs.Job{Name: "moved", Resource: "moved"}
	rival := jobs.Job{Name: "rival", Resource: job.Resource}
	held, contender := s.freeze(job, "held", forever, beforeCommit), s.newReplica(forever, rival)
	wantContended := func() {
		result, _ := contender.Trigger(t.Context(), rival.Name, "too soon")
		et.Want(t, "a contender's reason", result.Reason, jobs.FenceContended)
	}
	for _, key := range s.leaseKeys(job) {
		to := cluster.Migrate(key, wantContended)
		et.Want(t, "the node with "+key, cluster.Holder(key), to)
	}
	wantContended()
	cluster.Migrate(s.keys().CounterKey(loadJobs()[0].Resource), func() {})
	load.awaitProgress()
	flushScripts(cluster)
	load.awaitProgress()
	load.stopReplicas()

	flushScripts(cluster) // with nobody left to load them again
	result := held.thaw()
	et.Want(t, "the holder's state", result.State, jobs.Committed)
	for _, key := range s.leaseKeys(job) {
		et.Want(t, "the node with "+key, cluster.Holder(key), nil)
	}
	et.Want(t, "the next token", contender.commit(rival, "next").Token, result.Token+1)
	load.end()
}

func TestClusterReplacesADeadMaster(t *testing.T) {
	t.Parallel()
	cluster := topology.Redis(t).StartCluster()
	s := newService(t, newDatabase(t), cluster.NewClient)
	load := s.startLoad()

	counter := s.keys().CounterKey(loadJobs()[0].Resource)
	promoted := cluster.FailOver(cluster.Holder(counter))
	load.awaitProgress()
	et.Want(t, "the node with the counter", cluster.Holder(counter), promoted)
	load.end()
}

func flushScripts(cluster *topology.Cluster) {
	for _, n := range cluster.Nodes {
		n.Do("SCRIPT", "FLUSH", "SYNC")
	}
}
