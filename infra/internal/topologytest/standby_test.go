package topologytest

import (
	"slices"
	"testing"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
	"github.com/jobsafety/jobsafety/infra/servertest/topology"
)

// failOver also drops the connections that the test and its holders had to the primary.
func (s *service) failOver(pair topology.Pair, holders ...*holder) {
	s.t.Helper()
	pair.FailOver()
	s.pool.Reset()
	for _, h := range holders {
		h.pool.Reset()
	}
}

func (s *service) expireLeases(job jobs.Job) {
	s.t.Helper()
	rdb := s.newRedis()
	defer rdb.Close()
	et.Want(s.t, "leases that expired", rdb.Del(s.t.Context(), s.leaseKeys(job)...).Val(), 2)
}

func (p *provider) want(t *testing.T, what string, e entry, received, applied int) {
	t.Helper()
	gotReceived, gotApplied := p.ledger(e)
	et.Want(t, what+": received and applied", [2]int{gotReceived, gotApplied}, [2]int{received, applied})
}

func TestAnAsynchronousStandbyForgetsCommitsAndProvidersDoNot(t *testing.T) {
	t.Parallel()
	pair := topology.StartPair(t)
	s := newService(t, pair.URL(), plainRedis(t))
	ticking, once := jobs.Job{Name: "tick", Resource: "ledger", Cron: "@every 1s", CatchUp: 1000}, jobs.Job{Name: "refund", Resource: "refunds"}
	runUntil := func(done func() bool) {
		stop := s.newReplica(brief, ticking).run()
		servertest.Eventually(t, "a tick", done)
		stop()
		s.drain()
	}
	runUntil(func() bool { return len(s.commits()) > 0 })
	kept := s.commits()

	pair.CutReplication()
	runUntil(func() bool { return len(s.commits()) > len(kept) })
	tick, refund := s.commits()[len(kept)], entry{once.Name, "trigger:17"}
	s.newReplica(brief, once).commit(once, "17")
	s.drain()
	s.failOver(pair)
	et.Want(t, "commits after the failover", len(s.commits()), len(kept))

	// The tick commits again, and its effect goes out again under the same id.
	runUntil(func() bool { return slices.Contains(s.commits(), tick) })
	s.deduplicating.want(t, "a lost tick, deduplicated", tick, 2, 1)
	s.blind.want(t, "a lost tick, blind", tick, 2, 2)
	s.blind.want(t, "a tick that was kept", kept[0], 1, 1)

	// Nothing repeats a trigger, so its effect has no commit behind it. The rows still agree among themselves.
	et.Want(t, "the refund's commit", slices.Contains(s.auditRows(), refund), false)
	s.deduplicating.want(t, "a lost trigger", refund, 1, 1)
}

// The standby forgets a successor's claim and commit, and so revives the claim before them.
func TestAClaimThatAFailoverRevivedIsRefused(t *testing.T) {
	t.Parallel()
	pair := topology.StartPair(t)
	s := newService(t, pair.URL(), plainRedis(t))
	job := jobs.Job{Name: "close", Resource: "ledger"}
	revived := s.freeze(job, "revived", forever, beforeCommit)
	pair.CutReplication()
	s.expireLeases(job)
	s.newReplica(forever, job).commit(job, "forgotten")
	s.failOver(pair, revived)

	et.Want(t, "the revived holder's reason", revived.thaw().Reason, jobs.StaleNamespace)
}

// Claims do not wait for the standby, so a failover can lose one.
func TestASynchronousStandbyLosesAClaimAndNoCommit(t *testing.T) {
	t.Parallel()
	pair := topology.StartPair(t)
	s := newService(t, pair.URL(), plainRedis(t))
	pair.MakeSynchronous()
	load := s.startLoad()
	job := jobs.Job{Name: "close", Resource: "ledger"}
	older := s.freeze(job, "older", forever, beforeCommit)
	load.stopReplicas()

	pair.CutReplication()
	s.expireLeases(job)
	newer := s.freeze(job, "newer", forever, beforeCommit)
	s.failOver(pair, older, newer)
	et.Want(t, "the claimed token", int64(s.number(`SELECT claimed_token FROM jobsafety.resources WHERE conflict_key = 'ledger'`)), older.wire.issued.Load())

	// Both read the same value on the old timeline, so neither may write it back.
	et.Want(t, "the newer holder's reason", newer.thaw().Reason, jobs.StaleNamespace)
	et.Want(t, "the older holder's reason", older.thaw().Reason, jobs.StaleNamespace)
	s.startLoad().end()
}
