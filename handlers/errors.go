package handlers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/views"
)

// refusal is an error that already knows its status.
type refusal struct {
	status int
	detail string
}

func (r refusal) Error() string { return r.detail }

// problem is an error as application/problem+json (RFC 9457).
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

// classify is the one place where errors become statuses. An error that it does
// not know may quote a server, so only the log gets its text.
func (s *server) classify(c echo.Context, err error) refusal {
	if r, ok := errors.AsType[refusal](err); ok {
		return r
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("a request's body may have %d KiB", tooLarge.Limit>>10)}
	}
	if input, ok := errors.AsType[lab.InputError](err); ok {
		return refusal{http.StatusBadRequest, input.Error()}
	}
	if down, ok := errors.AsType[lab.DownError](err); ok {
		return refusal{http.StatusServiceUnavailable, down.Error() + ". Nothing is lost: the run is rebuilt from its link as soon as both servers are back."}
	}
	if status := consoleStatus(err); status != 0 {
		return refusal{status, err.Error()}
	}
	switch {
	case errors.Is(err, lab.ErrUnknownScenario):
		return refusal{http.StatusNotFound, err.Error()}
	case errors.Is(err, lab.ErrTooManyRuns):
		return refusal{http.StatusTooManyRequests, err.Error()}
	case errors.Is(err, drill.ErrRunning), errors.Is(err, drill.ErrNotRunning), errors.Is(err, drill.ErrBusy):
		return refusal{http.StatusConflict, err.Error()}
	case errors.Is(err, echo.ErrNotFound):
		return refusal{http.StatusNotFound, s.whyMissing(c.Request().URL.Path)}
	case errors.Is(err, echo.ErrMethodNotAllowed):
		return refusal{http.StatusMethodNotAllowed, "this address takes " + c.Response().Header().Get(echo.HeaderAllow)}
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return refusal{http.StatusServiceUnavailable, "PostgreSQL and Redis are up, but too busy to finish in time"}
	}
	s.Log.ErrorContext(c.Request().Context(), "request failed", "route", c.Path(), "cause", err)
	return refusal{http.StatusInternalServerError, "something went wrong; the server's log has the cause"}
}

// whyMissing tells someone who was sent a link that it is the gate, not the link, that is at fault.
func (s *server) whyMissing(path string) string {
	path = strings.TrimPrefix(path, apiRoot)
	var closed error
	switch {
	case strings.HasPrefix(path, "/unsafe/"):
		closed = s.Gate.Admit(lab.Unsafe)
	case strings.HasPrefix(path, "/flow/"), strings.HasPrefix(path, "/scenarios"):
		closed = s.Gate.Admit(lab.Safe)
	}
	if closed != nil {
		return closed.Error()
	}
	return "there is nothing at this address"
}

// safeSideOf is the half of a side-by-side link that needs no gate, or "" for any other link.
func (s *server) safeSideOf(link *url.URL) string {
	scenario, err := s.Catalog.Find(strings.TrimPrefix(link.Path, "/unsafe/flow/"))
	if err != nil {
		return ""
	}
	query := link.Query()
	query.Del("view")
	query.Del("without")
	if query.Get("step") == views.Divergence {
		query.Del("step")
	}
	return (&url.URL{Path: "/flow/" + scenario.Name, RawQuery: query.Encode()}).String()
}

// fail answers in the form that the caller can use: JSON, a notice over the page, or a page.
func (s *server) fail(err error, c echo.Context) {
	r := c.Request()
	if c.Response().Committed {
		return
	}
	refused := s.classify(c, err)
	failure := views.Failure{Status: refused.status, Title: http.StatusText(refused.status), Detail: sentence(refused.detail)}
	if refused.status == http.StatusTooManyRequests || refused.status == http.StatusServiceUnavailable {
		c.Response().Header().Set(echo.HeaderRetryAfter, "1")
		if r.Method == http.MethodGet {
			failure.Retry = r.URL.RequestURI()
		}
	}
	if s.Gate.LabOn() && !s.mayUnsafe(c) {
		failure.SafeSide = s.safeSideOf(r.URL)
	}

	switch {
	case strings.HasPrefix(r.URL.Path, "/api/"):
		err = writeJSON(c, refused.status, "application/problem+json", problem{"about:blank", failure.Title, refused.status, refused.detail})
	case personOf(c).role == 0: // a page would tell a stranger about the server
		err = c.String(refused.status, failure.Detail+"\n")
	case target(c) != "":
		h := c.Response().Header()
		h.Set("HX-Retarget", "#notice")
		h.Set("HX-Reswap", "innerHTML show:none")
		h.Set("HX-Push-Url", "false")
		err = render(c, refused.status, views.Notice(failure))
	default:
		err = render(c, refused.status, views.Document(s.site(c), views.FailurePage(failure)))
	}
	if err != nil {
		s.Log.DebugContext(r.Context(), "an error's answer was not delivered", "cause", err)
	}
}

func sentence(text string) string {
	return strings.ToUpper(text[:1]) + strings.TrimSuffix(text[1:], ".") + "."
}
