package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jobsafety/jobsafety/infra/internal/postgres"
	"github.com/jobsafety/jobsafety/infra/internal/simulation/model"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

// The kinds of trouble, which jobs and providers look for when they are called.
const (
	jobFails           Kind = "a job fails"
	jobPanics          Kind = "a job panics"
	jobFailsForGood    Kind = "a job fails for good"
	jobFailsAfterBatch Kind = "a job fails after each batch"
	jobOverruns        Kind = "a job overruns"
	callbackFails      Kind = "OnReceipt fails"

	providerIsDown       Kind = "a provider is down"
	providerIsSlow       Kind = "a provider is slow"
	providerLimitsRate   Kind = "a provider limits the rate"
	providerLosesReplies Kind = "a provider loses replies"
)

// The kinds that other code refers to.
const (
	scheduleChanges Kind = "a deployment changes a schedule"
	versionChanges  Kind = "a deployment changes a version"
	neighbourRuns   Kind = "a second service shares the namespace"
)

// What follows from events, and must occur too.
const (
	resumed = "a job resumes from a checkpoint"
	undone  = "a job rolls an effect back to a savepoint"
	woke    = "a replica wakes"
)

var tenants = []string{"acme", "globex", "initech"}

// kind is one kind of event. It counts as having occurred only once it has had an effect.
type kind struct {
	name  Kind
	cards int // in the deck
	do    func(l *life, name Kind, d dice)
}

func kinds() []kind {
	return []kind{
		{scheduleChanges, 2, deploy(changeSchedule)},
		{"a deployment changes a zone", 1, deploy(changeZone)},
		{"a deployment changes a resource", 2, (*life).renameResource},
		{versionChanges, 1, deploy(changeVersion)},
		{"a deployment changes a name", 1, deploy(changeName)},
		{"a deployment changes PerTenant", 1, deploy(changeTenancy)},
		{"a deployment changes a callback", 1, deploy(changeCallback)},
		{"a deployment changes a provider", 2, deploy(changeProvider)},
		{"a deployment changes KeepKeys", 1, deploy(changeKeep)},
		{"a deployment is rolled back", 2, (*life).rollBack},
		{"the minimum writer rises", 1, (*life).raiseMinWriter},

		{"a replica starts", 1, (*life).startOne},
		{"a replica stops", 2, (*life).stopOne},
		{"every replica stops", 1, (*life).stopAll},
		{"a replica dies", 3, trapWith((*life).kill)},
		{"a replica hangs", 3, trapWith((*life).hang)},
		{"a replica hangs for days, and misses a deployment", 1, (*life).hangThroughDeployment},
		{"a replica loses its connections", 2, trapWith((*life).cutOff)},
		{"Redis loses its data", 2, trapWith((*life).wipeRedis)},
		{"Redis is down", 1, (*life).takeRedisDown},
		{neighbourRuns, 1, (*life).runNeighbour},

		{"a tenant comes or goes", 5, (*life).switchTenant},
		{"a job is paused", 2, (*life).pause},
		{"a key is triggered", 3, (*life).trigger},
		{"a key is requested", 2, (*life).request},
		{"a past tick is run by hand", 2, (*life).runTick},

		{jobFails, 3, troubleWith(jobNames...)},
		{jobPanics, 1, troubleWith(jobNames...)},
		{jobFailsForGood, 1, troubleWith(jobNames...)},
		{jobFailsAfterBatch, 2, troubleWith(sweep, invoice)},
		{jobOverruns, 2, troubleWith(jobNames...)},
		{callbackFails, 1, troubleWith("OnReceipt")},
		{providerIsDown, 1, troubleWith("pay", "mail")},
		{providerIsSlow, 1, troubleWith("pay", "mail")},
		{providerLimitsRate, 1, troubleWith("pay", "mail")},
		{providerLosesReplies, 2, troubleWith("pay", "pay", "mail")},
	}
}

// Required lists what must occur in a run for it to count.
func Required() []string {
	required := []string{
		resumed, undone, woke, "ticks COMMITTED", "ticks MISSED", "ticks GAVE_UP", "records pruned", "effects CONFIRMED", "effects DECLINED", "effects MANUAL_REVIEW",
	}
	for _, k := range kinds() {
		required = append(required, string(k.name))
	}
	return required
}

// lasting is how long something goes on: for minutes, or over a tick or two.
func lasting(d dice) time.Duration {
	return pick(d, d.between(time.Minute, 10*time.Minute), d.between(6*time.Hour, 30*time.Hour), d.between(day, 2*day))
}

func troubleWith(names ...string) func(*life, Kind, dice) {
	return func(l *life, kind Kind, d dice) {
		name, until := pick(d, names...), l.clock.now().Add(lasting(d))
		l.locked(func() { l.troubles[name] = trouble{kind, until} })
		l.note("from now on", "%s: %s, until %s", kind, name, until.Format(time.RFC3339))
		l.later(until, func() {})
	}
}

