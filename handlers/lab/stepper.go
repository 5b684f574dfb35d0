package lab

import (
	"crypto/rand"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab/narrate"
	"github.com/jobsafety/jobsafety/domain/lab/stepper"
	"github.com/jobsafety/jobsafety/handlers/layout"
	view "github.com/jobsafety/jobsafety/views/lab"
	layoutview "github.com/jobsafety/jobsafety/views/layout"
)

// stepperRoutes are served under one prefix. Only those with mode Unsafe can run anything UNSAFE.
type stepperRoutes struct {
	*Routes
	mode gate.Mode
}

func (s *Routes) addStepper(prefix string, mode gate.Mode, guards ...echo.MiddlewareFunc) {
	f := stepperRoutes{s, mode}
	forOperators := append(slices.Clone(guards), layout.RequireOperator)
	for _, run := range []string{prefix + "/:scenario", prefix + "/:scenario/" + view.FileParameter + "/:" + view.FileParameter} {
		s.server.Get(run, f.step, guards...)
		s.server.Get(run+"/run.json", f.downloadJSON, guards...)
		s.server.Get(run+"/diagram.svg", f.downloadSVG, guards...)
		s.server.Get(run+"/scenario.yaml", f.downloadFile, guards...)
		s.server.Post(run+"/restart", f.restart, guards...)
		s.server.Get(run+"/explore", f.exploration, forOperators...)
		s.server.Post(run+"/explore", f.explore, forOperators...)
		s.server.Post(run+"/explore/cancel", f.cancelExploration, forOperators...)
	}
}

func (f stepperRoutes) step(c echo.Context) error {
	shown, err := f.load(c)
	if err != nil {
		return err
	}
	shown.Playing = c.QueryParam("play") == "1" && shown.Step < len(shown.Moves)
	if layout.Target(c) != "" {
		return f.present(c, shown)
	}
	if c.QueryParam("step") == view.Divergence || c.QueryParams().Has("on") || c.QueryParams().Has(view.FileParameter) {
		return c.Redirect(http.StatusSeeOther, shown.URL())
	}
	if shown.Playing { // without JavaScript, the browser's own timer plays
		c.Response().Header().Set("Refresh", "2; url="+shown.PlayURL())
	}
	return f.present(c, shown)
}

func (f stepperRoutes) restart(c echo.Context) error {
	link, err := f.link(c)
	if err != nil {
		return err
	}
	f.Stepper.Restart(c.Request().Context(), visitorOf(c), link.Spec)
	return c.Redirect(http.StatusSeeOther, link.At(0).URL())
}

func (f stepperRoutes) present(c echo.Context, shown view.StepperView) error {
	site := f.Site(c)
	page := view.StepperPage(site, shown)
	if layout.Target(c) != "" {
		c.Response().Header().Set("HX-Push-Url", shown.URL())
	}
	if layout.Target(c) == view.StepperID {
		return layout.Render(c, http.StatusOK, layoutview.Title(site.Site, page), view.Stepper(site, shown))
	}
	return layout.Show(c, site.Site, page)
}

// load brings the visitor's runs to the step in the URL.
func (f stepperRoutes) load(c echo.Context) (view.StepperView, error) {
	link, err := f.link(c)
	if err != nil {
		return view.StepperView{}, err
	}
	ctx, visitor := c.Request().Context(), visitorOf(c)
	var runs narrate.Diff
	switch {
	case c.QueryParam("step") == view.Divergence && link.Sides != view.SafeSide:
		runs, err = f.Stepper.Diverge(ctx, visitor, link.Spec)
		link.Step = len(runs.Safe.Steps) - 1
	case link.Sides == view.BothSides:
		runs, err = f.Stepper.DiffAt(ctx, visitor, link.Spec, link.Step)
	case link.Sides == view.UnsafeSide:
		runs.Unsafe, err = f.Stepper.At(ctx, visitor, link.Spec, link.Step)
	default:
		runs.Safe, err = f.Stepper.At(ctx, visitor, link.Safe(), link.Step)
	}
	if err != nil {
		return view.StepperView{}, err
	}
	return view.NewStepperView(link, runs), nil
}

const visitorCookie = "jobsafety_visitor"

// visitorOf keeps two people on one link apart. It grants nothing, and a
// browser that refuses the cookie merely has its run replayed at each step.
func visitorOf(c echo.Context) stepper.Visitor {
	id := rand.Text()
	if cookie, err := c.Cookie(visitorCookie); err == nil && len(cookie.Value) == len(id) {
		return stepper.Visitor(cookie.Value)
	}
	c.SetCookie(&http.Cookie{ //nolint:gosec // Secure would stop it from working over plain HTTP
		Name: visitorCookie, Value: id, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: c.Scheme() == "https",
	})
	return stepper.Visitor(id)
}
