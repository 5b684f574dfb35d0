package checkrun

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/infra/harness/process"
	"github.com/jobsafety/jobsafety/infra/harness/provider"
	"github.com/jobsafety/jobsafety/infra/localserver"
)

const (
	// maxSnapshots bounds the requests of a recording that have what is stored read after them.
	maxSnapshots = 500
	// maxEvents bounds the requests and turns of a recording.
	maxEvents = 5000
	// setupAllowance is how many timeouts setup may take.
	setupAllowance = 10
)

// rig is a [check.Rig].
type rig struct {
	job         Job
	database    *database
	keyspace    *keyspace
	provider    *provider.Server
	startLedger []provider.Line
	password    string
	supervisors map[check.Worker]*process.Supervisor

	pace check.Pace
	// startLate is set once a step was missed. B, started beforehand, may have taken a lock on a file from A.
	startLate bool
	// expireWorks is set once the file's expire has run without an error.
	expireWorks bool

	mu        sync.Mutex // for what the proxies' goroutines reach
	recording bool
	events    []check.Event
	lastStep  time.Time // zero if no worker has made one since the last jump
}

func openRig(ctx context.Context, servers *localserver.Servers, job Job) (_ *rig, err error) {
	r := &rig{job: job, password: rand.Text(), supervisors: map[check.Worker]*process.Supervisor{}}
	defer func() {
		if err != nil {
			r.close(ctx)
		}
	}()
	if r.database, err = createDatabase(ctx, servers.DatabaseURL); err != nil {
		return nil, err
	}
	if r.keyspace, err = openKeyspace(ctx, servers.RedisURL); err != nil {
		return nil, err
	}
	if r.provider, err = provider.Start(ctx); err != nil {
		return nil, err
	}
	if err := r.database.load(ctx, job.File.Schema, job.Schema); err != nil {
		return nil, err
	}
	if job.Setup != nil {
		if err := r.setUp(ctx); err != nil {
			return nil, err
		}
	}
	r.startLedger = r.provider.Ledger()
	return r, errors.Join(r.database.save(ctx), r.keyspace.save(ctx))
}

func (r *rig) setUp(ctx context.Context) error {
	limit := setupAllowance * cmp.Or(r.job.File.Timeout, check.DefaultTimeout)
	exit, err := r.runAlone(ctx, launch{program: r.job.Setup, name: check.A, tick: r.job.File.Ticks[0], limit: limit})
	problem := fmt.Sprintf("failed with exit status %d", exit.Status)
	switch {
	case err != nil || !exit.Failed():
		return err
	case exit.TimedOut > 0:
		problem = fmt.Sprintf("did not exit within %s, which is %d times timeout", limit, setupAllowance)
	case exit.Flooded:
		return errors.New("setup floods its output, and was killed")
	}
	if output := strings.TrimSpace(exit.Output); output != "" {
		problem += ". Its output ends:\n" + output
	}
	return errors.New("setup " + problem)
}

func (r *rig) close(ctx context.Context) {
	for _, supervisor := range r.supervisors {
		supervisor.Close()
	}
	if r.provider != nil {
		r.provider.Close()
	}
	if r.keyspace != nil {
		_ = r.keyspace.client.Close() // nothing is pending
	}
	if r.database != nil {
		r.database.close(context.WithoutCancel(ctx))
	}
}

// supervisor is the one for a worker. A retry runs when A has ended, and takes A's.
func (r *rig) supervisor(name check.Worker) (*process.Supervisor, error) {
	if name == check.Retry {
		name = check.A
	}
	if r.supervisors[name] == nil {
		supervisor, err := process.Supervise()
		if err != nil {
			return nil, err
		}
		r.supervisors[name] = supervisor
	}
	return r.supervisors[name], nil
}

func (r *rig) SetPace(pace check.Pace) { r.pace = pace }