func trapWith(spring func(*life, *replica) bool) func(*life, Kind, dice) {
	return func(l *life, kind Kind, d dice) {
		l.setTrap(kind, d, func(r *replica) bool { return spring(l, r) })
		l.later(l.clock.now().Add(day+lasting(d)), l.repair)
	}
}

// hangThroughDeployment gives the others time to expel the replica, and to prune its record.
func (l *life) hangThroughDeployment(kind Kind, d dice) {
	r := l.start(l.current())
	l.hang(r)
	r.forDays = true
	l.note(string(kind), "%s", r.name)
	deploy(changeSchedule)(l, scheduleChanges, d)
	l.wait(noticeTime)
	l.later(l.clock.now().Add(d.between(day, 3*day)), func() {
		r.forDays = false
		l.repair()
		l.wait(noticeTime / 6) // for its next heartbeat
	})
}

// repair wakes the replicas that hang, and replaces the last that died.
func (l *life) repair() {
	for _, r := range l.those(billing, model.Hung) {
		if !r.forDays && l.wake(r) {
			l.note(woke, "%s", r.name)
		}
	}
	if len(l.running()) == 0 {
		l.note("a replica is replaced", "%s", l.start(l.current()).name)
	}
}

func (l *life) current() release { return l.releases[len(l.releases)-1] }

func deploy(do change) func(*life, Kind, dice) {
	return func(l *life, kind Kind, d dice) {
		l.deployed++
		next := l.current().successor(l.deployed)
		did := do(&next, d)
		l.releases = append(l.releases, next)
		l.rollOut(kind, did, d)
	}
}

// renameResource has the old and the new replicas work on the ledger at once, which ticks alone seldom do.
func (l *life) renameResource(kind Kind, d dice) {
	deploy(changeResource)(l, kind, d)
	for _, r := range l.running() {
		l.triggerOn(r, pick(d, closeDay, sweep), fmt.Sprint("during-rollout-", d.Uint32()))
	}
}

func (l *life) rollBack(kind Kind, d dice) {
	if n := len(l.releases); n > 1 && l.releases[n-2].version >= l.minWriter {
		l.releases = l.releases[:n-1]
		l.rollOut(kind, fmt.Sprint("to release ", l.current().number), d)
	}
}

// rollOut starts a replica of the current release. The old ones stop before that, soon after, or a long time after.
func (l *life) rollOut(kind Kind, did string, d dice) {
	old, of := l.running(), l.current()
	if of.version > l.checkpointSchema {
		l.must(l.authority.RaiseCheckpointSchema(context.Background(), of.version))
		l.checkpointSchema = of.version
	}
	overlap := pick(d, 0, d.between(time.Second, time.Minute), d.between(time.Hour, 30*time.Hour))
	if overlap == 0 {
		l.stop(old)
	}
	l.note(string(kind), "%s; %s has release %d", did, l.start(of).name, of.number)
	l.later(l.clock.now().Add(overlap), func() { l.stop(old) })
}

func (l *life) stop(replicas []*replica) {
	for _, r := range replicas {
		if l.change(r, model.Stopped) {
			l.note("stopped", "%s", r.name)
		}
	}
	l.wait(0)
}

func (l *life) raiseMinWriter(kind Kind, d dice) {
	if l.current().version == l.minWriter {
		deploy(changeVersion)(l, versionChanges, d)
	}
	l.minWriter = l.current().version
	l.must(l.authority.RaiseMinWriter(context.Background(), l.minWriter))
	l.locked(func() {
		l.history.Floors = append(l.history.Floors, model.Floor{At: l.clock.now(), Version: l.minWriter})
		for _, r := range l.replicas {
			if r.release.service == billing && r.release.version < l.minWriter {
				l.tell(r, model.ReplicaChange{Change: model.Excluded, Replica: r.name})
			}
		}
	})
	l.note(string(kind), "to %d", l.minWriter)
}

func (l *life) startOne(kind Kind, _ dice) { l.note(string(kind), "%s", l.start(l.current()).name) }

// stopOne may stop the only replica of a new release, and so leave the old one to decide.
func (l *life) stopOne(kind Kind, d dice) {
	if running := l.running(); len(running) > 0 {
		l.note(string(kind), "")
		l.stop([]*replica{pick(d, running...)})
		l.later(l.clock.now().Add(lasting(d)), l.repair)
	}
}

func (l *life) stopAll(kind Kind, d dice) {
	l.note(string(kind), "")
	l.stop(l.running())
	l.later(l.clock.now().Add(2*lasting(d)), l.repair)
}

func (l *life) takeRedisDown(kind Kind, d dice) {
	cutOff := l.running()
	for _, r := range cutOff {
		r.network.setRedisDown(true)
	}
	l.note(string(kind), "")
	l.later(l.clock.now().Add(lasting(d)), func() {
		l.wipeRedis(nil)
		for _, r := range cutOff {
			r.network.setRedisDown(false)
		}
		l.note("Redis is back, empty", "")
	})
}

