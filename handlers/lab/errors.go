package lab

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/health"
	"github.com/jobsafety/jobsafety/domain/input"
	"github.com/jobsafety/jobsafety/domain/lab/explore"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/lab/stepper"
	"github.com/jobsafety/jobsafety/handlers/layout"
	view "github.com/jobsafety/jobsafety/views/lab"
	layoutview "github.com/jobsafety/jobsafety/views/layout"
)

func (s *Routes) classify(c echo.Context, err error) *layout.StatusError {
	if mistake, ok := errors.AsType[input.Error](err); ok {
		return layout.Refuse(http.StatusBadRequest, mistake.Error())
	}
	if down, ok := errors.AsType[health.DownError](err); ok {
		if !strings.Contains(c.Path(), "/:scenario") || strings.Contains(c.Path(), "/explore") { // only a run is rebuilt
			return layout.Refuse(http.StatusServiceUnavailable, down.Error())
		}
		return layout.Refuse(http.StatusServiceUnavailable, down.Error()+". Nothing is lost: the run is rebuilt from its link as soon as both servers are back.")
	}
	switch {
	case errors.Is(err, scenario.ErrUnknown):
		return layout.Refuse(http.StatusNotFound, err.Error())
	case errors.Is(err, stepper.ErrTooManyRuns), errors.Is(err, explore.ErrBusy):
		return layout.Refuse(http.StatusTooManyRequests, err.Error())
	case errors.Is(err, echo.ErrNotFound):
		if closed := s.gateError(c.Request().URL.Path); closed != nil {
			return layout.Refuse(http.StatusNotFound, closed.Error(), s.safeSideOf(c)...)
		}
	}
	return nil
}

// gateError says whether a path is missing because the gate is closed, and not because the link is wrong.
func (s *Routes) gateError(path string) error {
	path = strings.TrimPrefix(path, apiRoot)
	switch {
	case strings.HasPrefix(path, "/unsafe/"):
		return s.Gate.Admit(gate.Unsafe)
	case strings.HasPrefix(path, "/flow/"), strings.HasPrefix(path, "/scenarios"):
		return s.Gate.Admit(gate.Safe)
	}
	return nil
}

// safeSideOf links to the half of a side-by-side page that needs no gate, if there is one.
func (s *Routes) safeSideOf(c echo.Context) []layoutview.Link {
	link := c.Request().URL
	scenario, err := s.Catalog.Find(strings.TrimPrefix(link.Path, "/unsafe/flow/"))
	if err != nil || !s.Gate.LabOn() {
		return nil
	}
	query := link.Query()
	query.Del("view")
	query.Del("without")
	if query.Get("step") == view.Divergence {
		query.Del("step")
	}
	safe := url.URL{Path: "/flow/" + scenario.Name, RawQuery: query.Encode()}
	return []layoutview.Link{{Label: "See the SAFE side of this step", URL: safe.String()}}
}
