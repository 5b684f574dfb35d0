package topologytest

import (
	"testing"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest/topology"
)

// The promoted replica has missed the last leases and tokens, so it issues them again.
func TestSentinelPromotesAReplicaThatLags(t *testing.T) {
	t.Parallel()
	group := topology.Redis(t).StartSentinel()
	s := newService(t, newDatabase(t), group.NewClient)
	load := s.startLoad()

	early, late, kept := jobs.Job{Name: "early", Resource: "early"}, jobs.Job{Name: "late", Resource: "late"}, jobs.Job{Name: "kept", Resource: "kept"}
	other := s.newReplica(forever, early, late, kept)
	other.commit(early, "first")
	other.commit(late, "first")
	survivor := s.freeze(kept, "survivor", forever, beforeCommit)
	group.CutReplication()
	claimed := s.freeze(early, "stale", forever, beforeCommit)
	unclaimed := s.freeze(late, "stale", forever, beforeClaim)
	group.FailOver()

	// The first holder of the token has claimed it. The second is refused, heals the counter and takes over.
	result := other.commit(early, "successor")
	et.Want(t, "the token that the new master issued", other.wire.issued.Load(), claimed.wire.issued.Load())
	et.Want(t, "the healed token", result.Token, claimed.wire.issued.Load()+1)
	claimed.wantRefused()

	// The second holder claims it first, and both are awake with the same token.
	twin := s.freeze(late, "twin", forever, beforeCommit)
	unclaimed.wantRefused()
	et.Want(t, "the twin's result", twin.thaw(), jobs.Result{State: jobs.Committed, Token: unclaimed.wire.issued.Load()})

	// A lease that had been replicated still holds.
	result, _ = other.Trigger(t.Context(), kept.Name, "too soon")
	et.Want(t, "a contender's reason", result.Reason, jobs.LeaderContended)
	et.Want(t, "the survivor's state", survivor.thaw().State, jobs.Committed)

	load.awaitProgress()
	load.end()
}