func (l *life) runNeighbour(kind Kind, d dice) {
	r := l.start(neighbourRelease())
	l.note(string(kind), "%s", r.name)
	for range 3 {
		key := fmt.Sprint("order-", d.Uint32())
		l.call(r, model.Unit{Lane: model.Lane{Job: refund}, Key: "trigger:" + key}, func(ctx context.Context) (jobs.Result, error) {
			return r.client.Trigger(ctx, refund, key)
		})
	}
	l.later(l.clock.now().Add(lasting(d)), func() { l.stop([]*replica{r}) })
}

func (l *life) switchTenant(kind Kind, d dice) {
	tenant := pick(d, tenants...)
	l.setTenant(tenant, !l.active[tenant])
	l.note(string(kind), "%s is active: %t", tenant, l.active[tenant])
	if !l.active[tenant] && d.IntN(2) == 0 {
		l.later(l.clock.now().Add(pick(d, time.Second, lasting(d))), func() {
			l.setTenant(tenant, true)
			l.note("a tenant is back", "%s", tenant)
		})
	}
}

func (l *life) setTenant(tenant string, active bool) {
	l.clock.updatePostgres()
	l.must(l.authority.SetTenant(context.Background(), tenant, active))
	l.active[tenant] = active
	l.history.Tenants = append(l.history.Tenants, model.Switch{At: l.clock.now(), Name: tenant, On: active})
}

// pause makes the console's own call, since package jobs has none.
func (l *life) pause(kind Kind, d dice) {
	job := pick(d, jobNames...)
	set := func(paused bool) {
		store := postgres.Store{Schema: postgres.Production, Namespace: postgres.DefaultNamespace}
		l.clock.updatePostgres()
		if err := store.Operator(l.admin).SetPaused(context.Background(), job, paused); !errors.Is(err, postgres.ErrStale) {
			l.must(err)
		}
		l.history.Pauses = append(l.history.Pauses, model.Switch{At: l.clock.now(), Name: job, On: paused})
	}
	set(true)
	l.note(string(kind), "%s", job)
	l.later(l.clock.now().Add(2*lasting(d)), func() {
		set(false)
		l.note("a job is resumed", "%s", job)
	})
}

// trigger has every replica run the same key at once. Keys are few, so they come back.
func (l *life) trigger(kind Kind, d dice) {
	job, key := pick(d, closeDay, sweep), fmt.Sprint("order-", d.IntN(2))
	for _, r := range l.running() {
		l.note(string(kind), "%s %s on %s", job, key, r.name)
		l.triggerOn(r, job, key)
	}
}

func (l *life) triggerOn(r *replica, job, key string) {
	l.call(r, model.Unit{Lane: model.Lane{Job: job}, Key: "trigger:" + key}, func(ctx context.Context) (jobs.Result, error) {
		return r.client.Trigger(ctx, r.release.jobs[job].name, key)
	})
}

// request queues a key in a transaction of the service's own.
func (l *life) request(kind Kind, d dice) {
	running, job, key := l.running(), pick(d, closeDay, sweep), fmt.Sprint("request-", d.Uint32())
	if len(running) == 0 {
		return
	}
	r := pick(d, running...)
	l.must(r.client.Queue(l.admin).Request(context.Background(), r.release.jobs[job].name, "", key))
	call := model.Call{Unit: model.Unit{Lane: model.Lane{Job: job}, Key: "trigger:" + key}, At: l.clock.now(), Queued: true}
	l.locked(func() { l.history.Calls = append(l.history.Calls, call) })
	l.note(string(kind), "%s", call.Unit)
}

func (l *life) runTick(kind Kind, d dice) {
	running, job := l.running(), pick(d, closeDay, sweep)
	if len(running) == 0 {
		return
	}
	r, now := pick(d, running...), l.clock.now()
	settings := r.release.jobs[job]
	schedule, err := scheduleOf(settings.cron, settings.zone)
	l.must(err)
	var ticks []time.Time
	for _, t := range model.Times(now.Add(-pick(d, day, 8*day)), now) {
		if schedule.Has(t) {
			ticks = append(ticks, t)
		}
	}
	if len(ticks) == 0 {
		return
	}
	tick := pick(d, ticks...)
	unit := model.Unit{Lane: model.Lane{Job: job}, Key: model.TickKey(tick)}
	l.note(string(kind), "%s on %s", unit, r.name)
	l.call(r, unit, func(ctx context.Context) (jobs.Result, error) { return r.client.RunTick(ctx, settings.name, "", tick) })
}

// call runs a job on demand, while the life goes on.
func (l *life) call(r *replica, unit model.Unit, run func(context.Context) (jobs.Result, error)) {
	at, done := l.clock.now(), l.busy(r)
	l.background.Go(func() {
		defer done()
		_, err := run(context.Background())
		l.locked(func() {
			l.history.Calls = append(l.history.Calls, model.Call{Unit: unit, At: at, Committed: err == nil})
		})
	})
}
