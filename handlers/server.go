// Package handlers is the dashboard's HTTP surface: routes, access, the UNSAFE
// gate, and errors as statuses. It holds no SQL and no Redis. It is not API.
package handlers

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/views"
)

// Config is what the routes need. With the lab off, Stepper, Explorer and Archive are not used; nor is Drills, unless the gate is open.
type Config struct {
	Version  string
	Gate     lab.Gate
	Access   Access
	Catalog  lab.Catalog
	Stepper  *lab.Stepper
	Explorer *lab.Explorer
	Archive  lab.Archive
	Drills   drill.Runner
	Health   func(context.Context) lab.Health
	Console  console.Store
	Metrics  http.Handler
	Log      *slog.Logger
}

type server struct{ Config }

// New returns the dashboard and its JSON API.
func New(config Config) http.Handler {
	s := &server{config}
	e := echo.New()
	e.HTTPErrorHandler = s.fail
	e.Pre(middleware.RemoveTrailingSlash())
	e.Use(recoverPanics, securityHeaders, s.authenticate, refuseCrossOrigin, limitBody)

	get(e, "/healthz", s.healthz)
	get(e, "/health", s.healthIndicator)
	staticRoutes(e)
	s.readingRoutes(e)
	get(e, "/flow", s.gallery)
	s.consoleRoutes(e)

	// A closed gate is not a check that could be forgotten: the routes do not exist.
	if s.Gate.LabOn() {
		s.flowRoutes(e, "/flow", lab.Safe)
		get(e, views.PastePath, s.pasteForm, requireOperator)
		e.POST(views.PastePath, s.paste, requireOperator)
		get(e, apiRoot+"/scenarios", s.scenarioNames)
		e.POST(apiRoot+"/scenarios/:scenario/run", s.run(lab.Safe))
	}
	if s.Gate.Open() {
		s.flowRoutes(e, "/unsafe/flow", lab.Unsafe, s.requireUnsafe)
		get(e, views.MatrixPath, s.matrix, s.requireUnsafe)
		s.drillRoutes(e)
		e.POST(apiRoot+"/unsafe/scenarios/:scenario/run", s.run(lab.Unsafe), s.requireUnsafe)
		e.POST(apiRoot+"/unsafe/scenarios/:scenario/diff", s.diff, s.requireUnsafe)
	}
	return e
}

// get also answers HEAD, which link checkers and load balancers send.
func get(e *echo.Echo, path string, handler echo.HandlerFunc, guards ...echo.MiddlewareFunc) {
	e.Match([]string{http.MethodGet, http.MethodHead}, path, handler, guards...)
}
