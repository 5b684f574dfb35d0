package jobs_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestNewSaysWhatIsWrong(t *testing.T) {
	w := newWorld(t)
	const url = "http://127.0.0.1/hunter2"
	provider := func(p jobs.Provider) func(*jobs.Config) {
		return func(c *jobs.Config) { c.Providers = map[string]jobs.Provider{"p": p} }
	}
	for text, spoil := range map[string]func(*jobs.Config){
		"no Jobs":                func(c *jobs.Config) { c.Jobs = nil },
		"two jobs":               func(c *jobs.Config) { c.Jobs = append(c.Jobs, c.Jobs[0]) },
		"a job's Name":           func(c *jobs.Config) { c.Jobs[0].Name = "a b" },
		"Resource":               func(c *jobs.Config) { c.Jobs[0].Resource = "" },
		"Work is nil":            func(c *jobs.Config) { c.Jobs[0].Work = nil },
		"five fields":            func(c *jobs.Config) { c.Jobs[0].Cron = "* * *" },
		`TimeZone is "Local"`:    func(c *jobs.Config) { c.Jobs[0].TimeZone = "Local" },
		`TimeZone is "Mars"`:     func(c *jobs.Config) { c.Jobs[0].TimeZone = "Mars" },
		"need Cron":              func(c *jobs.Config) { c.Jobs[0].Cron, c.Jobs[0].CatchUp = "", 2 },
		"exclude each other":     func(c *jobs.Config) { c.Jobs[0].SkipMissed, c.Jobs[0].CatchUp = true, 2 },
		"CatchUp is 1001":        func(c *jobs.Config) { c.Jobs[0].CatchUp = 1001 },
		"Timeout is -1s":         func(c *jobs.Config) { c.Jobs[0].Timeout = -time.Second },
		"Retry.MaxBackoff":       func(c *jobs.Config) { c.Jobs[0].Retry = jobs.Retry{Backoff: time.Hour, MaxBackoff: time.Second} },
		"LeaseTTL is 15ns":       func(c *jobs.Config) { c.LeaseTTL = 15 },
		"Namespace":              func(c *jobs.Config) { c.Namespace = "{a}" },
		"Version is -1":          func(c *jobs.Config) { c.Version = -1 },
		"KeepKeys":               func(c *jobs.Config) { c.KeepKeys = time.Hour },
		"it is nil":              provider((*jobs.Webhook)(nil)),
		"URL must be":            provider(jobs.Webhook{URL: "hunter2"}),
		"contains {id}":          provider(&jobs.Webhook{URL: url, LookupURL: url}),
		"whsec_":                 provider(jobs.Webhook{URL: url, Secret: "hunter2"}),
		"line break":             provider(jobs.Webhook{URL: url, Header: http.Header{"Authorization": {"hunter2\n"}}}),
		"DeduplicatesFor is neg": provider(jobs.Webhook{URL: url, DeduplicatesFor: -1}),
	} {
		config := only(jobs.Job{Cron: "@daily", Work: w.noteTick})
		spoil(&config)
		_, err := jobs.New(w.pool, w.rdb, config)
		et.WantText(t, err, text)
		et.Want(t, "a secret is quoted", err != nil && strings.Contains(err.Error(), "hunter2"), false)
	}
	_, err := jobs.New(nil, (*redis.Client)(nil), jobs.Config{})
	et.WantText(t, err, "pool is nil\nthe Redis client is nil\nthere are no Jobs")
}

func TestRunRefusesAMissingOrNewerSchema(t *testing.T) {
	w := newWorld(t)
	w.exec(`CREATE DATABASE ` + w.schema())
	w = w.withPool(func(c *pgxpool.Config) {
		c.ConnConfig.Database = w.schema()
		delete(c.ConnConfig.RuntimeParams, "search_path")
	})
	client := w.client(only(jobs.Job{Work: w.noteTick}))
	et.WantText(t, client.Run(t.Context()), "jobsafety migrate")
	_, err := client.Trigger(t.Context(), "job", "k")
	et.WantText(t, err, "jobs.Migrate")

	et.Must(t, jobs.Migrate(t.Context(), w.pool))
	for _, step := range [][2]string{{"version + 1", "upgrade this one"}, {"version - 2", "out of date"}} {
		_, err := w.pool.Exec(t.Context(), `UPDATE jobsafety.engine_migrations SET version = `+step[0])
		et.Must(t, err)
		et.WantText(t, client.Run(t.Context()), step[1])
	}
}

