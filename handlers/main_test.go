package handlers_test

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9/logging"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/explore"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/lab/stepper"
	"github.com/jobsafety/jobsafety/handlers"
	"github.com/jobsafety/jobsafety/handlers/layout"
	"github.com/jobsafety/jobsafety/infra/backend"
	"github.com/jobsafety/jobsafety/infra/consolestore"
	"github.com/jobsafety/jobsafety/infra/drillrun"
	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/sandbox"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestMain(m *testing.M) {
	drillrun.WorkIfAsked()
	logging.Disable()
	os.Exit(servertest.Main(m))
}

// The accounts of a dashboard that has any.
const (
	viewer   = "vera:viewer-s3cret"
	operator = "otto:operator s3cret, with:colon"
)

// settings mirror the command's flags. The zero value is its default, on the shared servers.
type settings struct {
	profile       string
	unsafeEnabled bool
	workshop      bool
	accounts      bool
	liveRuns      int
	servers       *localserver.Servers
}

// gateOpen is what "task lab" starts.
var gateOpen = settings{profile: "lab-unsafe", unsafeEnabled: true}

// dashboard is the handlers on real servers, wired as the command wires them.
type dashboard struct {
	t       *testing.T
	server  *httptest.Server
	handler *layout.Server
	worlds  *watchedWorlds
	log     *transcript
	stop    func()
}

func start(t *testing.T, s settings) *dashboard {
	t.Helper()
	if s.servers == nil {
		s.servers = servertest.Shared(t)
	}
	d := &dashboard{t: t, log: &transcript{}}
	config := handlers.Config{
		Version: "test",
		Gate:    gate.Gate{Profiles: must(gate.ParseProfiles(s.profile))(t), UnsafeEnabled: s.unsafeEnabled},
		Access:  handlers.Access{Workshop: s.workshop},
		Catalog: must(scenario.BuiltIn())(t),
		Log:     slog.New(slog.NewTextHandler(io.MultiWriter(d.log, t.Output()), &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	if s.accounts {
		check(t, config.Access.Add(handlers.Viewer, viewer))
		check(t, config.Access.Add(handlers.Operator, operator))
	}
	servers := must(backend.Open(t.Context(), s.servers.DatabaseURL, s.servers.RedisURL))(t)
	sandboxes := must(sandbox.Start(t.Context(), servers, sandbox.DefaultSweep, config.Log))(t)
	limits := stepper.DefaultLimits()
	limits.Runs = cmp.Or(s.liveRuns, limits.Runs)
	d.worlds = &watchedWorlds{Worlds: sandboxes}
	stepper := stepper.New(d.worlds, sandboxes, config.Gate, limits, config.Log)
	explorer := explore.New(d.worlds, config.Gate)
	drills := drillrun.NewRunner(config.Gate, d.log)
	production := must(consolestore.Open(t.Context(), servers))(t)
	config.Health, config.Console, config.Metrics = servers.Health, production, production.Metrics(config.Log)
	if config.Gate.LabOn() { // the command has no lab under prod, so no route may reach for one
		config.Stepper, config.Explorer, config.Archive, config.Drills = stepper, explorer, sandboxes, drills
	}

	config.Designs = oneDesign()
	d.handler = handlers.New(config)
	d.server = httptest.NewServer(d.handler)
	d.stop = sync.OnceFunc(func() {
		d.server.Close()
		drills.Close()
		explorer.Close()
		stepper.Close()
		sandboxes.Close()
		production.Close()
		servers.Close()
	})
	t.Cleanup(d.stop)
	return d
}

// watchedWorlds counts what is really executed, which no page can tell from a recording.
type watchedWorlds struct {
	lab.Worlds
	opened, unsafe, moves atomic.Int64
	beforeOpen            atomic.Pointer[func() error]
}

func (w *watchedWorlds) Open(ctx context.Context, spec scenario.Spec) (lab.World, error) {
	if hook := w.beforeOpen.Swap(nil); hook != nil {
		if err := (*hook)(); err != nil {
			return nil, err
		}
	}
	w.opened.Add(1)
	if spec.Mode() == gate.Unsafe {
		w.unsafe.Add(1)
	}
	world, err := w.Worlds.Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	return watchedWorld{world, &w.moves}, nil
}

// onNextOpen runs hook once, before the next world is opened.
func (w *watchedWorlds) onNextOpen(hook func() error) { w.beforeOpen.Store(&hook) }

type watchedWorld struct {
	lab.World
	moves *atomic.Int64
}

func (w watchedWorld) Play(ctx context.Context, move scenario.Move) (lab.Evidence, error) {
	w.moves.Add(1)
	return w.World.Play(ctx, move)
}

// transcript is a log that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}
