package simulation

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/internal/simulation/model"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

// Result is how a life went.
type Result struct {
	Violations []model.Violation
	Diary      []string
	Occurred   map[string]int // events, and the results that the model judged
	Lasted     time.Duration  // by PostgreSQL's clock
}

// life is a plan being lived. One goroutine makes the events happen; replicas, jobs and providers have their own.
type life struct {
	t    *testing.T
	plan Plan
	log  io.Writer // for the replicas' logs; may be nil

	postgresConfig *pgxpool.Config
	redisOptions   *redis.Options
	clock          *clock
	admin          *pgx.Conn
	authority      jobs.Authority
	background     sync.WaitGroup

	// Only the goroutine of the events uses these.
	agenda                      []appointment // soonest first
	releases                    []release     // the last is current, and a rollback removes it
	deployed                    int
	minWriter, checkpointSchema int
	active                      map[string]bool
	retryIn                     time.Duration
	audit                       audit

	mu         sync.Mutex
	history    model.History
	diary      diary
	lineup     model.Lineup
	changedAt  time.Time // of the replicas, in the bubble's time
	replicas   []*replica
	spare      []connections
	traps      []*trap
	troubles   map[string]trouble // by the job or provider
	calls      int                // of jobs and providers
	callsAbout map[string]int
	unfinished bool // something has failed since the last stop, and will be tried again
	underWay   int  // requests to providers that will arrive late
	ledger     map[ledgerKey]ledgerEntry
	effectOf   map[string]string // by the id under which it was sent
}

type appointment struct {
	at time.Time
	do func()
}

// Live takes a new service through the plan, then lets faults stop, and judges what happened.
func (s Servers) Live(t *testing.T, plan Plan, log io.Writer) (result Result) {
	t.Helper()
	database := s.newDatabase(t)
	defer s.dropDatabase(t, database)
	synctest.Test(t, func(t *testing.T) {
		l := &life{
			t: t, plan: plan, log: log, minWriter: 1, checkpointSchema: 1, diary: diary{occurred: map[string]int{}}, active: map[string]bool{},
			troubles: map[string]trouble{}, callsAbout: map[string]int{}, ledger: map[ledgerKey]ledgerEntry{}, effectOf: map[string]string{},
		}
		l.open(s, database)
		l.live()
		verdict := model.Judge(l.history)
		maps.Copy(l.diary.occurred, verdict.Seen)
		result = Result{verdict.Violations, l.diary.lines, l.diary.occurred, l.history.End.Sub(l.history.Start)}
	})
	return result
}

func (l *life) live() {
	dice := newDice(l.plan.Seed)
	l.history.Start, l.history.Policies, l.releases = l.plan.Start, drawPolicies(dice), []release{firstRelease(dice)}
	l.setTenant(tenants[0], true)
	l.setTenant(tenants[1], true)
	l.start(l.current())
	l.start(l.current())
	defer l.end()

	defined := kinds()
	for _, event := range l.plan.Events {
		dice, at := newDice(event.Dice), l.plan.Start.Add(event.After)
		if event.Near {
			l.liveUntil(at)
			at = l.nextTick(at.Add(-time.Minute), at.Add(day)).Add(dice.between(-5*time.Second, 20*time.Second))
		}
		l.liveUntil(at)
		l.act(func() {
			defined[slices.IndexFunc(defined, func(k kind) bool { return k.name == event.Kind })].do(l, event.Kind, dice)
		})
	}
	l.calmDown()
}

// calmDown lets what is under way come to its end, and then adds a day in which nothing goes wrong.
func (l *life) calmDown() {
	for len(l.agenda) > 0 {
		l.liveUntil(l.agenda[len(l.agenda)-1].at)
	}
	l.act(func() {
		l.locked(func() { l.traps = nil })
		l.note("faults stop", "")
		l.repair()
		// Work may wait for a program that is not running. That is deployed, but nothing is restarted without such a need.
		last := l.current().successor(l.deployed + 1)
		last.version, last.callback = l.checkpointSchema, true
		if slices.ContainsFunc(l.running(), func(r *replica) bool { return r.release.version < last.version || !r.release.callback }) {
			l.stop(l.running())
			l.start(last)
		}
		if l.is(func() bool { return l.diary.occurred[string(neighbourRuns)] > 0 }) {
			l.start(neighbourRelease())
		}
	})
	if l.is(func() bool { return len(l.lineup.Candidates()) > 1 }) || len(l.those(billing, model.Died)) > 0 {
		l.wait(noticeTime)
	}
	for range 4 { // a backoff lasts an hour at most, and one effect may wait for another
		l.stopAt(l.clock.now().Add(time.Hour + time.Minute))
		l.settle()
	}
	l.history.Calm = l.clock.now()
	l.liveUntil(l.history.Calm.Add(day).Truncate(model.Grid).Add(model.Grid / 2))
}

// end stops every replica, and takes the last look at what they stored.
func (l *life) end() {
	l.history.End = l.clock.now()
	for _, r := range l.replicas {
		r.network.die()
		r.stop()
	}
	l.background.Wait()
	for _, c := range l.spare {
		c.close()
	}
	pass(context.Background(), time.Hour) // for what the drivers leave to a timer
	l.readRecords()
	l.readBusiness()
}

