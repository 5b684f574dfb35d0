// Package lab serves the scenario gallery, the stepper, the explorer, the matrix
// and the JSON API, and keeps UNSAFE behind the gate. It is not API.
package lab

import (
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/health"
	"github.com/jobsafety/jobsafety/domain/lab/explore"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/lab/stepper"
	"github.com/jobsafety/jobsafety/handlers/layout"
	view "github.com/jobsafety/jobsafety/views/lab"
	layoutview "github.com/jobsafety/jobsafety/views/layout"
)

// Config is what the routes need. With the lab off, Stepper, Explorer and Archive are not used.
type Config struct {
	Gate     gate.Gate
	Workshop bool // viewers too may step and diff UNSAFE
	Catalog  scenario.Catalog
	Stepper  *stepper.Stepper
	Explorer *explore.Explorer
	Archive  stepper.Archive
	Health   func(context.Context) health.Report
}

// Routes are the lab's handlers.
type Routes struct {
	Config
	server *layout.Server
}

// Add adds the routes that the gate allows. Those behind a closed gate do not
// exist, so no handler can forget to check it.
func Add(server *layout.Server, config Config) *Routes {
	s := &Routes{config, server}
	server.AddClassifier(s.classify)
	server.Get(layoutview.FlowSection.Path, s.gallery)
	if s.Gate.LabOn() {
		s.addStepper("/flow", gate.Safe)
		server.Get(view.PastePath, s.pasteForm, layout.RequireOperator)
		server.Post(view.PastePath, s.paste, layout.RequireOperator)
		server.Get(apiRoot+"/scenarios", s.scenarioNames)
		server.Post(apiRoot+"/scenarios/:scenario/run", s.run(gate.Safe))
	}
	if s.Gate.Open() {
		s.addStepper("/unsafe/flow", gate.Unsafe, s.RequireUnsafe)
		server.Get(view.MatrixPath, s.matrix, s.RequireUnsafe)
		server.Post(apiRoot+"/unsafe/scenarios/:scenario/run", s.run(gate.Unsafe), s.RequireUnsafe)
		server.Post(apiRoot+"/unsafe/scenarios/:scenario/diff", s.diff, s.RequireUnsafe)
	}
	return s
}

// Site is the server and its lab, as this request's visitor sees them.
func (s *Routes) Site(c echo.Context) view.Site {
	return view.Site{Site: s.server.Site(c), Gate: s.Gate, Catalog: s.Catalog, Workshop: s.Workshop, MayUnsafe: s.mayUnsafe(c)}
}

func (s *Routes) mayUnsafe(c echo.Context) bool {
	role := layout.PersonOf(c).Role
	return s.Gate.Open() && (role == layout.Operator || role == layout.Viewer && s.Workshop)
}

// RequireUnsafe refuses a visitor who may not pass the gate.
func (s *Routes) RequireUnsafe(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if !s.mayUnsafe(c) {
			return layout.Refuse(http.StatusForbidden, "UNSAFE runs need an operator, or a server started with --workshop", s.safeSideOf(c)...)
		}
		return next(c)
	}
}
