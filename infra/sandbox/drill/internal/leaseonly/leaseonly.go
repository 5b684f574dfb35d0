// Package leaseonly is the UNSAFE worker: the same load under a leader lease alone.
//
// It is no straw man. Its lease is per counter and not per job, it skips a key that
// is done, and it sends effects under a stable id. Without faults it loses nothing.
package leaseonly

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/infra/sandbox/drill/internal/load"
	"github.com/jobsafety/jobsafety/infra/sandbox/drill/internal/wire"
)

const (
	sendTries  = 3
	retryPause = 100 * time.Millisecond
)

type worker struct{ *load.Worker }

// Start sets the worker going until ctx ends.
func Start(ctx context.Context, shared *load.Worker) error {
	w := worker{shared}
	w.Drive(ctx, func(job load.Job, key string) bool { return w.run(ctx, job, "trigger:"+key) })
	for _, job := range w.Jobs() {
		if job.Scheduled {
			go w.schedule(ctx, job)
		}
	}
	return nil
}

// schedule tries each tick until it is done or the next is due.
func (w worker) schedule(ctx context.Context, job load.Job) {
	var done time.Time
	for load.Pause(ctx, retryPause) && w.Begin() {
		if tick := time.Now().Truncate(time.Second); tick.After(done) && w.run(ctx, job, "tick:"+tick.UTC().Format(time.RFC3339)) {
			done = tick
		}
		w.End()
	}
}

// run reports whether the key has committed, now or before.
func (w worker) run(ctx context.Context, job load.Job, key string) bool {
	release, ok := lead(ctx, w.Redis, job.Resource(), w.LeaseTTL)
	if !ok {
		return false
	}
	defer release()

	var done bool
	err := w.Pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM commits WHERE request = $1)`, job.Request(key)).Scan(&done)
	if err != nil || done {
		return done
	}
	attempt, err := w.Read(ctx, job, key, 0)
	if err != nil {
		return false
	}
	if err := pgx.BeginFunc(ctx, w.Pool, func(tx pgx.Tx) error { return attempt.Write(ctx, tx) }); err != nil {
		attempt.Report(wire.Unknown)
		return false
	}
	attempt.Report(wire.Committed)

	for try := 0; attempt.Provider != "" && try < sendTries && !w.send(ctx, attempt); try++ {
		load.Pause(ctx, retryPause)
	}
	return true
}

func (w worker) send(ctx context.Context, attempt load.Attempt) bool {
	url := w.CarefulURL
	if attempt.Provider == load.Blind {
		url = w.BlindURL
	}
	body, _ := json.Marshal(load.Effect{Key: attempt.Request}) // a string cannot fail
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return false
	}
	request.Header.Set("Idempotency-Key", attempt.Request)
	response, err := (&http.Client{Transport: w.Transport, Timeout: w.LeaseTTL}).Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}
