// Package browsertest drives the dashboard in Chromium. It holds only tests.
package browsertest

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab/explore"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/lab/stepper"
	"github.com/jobsafety/jobsafety/handlers"
	"github.com/jobsafety/jobsafety/infra/backend"
	"github.com/jobsafety/jobsafety/infra/checkrun"
	"github.com/jobsafety/jobsafety/infra/checkrun/wellknown"
	"github.com/jobsafety/jobsafety/infra/consolestore"
	"github.com/jobsafety/jobsafety/infra/drillrun"
	"github.com/jobsafety/jobsafety/infra/sandbox"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// chromium is started by the first test that needs it.
var chromium struct {
	once sync.Once
	ctx  context.Context
	stop func()
	err  error
}

func TestMain(m *testing.M) {
	drillrun.WorkIfAsked()
	code := servertest.Main(m)
	if chromium.stop != nil {
		chromium.stop()
	}
	os.Exit(code)
}

// missing skips a test for want of a tool, except in CI.
func missing(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(what)
	}
	t.Skip(what)
}

func findChromium(t *testing.T) string {
	for _, name := range []string{
		"chromium", "chromium-browser", "google-chrome", "google-chrome-stable",
		"/Applications/Chromium.app/Contents/MacOS/Chromium", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	missing(t, "neither Chromium nor Chrome is on PATH; install one to run the browser tests")
	return ""
}

func browser(t *testing.T) context.Context {
	path := findChromium(t)
	chromium.once.Do(func() {
		allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.ExecPath(path), chromedp.DisableGPU,
			chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium's sandbox refuses root
			chromedp.Flag("disable-background-networking", true),
			chromedp.Flag("disable-component-update", true),
			chromedp.Flag("no-proxy-server", true),
			chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
		ctx, cancel := chromedp.NewContext(allocator)
		chromium.ctx = ctx //nolint:fatcontext // it is set once
		chromium.stop, chromium.err = func() { cancel(); stop() }, chromedp.Do(ctx)
	})
	check(t, chromium.err)
	return chromium.ctx
}

var (
	gateOpen   = gate.Gate{Profiles: []gate.Profile{gate.ProfileLabUnsafe}, UnsafeEnabled: true}
	gateClosed = gate.Gate{Profiles: []gate.Profile{gate.ProfileLab}}
)

// dashboard is the handlers on real servers, behind a proxy that a test can break.
type dashboard struct {
	url   string
	proxy atomic.Pointer[proxy]
}

type proxy func(w http.ResponseWriter, r *http.Request, dashboard http.Handler)

func serve(t *testing.T, gate gate.Gate) *dashboard {
	servers, log := servertest.Shared(t), slog.New(slog.NewTextHandler(t.Output(), nil))
	b := must(backend.Open(t.Context(), servers.DatabaseURL, servers.RedisURL))(t)
	t.Cleanup(b.Close)
	worlds := must(sandbox.Start(t.Context(), b, sandbox.DefaultSweep, log))(t)
	t.Cleanup(worlds.Close)
	stepper := stepper.New(worlds, worlds, gate, stepper.DefaultLimits(), log)
	t.Cleanup(stepper.Close)
	explorer := explore.New(worlds, gate)
	t.Cleanup(explorer.Close)
	production := must(consolestore.Open(t.Context(), b))(t)
	t.Cleanup(production.Close)
	drills := drillrun.NewRunner(gate, t.Output())
	t.Cleanup(drills.Close)
	designs := wellknown.NewSurveyor(gate, wellknown.All()[:1], checkrun.Options{ForTests: true})
	t.Cleanup(designs.Close)
	handler := handlers.New(handlers.Config{
		Version: "test", Gate: gate, Catalog: must(scenario.BuiltIn())(t), Stepper: stepper, Archive: worlds, Health: b.Health, Log: log,
		Explorer: explorer, Drills: drills, Designs: designs, Console: production, Metrics: production.Metrics(log),
	})

	d := &dashboard{}
	d.mend()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*d.proxy.Load())(w, r, handler) }))
	t.Cleanup(server.Close)
	d.url = server.URL
	return d
}

func (d *dashboard) intercept(p proxy) { d.proxy.Store(&p) }

func (d *dashboard) mend() {
	d.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) })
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
