package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/internal/simulation/model"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

const (
	pollInterval = 30 * time.Second // the longest allowed, since polls are most of what a life costs
	leaseTTL     = 30 * time.Second
	jobTimeout   = 50 * time.Second
	// noticeTime is how long the others may take to find that a replica has gone: four heartbeats of 15 polls, and a margin.
	noticeTime = 7 * 15 * pollInterval
)

// replica is one process of a service, with connections of its own.
type replica struct {
	name    string
	release release
	connections
	client  *jobs.Client
	stop    context.CancelFunc
	forDays bool // it hangs, and the repair of other faults leaves it so

	// The life's lock guards these.
	state   model.Change
	hungAt  time.Time // in the bubble's time
	working int       // its calls of jobs and providers, and runs on demand, that have not returned
}

// connections are a replica's pools.
type connections struct {
	network *network
	pool    *pgxpool.Pool
	redis   *redis.Client
}

func (c connections) close() {
	c.pool.Close()
	_ = c.redis.Close()
}

func (r *replica) running() bool { return r.state == model.Started || r.state == model.Woke }

// start returns once the new replica has registered.
func (l *life) start(of release) *replica {
	r := &replica{name: fmt.Sprintf("%s-%d", of.service, len(l.replicas)+1), release: of}
	r.connections = l.connect()
	r.network.setOwner(func(toRedis bool, request []byte) func() { return l.beforeRequest(r, toRedis, request) })

	client, err := jobs.New(r.pool, r.redis, l.config(r))
	l.must(err)
	ctx, stop := context.WithCancel(context.Background())
	r.client, r.stop = client, stop

	started := model.ReplicaChange{Change: model.Started, Replica: r.name}
	if of.service == billing {
		started.Release, err = of.forModel()
		l.must(err)
	}
	l.locked(func() {
		l.replicas = append(l.replicas, r)
		l.tell(r, started)
	})
	l.background.Go(func() {
		if err := client.Run(ctx); ctx.Err() == nil {
			l.check(fmt.Errorf("%s ended by itself: %w", r.name, err))
		}
		for l.is(func() bool { return r.working > 0 }) {
			pass(context.Background(), time.Second)
		}
		if r.network.reusable() {
			l.locked(func() { l.spare = append(l.spare, r.connections) })
		} else {
			r.close()
		}
	})
	synctest.Wait()
	return r
}

// connect prefers the connections of a replica that has stopped. New ones would be half of what a life costs.
func (l *life) connect() (c connections) {
	l.locked(func() {
		if len(l.spare) > 0 {
			c, l.spare = l.spare[0], l.spare[1:]
		}
	})
	if c.pool != nil {
		return c
	}
	n := newNetwork(l.clock)
	config := l.postgresConfig.Copy()
	config.ConnConfig.DialFunc = n.dialer(false)
	config.MaxConns, config.MaxConnLifetime, config.MaxConnIdleTime = 4, 400*day, 400*day
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false } // it would double each poll
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	l.must(err)

	options := *l.redisOptions
	options.Dialer = n.dialer(true)
	return connections{n, pool, redis.NewClient(&options)}
}

func (l *life) config(r *replica) jobs.Config {
	of := r.release
	config := jobs.Config{
		Replica: r.name, Version: of.version, KeepHistory: 2 * day, KeepKeys: of.keep, LeaseTTL: leaseTTL, PollInterval: pollInterval,
		Providers: map[string]jobs.Provider{}, Logger: slog.New(l.logHandler()).With("replica", r.name),
	}
	for job, settings := range of.jobs {
		policy := l.history.Policies[job]
		config.Jobs = append(config.Jobs, jobs.Job{
			Name: settings.name, FormerName: settings.formerName, Resource: of.resource(job), PerTenant: settings.perTenant,
			Cron: settings.cron, TimeZone: settings.zone, CatchUp: policy.CatchUp, SkipMissed: settings.cron != "" && policy.CatchUp == 0,
			Timeout: jobTimeout, Retry: jobs.Retry{MaxAttempts: policy.MaxAttempts}, Work: l.work(r, job),
		})
	}
	for name, account := range of.accounts {
		hook := jobs.Webhook{URL: "https://" + account.Host + "/", DeduplicatesFor: account.Window, Transport: transport{l, r, name}}
		if account.LookUp {
			hook.LookupURL = hook.URL + "{id}"
		}
		config.Providers[name] = hook
	}
	if of.callback {
		config.OnReceipt = l.onReceipt
	}
	return config
}

func (r release) resource(job string) string {
	if job == closeDay || job == sweep {
		return r.ledger
	}
	return job
}

// tell records a change of a replica. The caller holds the lock.
func (l *life) tell(r *replica, c model.ReplicaChange) {
	c.At = l.clock.now()
	if c.Change == model.Died || c.Change == model.Hung || c.Change == model.Woke {
		l.history.Interruptions = append(l.history.Interruptions, c.At)
	}
	if r != nil && c.Change != model.Excluded {
		r.state = c.Change
	}
	if r == nil || r.release.service == billing {
		l.history.Replicas, l.changedAt = append(l.history.Replicas, c), time.Now()
		l.lineup.Apply(c)
	}
}

// change does something to a replica, unless a trap has got to it first, and reports whether it did.
func (l *life) change(r *replica, to model.Change) (did bool) {
	l.locked(func() {
		if did = r.running() && to != model.Woke || r.state == model.Hung && (to == model.Woke || to == model.Died); !did {
			return
		}
		l.tell(r, model.ReplicaChange{Change: to, Replica: r.name})
		switch to {
		case model.Hung:
			r.hungAt = time.Now()
			r.network.hang()
		case model.Woke:
			r.network.wake()
		case model.Died:
			r.network.die()
			r.stop()
		default:
			r.stop()
		}
	})
	return did
}

// wake lets a replica go on. PostgreSQL's clock may have skipped hours, so the replica's own timers must have run out too.
func (l *life) wake(r *replica) bool {
	var left time.Duration
	l.locked(func() { left = 3*pollInterval - time.Since(r.hungAt) })
	l.wait(left)
	return l.change(r, model.Woke)
}

// those returns the replicas of a service that are in one of the states, oldest first.
func (l *life) those(service string, states ...model.Change) (found []*replica) {
	l.locked(func() {
		found = slices.DeleteFunc(slices.Clone(l.replicas), func(r *replica) bool {
			return r.release.service != service || !slices.Contains(states, r.state)
		})
	})
	return found
}

func (l *life) running() []*replica { return l.those(billing, model.Started, model.Woke) }
