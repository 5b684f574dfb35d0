// Package fenced is the SAFE worker. It has only what any user of infra/jobs has.
package fenced

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jobsafety/jobsafety/infra/drillrun/internal/load"
	"github.com/jobsafety/jobsafety/infra/drillrun/internal/wire"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

const poll = 200 * time.Millisecond

var errResting = errors.New("the drill is over")

// Start sets the worker going until ctx ends. An upgrade replaces its client, as a deployment would, and lets the old one drain.
func Start(ctx context.Context, w *load.Worker) error {
	var current atomic.Pointer[jobs.Client]
	stopOld := func() {}
	deploy := func(version int) error {
		client, err := jobs.New(w.Pool, w.Redis, config(w, version))
		if err != nil {
			return err
		}
		running, stop := context.WithCancel(ctx)
		go func() {
			for ok := true; ok; ok = load.Pause(running, poll) {
				_ = client.Run(running) // it fails only if PostgreSQL is down as it starts
			}
		}()
		current.Store(client)
		stopOld()
		stopOld = stop
		return nil
	}
	if err := deploy(w.Version); err != nil {
		return err
	}
	w.Upgrade = func(version int) { _ = deploy(version) } // the same configuration has been accepted before
	w.Drive(ctx, func(job load.Job, key string) bool {
		_, err := current.Load().TriggerTenant(ctx, job.Name, job.Tenant, key)
		return err == nil
	})
	return nil
}

func config(w *load.Worker, version int) jobs.Config {
	persist := jobs.Retry{MaxAttempts: 1000, Backoff: poll, MaxBackoff: w.LeaseTTL}
	config := jobs.Config{
		Version: version, LeaseTTL: w.LeaseTTL, CommitTimeout: w.LeaseTTL, ProviderTimeout: w.LeaseTTL, PollInterval: poll,
		EffectRetry: persist, MaxProviderCalls: 2, Logger: slog.New(slog.DiscardHandler),
		Providers: map[string]jobs.Provider{
			load.Careful: jobs.Webhook{
				URL: "http://" + load.Careful, LookupURL: "http://" + load.Careful + "/applied/{id}", DeduplicatesFor: time.Hour, Transport: w.Transport,
			},
			load.Blind: jobs.Webhook{URL: "http://" + load.Blind, Transport: w.Transport},
		},
	}
	byName := map[string]map[string]load.Job{} // and then by tenant
	for _, job := range w.Jobs() {
		if byName[job.Name] == nil {
			byName[job.Name] = map[string]load.Job{}
			defined := jobs.Job{Name: job.Name, Resource: job.Resource, PerTenant: job.Tenant != "", Work: work(w, version, byName[job.Name]), Retry: persist}
			if job.Scheduled {
				defined.Cron = "@every 1s"
			}
			config.Jobs = append(config.Jobs, defined)
		}
		byName[job.Name][job.Tenant] = job
	}
	return config
}

// work ignores its context, as careless code does. So a worker that has lost its lease goes on to commit.
func work(w *load.Worker, version int, byTenant map[string]load.Job) func(context.Context, *jobs.Run) error {
	return func(_ context.Context, run *jobs.Run) error {
		if !w.Begin() {
			return errResting
		}
		defer w.End()

		attempt := load.Attempt{Job: byTenant[run.Tenant], Key: run.Key, Token: run.Token, Version: version}
		for attempt.Part, _ = strconv.Atoi(string(run.Checkpoint())); attempt.Part < attempt.Parts; attempt.Part++ { // without one it is 0
			if err := commit(context.Background(), w, run, attempt); err != nil {
				return err
			}
		}
		return nil
	}
}

func commit(ctx context.Context, w *load.Worker, run *jobs.Run, attempt load.Attempt) error {
	attempt, err := w.Read(ctx, attempt)
	if err != nil {
		return err
	}
	write := func(tx jobs.Tx) error {
		provider, effect := attempt.Effect()
		if err := attempt.Write(ctx, tx); err != nil || provider == "" {
			return err
		}
		return tx.Enqueue(ctx, jobs.Effect{Provider: provider, Key: effect.Key, Body: effect})
	}
	if next := attempt.Part + 1; next < attempt.Parts {
		err = run.CommitBatch(ctx, []byte(strconv.Itoa(next)), write)
	} else {
		err = run.Commit(ctx, write)
	}
	attempt.Report(newsOf(err))
	return err
}

func newsOf(err error) wire.News {
	switch {
	case err == nil:
		return wire.Committed
	case err.Error() == jobs.StaleFence.Error(): // alone, it is PostgreSQL's refusal; otherwise it explains another failure
		return wire.Refused
	case errors.Is(err, jobs.StaleFence):
		return wire.CutOff
	case errors.Is(err, jobs.StaleMembership), errors.Is(err, jobs.IncompatibleVersion):
		return wire.Excluded
	case errors.Is(err, jobs.ErrOutcomeUnknown):
		return wire.Unknown
	default:
		return wire.Failed
	}
}
