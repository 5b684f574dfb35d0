// Package handlers is the dashboard's HTTP surface. It signs visitors in, and
// joins the routes of each part. It holds no SQL and no Redis. It is not API.
package handlers

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/health"
	"github.com/jobsafety/jobsafety/domain/lab/explore"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/lab/stepper"
	checkroutes "github.com/jobsafety/jobsafety/handlers/check"
	consoleroutes "github.com/jobsafety/jobsafety/handlers/console"
	drillroutes "github.com/jobsafety/jobsafety/handlers/drill"
	labroutes "github.com/jobsafety/jobsafety/handlers/lab"
	"github.com/jobsafety/jobsafety/handlers/layout"
	"github.com/jobsafety/jobsafety/handlers/reading"
	view "github.com/jobsafety/jobsafety/views/layout"
)

// Config is what the routes need. With the lab off, Stepper, Explorer and Archive are not used; nor are Designs and Drills, unless the gate is open.
type Config struct {
	Version  string
	Gate     gate.Gate
	Access   Access
	Catalog  scenario.Catalog
	Stepper  *stepper.Stepper
	Explorer *explore.Explorer
	Archive  stepper.Archive
	Designs  check.Surveyor
	Drills   drill.Runner
	Health   func(context.Context) health.Report
	Console  console.Store
	Metrics  http.Handler
	Log      *slog.Logger
}

// New returns the dashboard and its JSON API.
func New(config Config) *layout.Server {
	server := layout.New(layout.Config{Identify: config.Access.authenticate, Site: config.site, Exits: config.exits(), Log: config.Log})
	server.Get("/healthz", config.healthz)
	server.Get(signInPath, signIn)
	server.Get("/metrics", echo.WrapHandler(config.Metrics))

	labRoutes := labroutes.Add(server, labroutes.Config{
		Gate: config.Gate, Workshop: config.Access.Workshop, Catalog: config.Catalog,
		Stepper: config.Stepper, Explorer: config.Explorer, Archive: config.Archive, Health: config.Health,
	})
	reading.Add(server, labRoutes.Site)
	checkroutes.Add(server, checkroutes.Config{Gate: config.Gate, Workshop: config.Access.Workshop, Designs: config.Designs})
	consoleroutes.Add(server, view.ConsoleSection.Path, config.Console)
	if !config.Gate.LabOn() { // in place of the overview
		server.Get("/", func(c echo.Context) error { return c.Redirect(http.StatusFound, view.ConsoleSection.Path) })
	}
	if config.Gate.Open() {
		drillroutes.Add(server, config.Drills)
	}
	return server
}

func (config Config) site(c echo.Context) view.Site {
	site := view.Site{Version: config.Version, Profile: config.Gate.String(), Sections: append(view.NumberedSections(), view.CheckSection, view.GlossarySection)}
	if config.Gate.Open() && layout.PersonOf(c).Role == Operator {
		site.Sections = append(site.Sections, view.DrillSection)
	}
	site.Sections = append(site.Sections, view.ConsoleSection)
	if layout.PersonOf(c).Role == Viewer {
		site.SignIn = signInURL(c.Request())
	}
	for _, server := range config.Health(c.Request().Context()) {
		site.Servers = append(site.Servers, server)
	}
	return site
}

func (config Config) exits() []view.Link {
	if !config.Gate.LabOn() {
		return []view.Link{{Label: "Console", URL: view.ConsoleSection.Path}}
	}
	return []view.Link{{Label: "Scenarios", URL: view.FlowSection.Path}, {Label: "Overview", URL: "/"}}
}

// healthz is public, so it names a server that is down and nothing more.
func (config Config) healthz(c echo.Context) error {
	if err := config.Health(c.Request().Context()).Err(); err != nil {
		return c.String(http.StatusServiceUnavailable, err.Error()+"\n")
	}
	return c.String(http.StatusOK, "ok\n")
}
