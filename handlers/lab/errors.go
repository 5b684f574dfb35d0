package lab

import (
	"errors"
	"net/http"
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
	case errors.Is(err, scenario.ErrUnknown) && strings.HasPrefix(c.Path(), apiRoot):
		return layout.Refuse(http.StatusNotFound, err.Error())
	case errors.Is(err, scenario.ErrUnknown):
		return layout.Refuse(http.StatusNotFound, "there is no scenario "+input.Quote(c.Param("scenario"))+"; this server has these", s.scenarioLinks(c)...)
	case errors.Is(err, stepper.ErrTooManyRuns), errors.Is(err, explore.ErrBusy):
		return layout.Refuse(http.StatusTooManyRequests, err.Error())
	case errors.Is(err, echo.ErrNotFound):
		if closed := s.gateError(c.Request().URL.Path); closed != nil {
			detail := closed.Error()
			if strings.Contains(c.Request().URL.Path, "/unsafe/") {
				detail = "the gate is closed: to run with a safeguard removed, " + s.Site(c).GateAdvice()
			}
			return &layout.StatusError{Status: http.StatusNotFound, Title: "Behind the gate", Detail: detail, Links: s.safeSideOf(c)}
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

func (s *Routes) scenarioLinks(c echo.Context) (links []layoutview.Link) {
	site := s.Site(c)
	for _, script := range s.Catalog {
		links = append(links, layoutview.Link{Label: script.Name, URL: site.Start(script).URL()})
	}
	return links
}

// safeSideOf links to the half of a side-by-side page that needs no gate, if there is one.
func (s *Routes) safeSideOf(c echo.Context) []layoutview.Link {
	rest, isRun := strings.CutPrefix(c.Request().URL.Path, "/unsafe/flow/")
	if !isRun || !s.Gate.LabOn() {
		return nil
	}
	parts, query := strings.Split(rest, "/"), c.Request().URL.Query()
	if len(parts) > 2 && parts[1] == view.FileParameter {
		query.Set(view.FileParameter, parts[2])
	}
	query.Del("view")
	query.Del("without")
	query.Del("on")
	// Finding the divergence takes the UNSAFE side. The last step is sure to include it.
	toEnd := query.Get("step") == view.Divergence
	if toEnd {
		query.Del("step")
	}
	link, err := stepperRoutes{s, gate.Safe}.parseLink(c, parts[0], query)
	switch {
	case err != nil:
		return nil
	case toEnd:
		return []layoutview.Link{{Label: "See the SAFE side, played to its end", URL: link.At(len(link.Moves)).URL()}}
	}
	return []layoutview.Link{{Label: "See the SAFE side of this step", URL: link.URL()}}
}