// later schedules the end of something that an event began.
func (l *life) later(at time.Time, do func()) {
	i, _ := slices.BinarySearchFunc(l.agenda, at, func(a appointment, at time.Time) int { return a.at.Compare(at) })
	l.agenda = slices.Insert(l.agenda, i, appointment{at, do})
}

// liveUntil stops the clock at each tick and appointment up to end, and more often while something is being retried.
func (l *life) liveUntil(end time.Time) {
	for {
		for len(l.agenda) > 0 && !l.agenda[0].at.After(l.clock.now()) {
			next := l.agenda[0]
			l.agenda = l.agenda[1:]
			l.act(next.do)
		}
		now, stop := l.clock.now(), end
		if !now.Before(end) {
			return
		}
		if len(l.agenda) > 0 && l.agenda[0].at.Before(stop) {
			stop = l.agenda[0].at
		}
		if stop.Sub(now) > 2*pollInterval {
			l.settle()
			stop = l.nextStop(now, stop)
		}
		l.stopAt(stop)
	}
}

func (l *life) nextStop(after, limit time.Time) time.Time {
	var unfinished bool
	l.locked(func() { unfinished, l.unfinished = l.unfinished, false })
	tick := l.nextTick(after, limit)
	if l.retryIn = max(4*l.retryIn, 3*time.Minute); unfinished && l.clock.now().Add(l.retryIn).Before(tick) {
		return l.clock.now().Add(l.retryIn)
	}
	l.retryIn = 0
	return tick
}

// nextTick is the first tick that any job may have after a time, or else limit.
func (l *life) nextTick(after, limit time.Time) time.Time {
	var candidates []*model.Release
	l.locked(func() { candidates = l.lineup.Candidates() })
	for _, t := range model.Times(after, limit) {
		for _, release := range candidates {
			for _, job := range release.Jobs {
				if job.Schedule.Has(t) {
					return t
				}
			}
		}
	}
	return limit
}

// stopAt skips to one poll before t, so that the replicas find what is due at t, and wait for it as they would.
func (l *life) stopAt(t time.Time) {
	if t.Sub(l.audit.at) > day {
		l.readRecords()
	}
	for l.is(func() bool { return l.underWay > 0 }) {
		l.wait(pollInterval / 3)
	}
	l.clock.skipTo(t.Add(-pollInterval))
	l.wait(t.Sub(l.clock.now()) + time.Microsecond) // a timer set by PostgreSQL's rounded clock may ring that much later
}

// settle lets time pass until no job or provider has been called for a poll. A job that fails at once, again and
// again, would keep that going, so there is a limit.
func (l *life) settle() {
	for range 8 {
		var quiet bool
		l.locked(func() {
			quiet = l.calls == 0 && !slices.ContainsFunc(l.replicas, func(r *replica) bool { return r.working > 0 && r.state != model.Hung })
			l.calls = 0
		})
		if quiet {
			return
		}
		l.wait(pollInterval)
	}
}

// wait lets d pass, and returns when every replica has done all that it can by then.
func (l *life) wait(d time.Duration) {
	pass(context.Background(), d)
	synctest.Wait()
	l.locked(func() {
		if !l.changedAt.IsZero() && time.Since(l.changedAt) >= noticeTime {
			l.tell(nil, model.ReplicaChange{Change: model.Noticed})
			l.changedAt = time.Time{}
		}
	})
}

// act does something at an instant of its own, so that the model can tell what came before it.
func (l *life) act(do func()) {
	l.wait(time.Millisecond + time.Microsecond)
	l.clock.updatePostgres()
	do()
	l.wait(time.Microsecond)
	l.locked(func() { l.calls++ }) // so that the replicas get a poll to react
}

func (l *life) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

func (l *life) is(condition func() bool) (holds bool) {
	l.locked(func() { holds = condition() })
	return holds
}

func (l *life) note(what, format string, args ...any) {
	l.locked(func() {
		l.diary.write(l.clock.now(), what, format, args...)
		if l.log != nil {
			_, _ = io.WriteString(l.log, l.diary.lines[len(l.diary.lines)-1]+"\n")
		}
	})
}

func (l *life) count(what string) { l.locked(func() { l.diary.occurred[what]++ }) }

// logHandler gives the replicas' log lines the time of PostgreSQL's clock.
func (l *life) logHandler() slog.Handler {
	if l.log == nil {
		return slog.DiscardHandler
	}
	return slog.NewTextHandler(l.log, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			a.Value = slog.TimeValue(l.clock.now())
		}
		return a
	}})
}

// check reports a failure of the simulation itself, from any goroutine.
func (l *life) check(err error) {
	if err != nil {
		l.t.Errorf("seed %d: %v", l.plan.Seed, err)
	}
}

// must is check for the goroutine of the events, which cannot go on.
func (l *life) must(err error) {
	if err != nil {
		l.t.Helper()
		l.t.Fatalf("seed %d: %v", l.plan.Seed, err)
	}
}
