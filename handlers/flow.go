package handlers

import (
	"crypto/rand"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/views"
)

// flow is the stepper's routes under one prefix. Only those with mode Unsafe can run anything UNSAFE.
type flow struct {
	*server
	mode lab.Mode
}

func (s *server) flowRoutes(e *echo.Echo, prefix string, mode lab.Mode, guards ...echo.MiddlewareFunc) {
	f := flow{s, mode}
	get(e, prefix+"/:scenario", f.step, guards...)
	get(e, prefix+"/:scenario/run.json", f.downloadJSON, guards...)
	get(e, prefix+"/:scenario/diagram.svg", f.downloadSVG, guards...)
	get(e, prefix+"/:scenario/scenario.yaml", f.downloadFile, guards...)
	e.POST(prefix+"/:scenario/restart", f.restart, guards...)

	guards = append(guards, requireOperator)
	get(e, prefix+"/:scenario/explore", f.exploration, guards...)
	e.POST(prefix+"/:scenario/explore", f.explore, guards...)
	e.POST(prefix+"/:scenario/explore/cancel", f.cancelExploration, guards...)
}

func (f flow) step(c echo.Context) error {
	stage, err := f.stage(c)
	if err != nil {
		return err
	}
	stage.Playing = c.QueryParam("play") == "1" && stage.Step < len(stage.Moves)
	if target(c) != "" {
		return f.present(c, stage)
	}
	if c.QueryParam("step") == views.Divergence || c.QueryParams().Has("on") {
		return c.Redirect(http.StatusSeeOther, stage.URL())
	}
	if stage.Playing { // without JavaScript, the browser's own timer plays
		c.Response().Header().Set("Refresh", "2; url="+stage.PlayURL())
	}
	return f.present(c, stage)
}

func (f flow) restart(c echo.Context) error {
	place, err := f.place(c)
	if err != nil {
		return err
	}
	f.Stepper.Restart(c.Request().Context(), visitorOf(c), place.Spec)
	return c.Redirect(http.StatusSeeOther, place.At(0).URL())
}

func (f flow) present(c echo.Context, stage views.Stage) error {
	site := f.site(c)
	page := views.StepperPage(site, stage)
	if target(c) != "" {
		c.Response().Header().Set("HX-Push-Url", stage.URL())
	}
	if target(c) == views.StepperID {
		return render(c, http.StatusOK, views.Title(page), views.Stepper(site, stage))
	}
	return show(c, site, page)
}

// stage brings the visitor's runs to the step in the URL.
func (f flow) stage(c echo.Context) (views.Stage, error) {
	place, err := f.place(c)
	if err != nil {
		return views.Stage{}, err
	}
	ctx, visitor := c.Request().Context(), visitorOf(c)
	var runs lab.Diff
	switch {
	case c.QueryParam("step") == views.Divergence && place.Sides != views.SafeSide:
		runs, err = f.Stepper.Diverge(ctx, visitor, place.Spec)
		place.Step = len(runs.Safe.Steps) - 1
	case place.Sides == views.BothSides:
		runs, err = f.Stepper.DiffAt(ctx, visitor, place.Spec, place.Step)
	case place.Sides == views.UnsafeSide:
		runs.Unsafe, err = f.Stepper.At(ctx, visitor, place.Spec, place.Step)
	default:
		runs.Safe, err = f.Stepper.At(ctx, visitor, place.Safe(), place.Step)
	}
	if err != nil {
		return views.Stage{}, err
	}
	return views.NewStage(place, runs), nil
}

const visitorCookie = "jobsafety_visitor"

// visitorOf keeps two people on one link apart. It grants nothing, and a
// browser that refuses the cookie merely has its run replayed at each step.
func visitorOf(c echo.Context) lab.Visitor {
	id := rand.Text()
	if cookie, err := c.Cookie(visitorCookie); err == nil && len(cookie.Value) == len(id) {
		return lab.Visitor(cookie.Value)
	}
	c.SetCookie(&http.Cookie{ //nolint:gosec // Secure would stop it from working over plain HTTP
		Name: visitorCookie, Value: id, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: c.Scheme() == "https",
	})
	return lab.Visitor(id)
}
