package jobs_test

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestRunWarnsOfARedisThatEvicts(t *testing.T) {
	t.Parallel()
	w := et.On(t, servertest.Private(t))
	et.Must(t, w.Redis.Do(t.Context(), "CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "volatile-lru").Err())
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()

	warned := false
	config := only(jobs.Job{Work: func(context.Context, *jobs.Run) error { return nil }})
	config.Logger = slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.MessageKey && strings.Contains(a.Value.String(), "noeviction") {
			warned = true
			stop()
		}
		return a
	}}))
	client, err := jobs.New(w.Pool, w.Redis, config)
	et.Must(t, err)
	et.Must(t, client.Run(ctx))
	et.Want(t, "warned", warned, true)
}
