package topologytest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

const (
	replicas  = 3
	resources = 6
	// pace leaves a small machine the time for its servers.
	pace = 20 * time.Millisecond
)

// loadJobs has a scheduled job and a triggered one for each resource.
func loadJobs() (list []jobs.Job) {
	for i := range resources {
		resource := fmt.Sprint("ledger-", i)
		list = append(list,
			jobs.Job{Name: fmt.Sprint("tick-", i), Resource: resource, Cron: "@every 1s"},
			jobs.Job{Name: fmt.Sprint("post-", i), Resource: resource})
	}
	return list
}

// load is replicas that race for every tick, and that trigger the same keys at the same time.
type load struct {
	s     *service
	stop  []func()
	raced atomic.Bool // a trigger found its key done or its lease taken
}

func (s *service) startLoad() *load {
	s.t.Helper()
	l := &load{s: s}
	for range replicas {
		r := s.newReplica(brief, loadJobs()...)
		l.stop = append(l.stop, r.run(), background(s.t, func(ctx context.Context) {
			for tick := time.Tick(pace); ctx.Err() == nil; <-tick {
				key := strconv.FormatInt(time.Now().UnixMilli()/100, 10)
				result, _ := r.Trigger(context.WithoutCancel(ctx), fmt.Sprint("post-", rand.IntN(resources)), key) // the audit judges
				l.raced.CompareAndSwap(false, result.State == jobs.Skipped)
			}
		}))
	}
	l.awaitProgress()
	return l
}

// awaitProgress waits until every job has committed again.
func (l *load) awaitProgress() {
	s := l.s
	s.t.Helper()
	last := s.number(`SELECT coalesce(max(id), 0) FROM commits`)
	s.await(`SELECT count(DISTINCT job) = $2 FROM commits WHERE id > $1 AND resource LIKE 'ledger-%'`, last, len(loadJobs()))
}

func (l *load) stopReplicas() {
	for _, stop := range l.stop {
		stop()
	}
}

// end stops the replicas and audits the service.
func (l *load) end() {
	s := l.s
	s.t.Helper()
	servertest.Eventually(s.t, "the replicas to race", l.raced.Load)
	l.stopReplicas()
	s.audit()
}

// audit checks that nothing was lost, repeated or stale.
func (s *service) audit() {
	s.t.Helper()
	s.drain()
	commits := s.auditRows()
	s.acknowledged.Range(func(key, _ any) bool {
		if e, _ := key.(entry); !slices.Contains(commits, e) {
			s.t.Errorf("%s was acknowledged, and is lost", e)
		}
		return true
	})
	for _, e := range commits {
		if _, applied := s.blind.ledger(e); applied != 1 {
			s.t.Errorf("the effect of %s was applied %d times", e, applied)
		}
	}
	et.Want(s.t, "effects, against commits", s.blind.effects(), len(commits))
	s.t.Logf("audited %d commits", len(commits))
}

// auditRows checks that the rows agree among themselves, and returns the commits.
func (s *service) auditRows() []entry {
	s.t.Helper()
	for what, query := range map[string]string{
		"counters that lost an update": `SELECT FROM counters k WHERE value <> (SELECT count(*) FROM commits WHERE resource = k.resource)`,
		"keys that committed twice":    `SELECT FROM commits GROUP BY job, key HAVING count(*) > 1`,
		"tokens that did not rise":     `SELECT FROM commits a JOIN commits b USING (resource) WHERE a.id < b.id AND a.token >= b.token`,
	} {
		et.Want(s.t, what, s.number(`SELECT count(*) FROM (`+query+`) q`), 0)
	}
	return s.commits()
}

func (s *service) commits() []entry {
	s.t.Helper()
	rows, _ := s.pool.Query(s.t.Context(), `SELECT job, key FROM commits ORDER BY id`) // CollectRows returns the error
	commits, err := pgx.CollectRows(rows, pgx.RowToStructByPos[entry])
	et.Must(s.t, err)
	return commits
}

// drain delivers every effect, on a replica that has no jobs.
func (s *service) drain() {
	s.t.Helper()
	defer s.newReplica(brief).run()()
	s.await(`SELECT NOT EXISTS (SELECT FROM jobsafety.effects WHERE state <> 'CONFIRMED')`)
}

func (s *service) number(query string) (n int) {
	s.t.Helper()
	et.Must(s.t, s.pool.QueryRow(s.t.Context(), query).Scan(&n))
	return n
}

func (s *service) await(query string, args ...any) {
	s.t.Helper()
	servertest.Eventually(s.t, query, func() (holds bool) {
		et.Must(s.t, s.pool.QueryRow(s.t.Context(), query, args...).Scan(&holds))
		return holds
	})
}
