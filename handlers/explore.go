package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/views"
)

func (f flow) exploration(c echo.Context) error {
	place, err := f.place(c)
	if err != nil {
		return err
	}
	if c.QueryParams().Has("on") {
		return c.Redirect(http.StatusSeeOther, place.ExploreURL())
	}
	search := views.Search{Place: place}
	if search.Exploration, search.Started = f.Explorer.Latest(place.Shown()); search.Err != nil {
		search.Failure = sentence(f.classify(c, search.Err).detail)
	}
	if target(c) == views.SearchID {
		return render(c, http.StatusOK, views.SearchState(search))
	}
	if other, busy := f.Explorer.Busy(); busy && !search.Running {
		search.Other = &other
	}
	site := f.site(c)
	return show(c, site, views.ExplorerPage(site, search))
}

func (f flow) explore(c echo.Context) error {
	place, err := f.place(c)
	if err != nil {
		return err
	}
	form, err := formOf(c)
	if err != nil {
		return err
	}
	bounds := place.Scenario.Bounds
	for _, name := range lab.BoundNames() {
		if bounds, err = bounds.With(name, form.Get(name)); err != nil {
			return err
		}
	}
	// A double click finds its own search running.
	if latest, _ := f.Explorer.Latest(place.Shown()); !latest.Running || latest.Bounds != bounds {
		if _, err := f.Explorer.Start(c.Request().Context(), place.Shown(), bounds); err != nil {
			return err
		}
	}
	return c.Redirect(http.StatusSeeOther, place.ExploreURL())
}

func (f flow) cancelExploration(c echo.Context) error {
	place, err := f.place(c)
	if err != nil {
		return err
	}
	f.Explorer.Cancel(place.Shown())
	return c.Redirect(http.StatusSeeOther, place.ExploreURL())
}

func (s *server) matrix(c echo.Context) error {
	matrix, err := s.Explorer.Matrix(c.Request().Context(), s.Catalog)
	if err != nil {
		return err
	}
	return show(c, s.site(c), views.MatrixPage(matrix))
}
