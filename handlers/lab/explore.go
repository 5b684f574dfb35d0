package lab

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/handlers/layout"
	view "github.com/jobsafety/jobsafety/views/lab"
	layoutview "github.com/jobsafety/jobsafety/views/layout"
)

func (f stepperRoutes) exploration(c echo.Context) error {
	link, err := f.link(c)
	if err != nil {
		return err
	}
	if c.QueryParams().Has("on") {
		return c.Redirect(http.StatusSeeOther, link.ExploreURL())
	}
	search := view.Search{StepLink: link}
	if search.Exploration, search.Started = f.Explorer.Latest(link.Shown()); search.Err != nil {
		search.Failure = f.server.Explain(c, search.Err)
	}
	if other, busy := f.Explorer.Busy(); busy && !search.Running {
		search.Other = &other
	}
	if layout.Target(c) == layoutview.LiveID {
		return layout.Render(c, http.StatusOK, view.SearchState(search))
	}
	site := f.Site(c)
	return layout.Show(c, site.Site, view.ExplorerPage(site, search))
}

func (f stepperRoutes) explore(c echo.Context) error {
	link, err := f.link(c)
	if err != nil {
		return err
	}
	form, err := layout.Form(c)
	if err != nil {
		return err
	}
	bounds := link.Scenario.Bounds
	for _, name := range scenario.BoundNames() {
		if bounds, err = bounds.With(name, form.Get(name)); err != nil {
			return err
		}
	}
	// A double click finds its own search running.
	if latest, _ := f.Explorer.Latest(link.Shown()); !latest.Running || latest.Bounds != bounds {
		if _, err := f.Explorer.Start(c.Request().Context(), link.Shown(), bounds); err != nil {
			return err
		}
	}
	return c.Redirect(http.StatusSeeOther, link.ExploreURL())
}

func (f stepperRoutes) cancelExploration(c echo.Context) error {
	link, err := f.link(c)
	if err != nil {
		return err
	}
	f.Explorer.Cancel(link.Shown())
	return c.Redirect(http.StatusSeeOther, link.ExploreURL())
}

func (s *Routes) matrix(c echo.Context) error {
	matrix, err := s.Explorer.Matrix(c.Request().Context(), s.Catalog)
	if err != nil {
		return err
	}
	shown := view.Matrix{Matrix: matrix}
	if matrix.Err != nil {
		shown.Failure = s.server.Explain(c, matrix.Err)
	}
	if layout.Target(c) == layoutview.LiveID {
		return layout.Render(c, http.StatusOK, view.MatrixState(shown))
	}
	return layout.Show(c, s.server.Site(c), view.MatrixPage(shown))
}
