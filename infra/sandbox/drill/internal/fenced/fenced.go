// Package fenced is the SAFE worker. It has only what any user of infra/jobs has.
package fenced

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/sandbox/drill/internal/load"
	"github.com/jobsafety/jobsafety/infra/sandbox/drill/internal/wire"
)

const poll = 200 * time.Millisecond

// Start sets the worker going until ctx ends.
func Start(ctx context.Context, w *load.Worker) error {
	persist := jobs.Retry{MaxAttempts: 1000, Backoff: poll, MaxBackoff: w.LeaseTTL}
	config := jobs.Config{
		LeaseTTL: w.LeaseTTL, CommitTimeout: w.LeaseTTL, ProviderTimeout: w.LeaseTTL, PollInterval: poll,
		EffectRetry: persist, MaxProviderCalls: 2, Logger: slog.New(slog.DiscardHandler),
		Providers: map[string]jobs.Provider{
			load.Careful: jobs.Webhook{URL: w.CarefulURL, LookupURL: w.CarefulURL + "/{id}", DeduplicatesFor: time.Hour, Transport: w.Transport},
			load.Blind:   jobs.Webhook{URL: w.BlindURL, Transport: w.Transport},
		},
	}
	for _, job := range w.Jobs() {
		defined := jobs.Job{Name: job.Name, Resource: job.Resource(), Work: work(w, job), Retry: persist}
		if job.Scheduled {
			defined.Cron = "@every 1s"
		}
		config.Jobs = append(config.Jobs, defined)
	}
	client, err := jobs.New(w.Pool, w.Redis, config)
	if err != nil {
		return err
	}

	w.Drive(ctx, func(job load.Job, key string) bool {
		_, err := client.Trigger(ctx, job.Name, key)
		return err == nil
	})
	go func() {
		for load.Pause(ctx, poll) {
			_ = client.Run(ctx) // it fails only if PostgreSQL is down as it starts
		}
	}()
	return nil
}

// work ignores its context, as careless code does. So a worker that has lost its lease goes on to commit.
func work(w *load.Worker, job load.Job) func(context.Context, *jobs.Run) error {
	return func(_ context.Context, run *jobs.Run) error {
		if !w.Begin() {
			return nil
		}
		defer w.End()

		ctx := context.Background()
		attempt, err := w.Read(ctx, job, run.Key, run.Token)
		if err != nil {
			return err
		}
		err = run.Commit(ctx, func(tx jobs.Tx) error {
			if err := attempt.Write(ctx, tx); err != nil || attempt.Provider == "" {
				return err
			}
			return tx.Enqueue(ctx, jobs.Effect{Provider: attempt.Provider, Key: attempt.Request, Body: load.Effect{Key: attempt.Request}})
		})
		attempt.Report(newsOf(err))
		return err
	}
}

func newsOf(err error) wire.News {
	switch {
	case err == nil:
		return wire.Committed
	case err == jobs.StaleFence: //nolint:errorlint // bare, it is PostgreSQL's refusal; wrapped, it explains another failure
		return wire.Refused
	case errors.Is(err, jobs.StaleFence):
		return wire.CutOff
	case errors.Is(err, jobs.ErrOutcomeUnknown):
		return wire.Unknown
	default:
		return wire.Failed
	}
}