func (r *rig) Reset(ctx context.Context, start check.Start) error {
	r.provider.Reset(r.startLedger)
	if err := errors.Join(r.database.reset(ctx, start.MoveSequences), r.keyspace.reset(ctx)); err != nil {
		return err
	}
	r.mu.Lock()
	r.recording, r.events, r.lastStep = start.Record, nil, time.Time{}
	r.mu.Unlock()
	r.record(ctx, check.Event{Kind: check.Began})
	return nil
}

func (r *rig) Run(ctx context.Context, name check.Worker, tick string) (check.Exit, error) {
	l := r.launchOf(name, tick)
	if name != check.Retry { // a clean run
		l.limit = cmp.Or(r.job.File.Timeout, check.DefaultTimeout)
	}
	return r.runAlone(ctx, l)
}

// launchOf limits a worker by what clean runs take, unless the file has a timeout. Many jobs hang
// after an error, and would cost the default timeout each time.
func (r *rig) launchOf(name check.Worker, tick string) launch {
	file := r.job.File
	limit := cmp.Or(file.Timeout, 5*time.Second+10*(r.pace.Startup+r.pace.Active)+2*file.Lease)
	return launch{program: r.job.Command, name: name, tick: tick, limit: limit}
}

func (r *rig) Jump(ctx context.Context) error {
	r.mu.Lock()
	lastStep := r.lastStep
	r.lastStep = time.Time{}
	r.mu.Unlock()
	if lastStep.IsZero() { // nothing has been taken since the last jump
		return nil
	}
	file := r.job.File
	if file.Lease > 0 {
		if err := sleep(ctx, time.Until(lastStep.Add(file.Lease+file.Lease/20))); err != nil {
			return err
		}
	}
	expired, err := r.keyspace.age(ctx, r.pace.Jump)
	if err != nil {
		return err
	}
	if file.Expire.Value != "" {
		err := r.database.expire(ctx, file.Expire.Value)
		switch refusal, refused := errors.AsType[*pgconn.PgError](err); {
		case refused && refusal.Code == undefinedTable && r.expireWorks: // the job has yet to create it
		case refused:
			return file.Expire.Mistake("expire", errors.New(refusal.Message))
		case err != nil:
			return err
		}
		r.expireWorks = true
	}
	r.record(ctx, check.Event{Kind: check.Jumped, Text: check.JumpText(r.pace.Jump, expired)})
	return nil
}

func (r *rig) Observe(ctx context.Context) (check.Observation, error) {
	tables, err := r.database.observe(ctx, r.job.File.Observe)
	return check.Observation{Tables: tables, Calls: r.calls()}, err
}

func (r *rig) calls() (calls []check.Call) {
	for _, line := range r.provider.Ledger() {
		calls = append(calls, check.Call{Method: line.Method, Target: line.Target, ContentType: line.ContentType, Body: line.Body})
	}
	return calls
}

func (r *rig) Restore(ctx context.Context, tables []string) error {
	return r.database.restore(ctx, tables)
}

func (r *rig) Events() []check.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.events
}

func (r *rig) noteStep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastStep = time.Now()
}

// record adds an event to the recording, if there is one. What cannot be read stays as it was.
func (r *rig) record(ctx context.Context, e check.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	routine := e.Kind == check.Sent || e.Kind == check.Waiting || e.Kind == check.Resumed
	if !r.recording || routine && len(r.events) >= maxEvents {
		return
	}
	if len(r.events) > 0 {
		e.Stored = r.events[len(r.events)-1].Stored
	}
	if !routine || len(r.events) < maxSnapshots {
		e.Stored = r.stored(ctx, e.Stored)
	}
	r.events = append(r.events, e)
}

// stored shares with the state before it what has not changed, so that a recording stays small.
func (r *rig) stored(ctx context.Context, before check.Stored) check.Stored {
	now := before
	if tables, ok := r.database.newest(ctx); ok {
		for name, rows := range tables {
			if slices.Equal(rows, before.Tables[name]) {
				tables[name] = before.Tables[name]
			}
		}
		now.Tables = tables
	}
	if keys, err := r.keyspace.read(ctx); err == nil {
		now.Keys = keys
	}
	if calls := r.calls(); len(calls) != len(before.Calls) {
		now.Calls = calls
	}
	return now
}
