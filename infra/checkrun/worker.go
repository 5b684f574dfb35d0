package checkrun

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/infra/harness/process"
	"github.com/jobsafety/jobsafety/infra/harness/proxy"
)

// launch describes one run of a program.
type launch struct {
	program Program
	name    check.Worker
	tick    string
	limit   time.Duration // for the time in which it is the worker's turn
	trap    trap
}

// trap is what happens at one step, once.
type trap struct {
	step   check.StepID
	action action
}

type action int

const (
	none      action = iota
	hold             // before the step
	stopAfter        // the step executes, and its reply waits
	loseReply
)

// worker is a program behind proxies of its own. They start stalled.
type worker struct {
	launch
	rig     *rig
	valve   proxy.Valve
	proxies map[proxy.Protocol]*proxy.Proxy
	process running
	started time.Time
	// gone is closed when the program has ended, and the servers have had all that it sent.
	gone   chan struct{}
	result process.Result
	// stopped has a value when a proxy has stalled the worker.
	stopped chan struct{}

	// These belong to whoever gives out the turns.
	spent         time.Duration
	turns         int
	ended, killed bool
	timedOut      bool

	mu sync.Mutex
	traffic
}

func (r *rig) start(ctx context.Context, l launch) (_ *worker, err error) {
	w := &worker{
		launch: l, rig: r, proxies: map[proxy.Protocol]*proxy.Proxy{}, gone: make(chan struct{}), stopped: make(chan struct{}, 1),
		traffic: traffic{pending: map[*proxy.Exchange]check.Request{}, history: map[string]*history{}, stalled: true},
	}
	defer func() {
		if err != nil {
			w.closeProxies()
		}
	}()
	w.valve.Close()
	for protocol, server := range map[proxy.Protocol]proxy.Address{
		proxy.Postgres: r.database.address(), proxy.Redis: r.keyspace.address(), proxy.HTTP: {Network: "tcp", Address: r.provider.Address()},
	} {
		options := proxy.Options{Protocol: protocol, Listen: proxy.Loopback, Server: server, Password: r.password, Valve: &w.valve, Observer: observer{ctx, w}}
		listening, err := proxy.Listen(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("starting a proxy: %w", err)
		}
		w.mu.Lock() // a stranger may connect at once
		w.proxies[protocol] = listening
		w.mu.Unlock()
	}
	w.started = time.Now()
	env := r.job.File.Environment(append(inherited(), w.variables()...))
	if w.process, err = l.program.start(ctx, env, func() (*process.Supervisor, error) { return r.supervisor(l.name) }); err != nil {
		return nil, err
	}
	go func() {
		defer close(w.gone)
		w.result = w.process.wait()
		for _, p := range w.proxies {
			_ = p.Drain(context.WithoutCancel(ctx)) // kill cuts the proxies, which ends this wait
		}
	}()
	return w, nil
}

func (w *worker) variables() []check.Variable {
	postgres, redis := w.proxies[proxy.Postgres].Address(), w.proxies[proxy.Redis].Address()
	host, postgresPort, _ := net.SplitHostPort(postgres) // a listener's address has both
	_, redisPort, _ := net.SplitHostPort(redis)
	user, password := w.rig.database.config.User, w.rig.password
	database := url.URL{Scheme: "postgresql", User: url.UserPassword(user, password), Host: postgres, Path: jobDatabase, RawQuery: "sslmode=disable"}
	jdbc := url.Values{"user": {user}, "password": {password}, "sslmode": {"disable"}}
	var variables []check.Variable
	for _, v := range [][2]string{
		{"DATABASE_URL", database.String()}, {"JDBC_URL", "jdbc:postgresql://" + postgres + "/" + jobDatabase + "?" + jdbc.Encode()},
		{"PGHOST", host}, {"PGPORT", postgresPort}, {"PGUSER", user}, {"PGPASSWORD", password}, {"PGDATABASE", jobDatabase}, {"PGSSLMODE", "disable"},
		{"REDIS_URL", "redis://" + redis}, {"REDIS_HOST", host}, {"REDIS_PORT", redisPort},
		{"PROVIDER_URL", "http://" + w.proxies[proxy.HTTP].Address()}, {"JOBSAFETY_TICK", w.tick},
	} {
		variables = append(variables, check.Variable{Name: v[0], Value: v[1]})
	}
	return variables
}

func (w *worker) sessions() []uint32 { return w.proxies[proxy.Postgres].Backends() }

// kill ends the worker. Nothing more of what it has sent reaches a server.
func (w *worker) kill() {
	w.mu.Lock()
	w.dead = true
	w.mu.Unlock()
	// Stalled, it learns of the cut connections but can do nothing about them.
	w.valve.Close()
	w.process.kill()
	for _, p := range w.proxies {
		p.Cut()
	}
	<-w.gone
	w.killed = true
}

// close ends the worker if it is still there, and returns when its sessions are gone.
func (w *worker) close(ctx context.Context) error {
	select {
	case <-w.gone:
	default:
		w.kill()
	}
	w.closeProxies()
	w.mu.Lock()
	lingering := w.unanswered
	w.unanswered = nil
	w.mu.Unlock()
	if len(lingering) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	// A session that is running a statement outlives its socket, and so do its locks.
	return w.rig.database.endSessions(ctx, lingering)
}

func (w *worker) closeProxies() {
	for _, p := range w.proxies {
		p.Close()
	}
}

// finish closes a worker that has ended or is to be killed, and records how it ended.
func (w *worker) finish(ctx context.Context) error {
	if err := w.close(ctx); err != nil {
		return err
	}
	w.ended = true
	if w.result.Failure != "" {
		return errors.New("the command could not be run: " + w.result.Failure)
	}
	event := check.Event{Kind: check.Succeeded, Worker: w.name}
	if exit := w.exit(); w.killed {
		event.Kind = check.Killed
	} else if exit.Failed() {
		output := strings.TrimSpace(exit.Output)
		event.Kind, event.Text = check.Failed, fmt.Sprintf("exit status %d", exit.Status)
		if last := output[strings.LastIndexByte(output, '\n')+1:]; last != "" {
			event.Text += ", " + check.Shorten(last, 200)
		}
	}
	w.rig.record(ctx, event)
	return nil
}

// exit is valid once the worker is gone.
func (w *worker) exit() check.Exit {
	w.mu.Lock()
	defer w.mu.Unlock()
	result := w.result
	exit := check.Exit{
		Tick: w.tick, Requests: w.requests, Status: result.Status, Output: result.Output, Flooded: result.Flooded, Refused: w.refused,
		Forked: result.Strays || len(w.requests) > 1 && w.firstStep.After(result.Exited),
	}
	if w.timedOut {
		exit.TimedOut = w.limit
	}
	if exit.Status == 0 && (w.killed || exit.Flooded) {
		exit.Status = -1
	}
	if !w.firstSeen.IsZero() {
		exit.Startup, exit.Active = w.firstSeen.Sub(w.started), result.Exited.Sub(w.firstSeen)
		exit.Gap = max(w.gap, result.Exited.Sub(w.lastSeen))
	}
	return exit
}