func TestTriggerCommitsOncePerKey(t *testing.T) {
	w := newWorld(t)
	client := w.client(only(jobs.Job{Work: func(ctx context.Context, run *jobs.Run) error { return run.Commit(ctx, w.note(ctx, run.Key)) }}))
	for _, want := range []jobs.Result{{State: jobs.Committed, Token: 1}, {State: jobs.Skipped, Reason: jobs.AlreadyDone, Token: 2}} {
		result, err := client.Trigger(t.Context(), "job", "fix-17")
		et.Must(t, err)
		et.Want(t, "result", result, want)
	}
	for text, call := range map[string][3]string{
		"no such job": {"other", "", "k"}, "the key needs": {"job", "", ""}, "control characters": {"job", "", "\x00"}, "not per tenant": {"job", "acme", "k"},
	} {
		_, err := client.TriggerTenant(t.Context(), call[0], call[1], call[2])
		et.WantText(t, err, text)
	}
	w.want(w.commits(), "trigger:fix-17")
}

func TestTimeoutFailsTheExecution(t *testing.T) {
	w := newWorld(t)
	config := only(jobs.Job{Timeout: 3 * time.Second, Work: func(ctx context.Context, _ *jobs.Run) error {
		<-ctx.Done()
		return ctx.Err()
	}})
	_, err := w.client(config).Trigger(t.Context(), "job", "k")
	et.WantError(t, err, context.DeadlineExceeded)
	et.WantText(t, err, "timeout of 3s")
	reason, _ := errors.AsType[jobs.Reason](err)
	et.Want(t, "reason", reason, jobs.DomainFailure)
	et.Want(t, "leases", w.heldLeases(), 0)
}

func TestShutdownDrainsAndReleases(t *testing.T) {
	w, busy := newWorldAt(t, "2026-07-01 00:30Z"), newGate(t)
	config := only(jobs.Job{Cron: "@hourly", Work: func(ctx context.Context, run *jobs.Run) error {
		busy.pass()
		return w.noteTick(ctx, run)
	}})
	w.start(config)()
	w.setClock("2026-07-01 01:00Z")
	client := w.client(config)
	ctx, stop := context.WithCancel(t.Context())
	wait := async(func() (jobs.Result, error) { return jobs.Result{}, client.Run(ctx) })
	busy.await()
	et.WantText(t, client.Run(ctx), "already running")
	stop()
	busy.open()
	_, err := wait()
	et.Must(t, err)
	w.want(w.commits(), "07-01 01:00:00")
	w.want(nextTick, "07-01 02:00:00")
	et.Want(t, "leases", w.heldLeases(), 0)
}

func TestShutdownCancelsWhatOutlastsTheDrainAndAnotherReplicaRunsIt(t *testing.T) {
	w, began := newWorldAt(t, "2026-07-01 00:30Z"), newGate(t)
	began.open()
	config := only(jobs.Job{Cron: "@hourly", Retry: jobs.Retry{MaxAttempts: 1}, Work: func(ctx context.Context, _ *jobs.Run) error {
		began.pass()
		<-ctx.Done()
		return ctx.Err()
	}})
	config.DrainTimeout = time.Millisecond
	stop := w.start(config)
	w.setClock("2026-07-01 01:00Z")
	began.await()
	stop()
	et.Want(t, "leases", w.heldLeases(), 0)
	w.want(`SELECT detail LIKE '%shutting down%' FROM jobsafety.executions WHERE namespace = $1`, "true")

	w.start(only(jobs.Job{Cron: "@hourly", Work: w.noteTick}))
	w.setClock("2026-07-01 01:00:01Z")
	w.await(w.commits(), "07-01 01:00:00")
}

func TestRunOutlastsARestartOfBothServers(t *testing.T) {
	t.Parallel()
	servers := servertest.Private(t)
	w := world{World: et.On(t, servers), t: t, polls: &polls{}}
	w.rdb = w.Redis
	w = w.withPool(func(*pgxpool.Config) {})
	config := only(jobs.Job{Cron: "@every 1s", Work: func(context.Context, *jobs.Run) error { return nil }})
	config.LeaseTTL = 2 * time.Second
	w.start(config)
	et.Must(t, errors.Join(servers.Postgres.Stop(), servers.Redis.Stop()))
	tried := w.pool.Stat().NewConnsCount()
	servertest.Eventually(t, "the replica to fail to connect", func() bool { return w.pool.Stat().NewConnsCount() > tried+1 })
	et.Must(t, errors.Join(servers.Postgres.Start(t.Context()), servers.Redis.Start(t.Context())))
	w.Pool.Reset()
	w.await(`SELECT count(*) > 0 FROM jobsafety.executions WHERE state = 'COMMITTED' AND started_at > pg_postmaster_start_time()`, "true")
}
