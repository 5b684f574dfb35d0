// Package leaseonly is the UNSAFE worker: the same load under a leader lease alone.
//
// It is no straw man. Its lease is per counter and not per job, it skips what is done,
// it checks its tenant and version before it begins, and it sends effects under a stable id.
// Without faults it loses nothing.
package leaseonly

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/infra/drillrun/internal/load"
	"github.com/jobsafety/jobsafety/infra/drillrun/internal/wire"
)

const (
	sendTries  = 3
	retryPause = 100 * time.Millisecond
)

type worker struct {
	*load.Worker
	version *atomic.Int64
}

// Start sets the worker going until ctx ends.
func Start(ctx context.Context, shared *load.Worker) error {
	w := worker{shared, new(atomic.Int64)}
	w.Upgrade = func(version int) { w.version.Store(int64(version)) }
	w.Upgrade(w.Version)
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
	release, ok := lead(ctx, w.Redis, strconv.Itoa(job.Counter), w.LeaseTTL)
	if !ok {
		return false
	}
	defer release()

	attempt := load.Attempt{Job: job, Key: key, Version: int(w.version.Load())}
	var allowed bool
	err := w.Pool.QueryRow(ctx, `SELECT (SELECT coalesce(max(part) + 1, 0) FROM commits WHERE request = $1), ($2 = '' OR active) AND min_writer <= $3
		FROM authority($2)`, job.Request(key), job.Tenant, attempt.Version).Scan(&attempt.Part, &allowed)
	for ok = err == nil && allowed; ok && attempt.Part < job.Parts; attempt.Part++ {
		ok = w.commit(ctx, attempt)
	}
	return ok
}

func (w worker) commit(ctx context.Context, attempt load.Attempt) bool {
	attempt, err := w.Read(ctx, attempt)
	if err != nil {
		return false
	}
	if err := pgx.BeginFunc(ctx, w.Pool, func(tx pgx.Tx) error { return attempt.Write(ctx, tx) }); err != nil {
		attempt.Report(wire.Unknown)
		return false
	}
	attempt.Report(wire.Committed)

	provider, effect := attempt.Effect()
	for try := 0; provider != "" && try < sendTries && !w.send(ctx, provider, effect); try++ {
		load.Pause(ctx, retryPause)
	}
	return true
}

func (w worker) send(ctx context.Context, provider string, effect load.Effect) bool {
	body, _ := json.Marshal(effect) // a string cannot fail
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+provider, bytes.NewReader(body))
	if err != nil {
		return false
	}
	request.Header.Set("Idempotency-Key", effect.Key)
	response, err := (&http.Client{Transport: w.Transport, Timeout: w.LeaseTTL}).Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}
